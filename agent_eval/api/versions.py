"""`publish`, `promote` and `versions`."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from agent_eval.agents.own.schema import OwnAgent, agent_named, require_no_credentials
from agent_eval.agents.own.versions import Promotion, Versions
from agent_eval.api.places import open_run, project_folder
from agent_eval.api.preflight import REVISION
from agent_eval.core.errors import CheckFailed
from agent_eval.core.text import counted
from agent_eval.results.run import Run
from agent_eval.runner.schedule import Schedule
from agent_eval.spec.design import CONTROL
from agent_eval.spec.document import Resources


@dataclass(frozen=True)
class Version:
    agent: str
    version: str
    live: bool
    promotions: list[Promotion]

    @property
    def name(self) -> str:
        return f"{self.agent}@{self.version}"


def publish(agent: str) -> Version:
    """Freeze a draft as a version, which is not live. The same content always gives the same version."""
    found, home, resources = _find(agent)
    require_no_credentials(found)
    found.publish(resources.store)
    return _described(home, found.version)


def list_versions(agent: str) -> list[Version]:
    """Oldest first."""
    home = Versions(project_folder(), agent)
    home = home if home.folder.is_dir() else _find(agent)[1]
    return [_described(home, version) for version in home.published()]


def promote(agent: str, run: str | Path | Run = "latest") -> Version:
    """Make NAME@VERSION live, or the version that a draft now is. Raises CheckFailed unless the run earns it."""
    found, home, resources = _find(agent)
    stored = open_run(run)
    trials = _passed_trials(stored, found, agent)
    require_no_credentials(found)
    found.publish(resources.store)
    revision, now = stored.manifest.labels.get(REVISION, ""), datetime.now(UTC)
    home.promote(
        Promotion(version=found.version, run=stored.manifest.id, suite_revision=revision, trials=trials, time=now)
    )
    return _described(home, found.version)


def _find(name: str) -> tuple[OwnAgent, Versions, Resources]:
    resources = Resources()
    agent = agent_named(name, [Path.cwd(), project_folder()], resources)
    return agent, agent.kept_in(project_folder()), resources


def _described(home: Versions, version: str) -> Version:
    promotions = [promotion for promotion in home.promotions() if promotion.version == version]
    return Version(home.name, version, home.live() == version, promotions)


def _passed_trials(run: Run, agent: OwnAgent, typed: str) -> int:
    """Only the control counts: any other arm ran a changed agent."""
    manifest, name = run.manifest, f"{agent.name}@{agent.version}"

    def refusal(cause: str, remedy: str = "") -> CheckFailed:
        remedy = remedy or f"Run the whole suite on it: agent-eval run SUITE --adapter {typed}"
        return CheckFailed(f"{name} was not promoted: the run {manifest.id} {cause}", remedy)

    keys = {entry.key for entry in manifest.agents if entry.hash.startswith(agent.version)}
    if not keys:
        raise refusal(f"tested {', '.join(f'{entry.name}@{entry.hash[:12]}' for entry in manifest.agents)}")
    if "smoke" in manifest.labels or manifest.shard or manifest.selection.tags or manifest.selection.names:
        raise refusal("covers only a part of the suite")
    records = [record for key, record in run.trials.items() if key.agent in keys and key.arm == CONTROL]
    if failed := dict.fromkeys(record.scenario for record in records if record.status == "failed"):
        raise refusal(f"failed {counted(len(failed), 'scenario')}", f"See why: agent-eval show {manifest.id}")
    unfinished = Schedule(manifest, list(run.trials.values())).next()
    if unfinished or not records or any(record.status == "error" for record in records):
        raise refusal("is not complete", f"Finish it: agent-eval resume {manifest.id}")
    return len(records)
