"""Faults in an experiment's arms, whatever its kind."""

from collections.abc import Iterator

from agent_eval.core.findings import Finding
from agent_eval.core.pins import fingerprint
from agent_eval.spec.experiment import AnyExperiment
from agent_eval.validity.rules import finding


def treatment_findings(experiment: AnyExperiment) -> Iterator[Finding]:
    first: dict[str, str] = {}
    baseline = experiment.arms[experiment.design.baseline]
    for name, arm in experiment.arms.items():
        twin = first.setdefault(fingerprint(arm, {"placebo"})[0], name)
        if twin != name:
            message, remedy = f"the arms '{twin}' and '{name}' are the same", "Remove one: it widens every interval."
            yield finding("duplicate-arm", message, remedy, arm.place(), name)
        changed = [key for key in arm.changes() if getattr(arm, key) != getattr(baseline, key)]
        if len(changed) > 1 and arm.place():
            message = f"the treatment '{name}' changes {', '.join(changed[:-1])} and {changed[-1]} at once"
            remedy = "Give each its own treatment, or waive this if they only work together."
            yield finding("several-changes", message, remedy, arm.place(), name)
