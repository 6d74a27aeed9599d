"""Reviewing an experiment of any kind, and applying its waivers."""

import importlib

from agent_eval.core.findings import Finding
from agent_eval.runner.session import Session, of_kind
from agent_eval.validity.review import Review
from agent_eval.validity.treatments import treatment_findings


def review(session: Session, *, thorough: bool) -> Review:
    experiment = session.experiment
    total = Review(findings=list(treatment_findings(experiment)))
    for kind, bench in session.benches.items():
        module = importlib.import_module(f"{__package__}.{kind}")
        total.add(module.review(of_kind(experiment, kind), bench, thorough))
    waivers = {scenario.name: scenario.waive for scenario in experiment.scenarios}

    def with_waiver(finding: Finding) -> Finding:
        reason = waivers.get(finding.scenario, {}).get(finding.rule) or experiment.waive.get(finding.rule)
        # What blocks a run would make its result meaningless, whatever the reason.
        return finding.model_copy(update={"waived": reason}) if reason and finding.severity != "blocks" else finding

    total.findings = list(map(with_waiver, total.findings))
    return total
