"""Faults in an experiment's arms, whatever its kind."""

from collections.abc import Iterator

from agent_eval.core.findings import Finding
from agent_eval.core.pins import fingerprint
from agent_eval.spec.experiment import AnyExperiment


def treatment_findings(experiment: AnyExperiment) -> Iterator[Finding]:
    first: dict[str, str] = {}
    baseline = experiment.arms[experiment.design.baseline]
    for name, arm in experiment.arms.items():
        twin = first.setdefault(fingerprint(arm, {"placebo"})[0], name)
        if twin != name:
            yield Finding(
                rule="duplicate-arm",
                message=f"the arms '{twin}' and '{name}' are the same",
                remedy="Remove one: each extra arm widens every interval.",
                place=arm.place(),
                arm=name,
            )
        changed = [key for key in arm.changes() if getattr(arm, key) != getattr(baseline, key)]
        if len(changed) > 1 and arm.place():
            yield Finding(
                rule="several-changes",
                message=f"the treatment '{name}' changes {' and '.join(changed)} at once",
                remedy="Give each its own treatment, or waive this if they only work together.",
                place=arm.place(),
                arm=name,
            )
