"""Reviewing an experiment of any kind, and applying its waivers."""

import importlib

from agent_eval.core.errors import choices
from agent_eval.core.findings import Finding
from agent_eval.runner.session import Session, of_kind
from agent_eval.spec.experiment import AnyExperiment
from agent_eval.validity.review import Review
from agent_eval.validity.rules import BLOCKING, WAIVABLE
from agent_eval.validity.treatments import treatment_findings


def review(session: Session, *, thorough: bool) -> Review:
    experiment = session.experiment
    _require_known_waivers(experiment)
    total = Review(findings=list(treatment_findings(experiment)))
    for kind, bench in session.benches.items():
        module = importlib.import_module(f"{__package__}.{kind}")
        total.add(module.review(of_kind(experiment, kind), bench, thorough))
    waivers = {scenario.name: scenario.waive for scenario in experiment.scenarios}

    def with_waiver(finding: Finding) -> Finding:
        reason = waivers.get(finding.scenario, {}).get(finding.rule) or experiment.waive.get(finding.rule)
        return finding.model_copy(update={"waived": reason})

    total.findings = list(map(with_waiver, total.findings))
    return total


def _require_known_waivers(experiment: AnyExperiment) -> None:
    written = [(scenario.error, scenario.waive) for scenario in experiment.scenarios]
    for error, waivers in written + ([(experiment.document.error, experiment.waive)] if experiment.document else []):
        for rule in waivers:
            if rule in BLOCKING:
                raise error(f"'{rule}' cannot be waived", "Remove the waiver, and mend what it finds.", "waive", rule)
            if rule not in WAIVABLE:
                raise error(f"there is no rule '{rule}'", choices(rule, WAIVABLE, "rules"), "waive", rule)
