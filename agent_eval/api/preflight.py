"""All that can refuse a run before it spends anything."""

from agent_eval.core.errors import CheckFailed, InputError, Place
from agent_eval.core.findings import Finding
from agent_eval.core.model import digest
from agent_eval.results.records import Manifest
from agent_eval.runner.session import Session
from agent_eval.spec.document import shown
from agent_eval.spec.experiment import AnyExperiment
from agent_eval.validity.checking import review
from agent_eval.validity.review import Review

FINDINGS_SHOWN = 10
REVISION = "suite revision"


def require_agents(experiment: AnyExperiment) -> None:
    if not experiment.agents:
        place = experiment.document.place("agents") if experiment.document else Place(shown(experiment.sources[0]))
        remedy = (
            "List `agents` in an experiment, or name one with --agent NAME, or your own with --adapter module.Class."
        )
        raise InputError("there is no agent to run", remedy, place)


def preflight(session: Session, manifest: Manifest) -> Manifest:
    """The manifest, with what the checks found."""
    environment = session.ready()
    checked = reviewed(session)
    found = {"findings": tuple(checked.findings), "parity": checked.parity}
    return manifest.model_copy(update={"environment": environment, "labels": _versioned(session, manifest), **found})


def _versioned(session: Session, manifest: Manifest) -> dict[str, str]:
    """Running a draft publishes it first, so that the run can name exactly what it tested."""
    store = session.experiment.resources.store
    versions = {
        f"version of {agent.key}": name for agent in session.experiment.agents if (name := agent.publish(store))
    }
    return manifest.labels | versions | ({REVISION: suite_revision(manifest)} if versions else {})


def suite_revision(manifest: Manifest) -> str:
    return digest(sorted((scenario.name, scenario.hash) for scenario in manifest.scenarios))[:12]


def reviewed(session: Session) -> Review:
    checked = review(session, thorough=False)
    if blocking := [finding for finding in checked.open if finding.severity == "blocks"]:
        raise CheckFailed("\n".join(["nothing was run, because of:", *map(worded, blocking)]))
    for finding in checked.open[:FINDINGS_SHOWN]:
        session.context.say(f"warning: {worded(finding)}")
    if len(checked.open) > FINDINGS_SHOWN:
        session.context.say(f"warning: `agent-eval check` shows {len(checked.open) - FINDINGS_SHOWN} more findings.")
    return checked


def worded(finding: Finding) -> str:
    advice = f"Waived: {finding.waived}" if finding.waived else finding.remedy
    return f"{f'{finding.place}: ' if finding.place else ''}{finding.message} [{finding.rule}]\n  {advice}"
