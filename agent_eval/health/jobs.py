"""A health job is an ordinary run with a label. This is the little of one that its history needs."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean
from typing import Literal

from agent_eval.core.errors import InputError
from agent_eval.core.model import digest
from agent_eval.results.planning import planned
from agent_eval.results.records import Manifest, TrialRecord
from agent_eval.results.run import RECORDS, Run

SET_LABEL = "health_set"
NAME_LABEL = "health_name"

State = Literal["completed", "running", "cancelled", "incomplete"]
"""Only a completed job is compared, or compared with. An incomplete one lost a whole scenario, or was stopped, by a
fault of the infrastructure."""


@dataclass(frozen=True)
class Cell:
    scenario: str
    agent: str
    weight: float
    scores: tuple[float, ...]
    """Of the trials that could be scored, from 0 to 100."""
    passed: int


@dataclass(frozen=True)
class Job:
    id: str
    folder: str
    """Its name in the results folder."""
    set: str
    name: str
    created: datetime
    state: State
    score: float | None
    """The weighted mean of the scenarios that were scored, from 0 to 100. None if there are none."""
    cells: tuple[Cell, ...]
    lost: int
    """Trials that ended in a fault of the infrastructure. They are in no score."""
    problem: str
    """The last such fault."""
    content: str
    """A hash of the scenarios and their weights."""

    def scenario_scores(self) -> dict[str, float]:
        means: dict[str, list[float]] = {}
        for cell in self.cells:
            if cell.scores:
                means.setdefault(cell.scenario, []).append(fmean(cell.scores))
        return {scenario: fmean(values) for scenario, values in means.items()}


def set_of(manifest: Manifest, experiment: str) -> str:
    """What comparable jobs share. Content and models are left out, since their changes are what is watched for."""
    scenarios = sorted((entry.name, str(entry.spec.get("entry_point", ""))) for entry in manifest.scenarios)
    return digest(experiment, scenarios, sorted(agent_names(manifest).values()))[:12]


def agent_names(manifest: Manifest) -> dict[str, str]:
    """For each agent's key, a name that outlasts a change of its model where that tells it from the others."""
    counts = Counter(agent.name for agent in manifest.agents)
    return {agent.key: agent.name if counts[agent.name] == 1 else agent.key for agent in manifest.agents}


def scored_trials(run: Run) -> dict[tuple[str, str], list[TrialRecord]]:
    """By scenario and agent, in the order of the plan."""
    names = agent_names(run.manifest)
    cells: dict[tuple[str, str], list[TrialRecord]] = {
        (scenario.name, agent): [] for scenario in run.manifest.scenarios for agent in names.values()
    }
    for record in _records(run)[0]:
        if record.status != "error":
            cells[record.scenario, names[record.agent]].append(record)
    return cells


def points(record: TrialRecord) -> float:
    return round(100 * (record.score or 0), 9)


def summarise(run: Run) -> Job | None:
    """None for a run that is not a health job. A regraded job measures the past again, so it is not one."""
    manifest = run.manifest
    if SET_LABEL not in manifest.labels or manifest.regraded_from:
        return None
    (records, damage), weights = _records(run), {entry.name: entry.weight for entry in manifest.scenarios}
    cells = tuple(
        Cell(scenario, agent, weights[scenario], (*map(points, trials),), sum(t.status == "passed" for t in trials))
        for (scenario, agent), trials in scored_trials(run).items()
    )
    lost = [record.reason for record in records if record.status == "error"]
    return Job(
        id=manifest.id,
        folder=run.folder.name,
        set=manifest.labels[SET_LABEL],
        name=manifest.labels.get(NAME_LABEL, manifest.name),
        created=manifest.created,
        state="incomplete" if damage else _state(run, cells),
        score=_score(cells),
        cells=cells,
        lost=len(lost),
        problem=lost[-1] if lost else damage,
        content=digest(sorted((entry.name, entry.hash, entry.weight) for entry in manifest.scenarios)),
    )


def _records(run: Run) -> tuple[list[TrialRecord], str]:
    """One damaged run must not put the whole history out of reach."""
    try:
        return list(run.trials.values()), ""
    except InputError as error:
        return [], f"{error.place}: {error.cause}"


def _score(cells: tuple[Cell, ...]) -> float | None:
    scored = [cell for cell in cells if cell.scores]
    weights = [cell.weight for cell in scored]
    return fmean([fmean(cell.scores) for cell in scored], weights if any(weights) else None) if scored else None


def _state(run: Run, cells: tuple[Cell, ...]) -> State:
    ended = len(run.trials) >= planned(run.manifest).most_trials
    if ended and all(cell.scores for cell in cells):
        return "completed"
    if ended or (run.attempts and run.attempts[-1].status == "error"):
        return "incomplete"
    return "running" if being_written(run) else "cancelled"


def being_written(run: Run) -> bool:
    import fcntl

    with (run.folder / RECORDS).open("rb") as records:
        try:
            fcntl.flock(records, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
