"""Everything that is said of one job, worked out from the index and the few runs that triage reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from agent_eval.core.text import counted
from agent_eval.health.bands import ACTIONS, Band, band_of, figure, reaches
from agent_eval.health.breakdown import agent_states
from agent_eval.health.changes import Changes, changes, commits
from agent_eval.health.history import Noise, Slump, noise, score_of, slump, swinging
from agent_eval.health.jobs import Job
from agent_eval.health.notes import root_cause
from agent_eval.health.store import since_baseline
from agent_eval.health.trend import Trend, trend
from agent_eval.health.triage import Cause, Pair, Triage, listed, oscillation
from agent_eval.results.run import Run

ESCALATE_AFTER = 3
KNOWN_CAUSES_SHOWN = 3


@dataclass(frozen=True)
class Health:
    job: Job
    line: str
    """The first-run line, the drift line, or why there is neither."""
    band: Band | None
    change: float | None
    """Against the previous completed job. None for the first job, and for one that is not complete."""
    noise: Noise | None
    healthy: bool
    """Completed, and not declined from the job before or from the last healthy ones."""
    unrecovered: float | None
    """For a completed job that is not healthy, its change from the level that the set fell from."""
    reference: Job | None
    """What triage compares with: the last healthy job before this one."""
    advice: tuple[str, ...]
    causes: tuple[Cause, ...]
    escalate: tuple[str, ...]
    """The reasons to escalate, if there are any."""
    changes: Changes
    commits: tuple[str, ...]
    """Both are since the reference. Commits are looked up only when the job is not healthy."""
    known_causes: dict[str, str]
    """The latest root causes that people wrote in this set's notes, by job."""
    breakdown: tuple[Pair, ...]
    trend: Trend


def assess(results: Path, jobs: list[Job]) -> Health:
    """Assess the last of one set's jobs, as things stood then."""
    job, completed = jobs[-1], [job for job in jobs if job.state == "completed"]
    complete = job.state == "completed"
    earlier = completed[:-1] if complete else completed
    watched = since_baseline(results, completed)
    low = slump(watched)
    healthy = complete and not low.jobs
    reference = (earlier[-1] if earlier else None) if healthy else low.healthy
    change = score_of(job) - score_of(earlier[-1]) if complete and earlier else None
    triage = _triage(results, job, reference)
    return Health(
        job=job,
        line=_line(job, earlier[-1] if earlier else None),
        band=None if change is None else band_of(change),
        change=change,
        noise=noise(watched) if complete else None,
        healthy=healthy,
        unrecovered=low.change if complete else None,
        reference=reference,
        advice=tuple(_advice(change, low, triage)) if complete else (),
        causes=(*(_swings(results, watched) if complete else ()), *triage.causes()),
        escalate=tuple(_escalations(results, low, triage)) if complete else (),
        changes=triage.changes,
        commits=commits(results.parent, reference.created, job.created) if reference and not healthy else (),
        known_causes=_known_causes(results, jobs),
        breakdown=tuple(triage.pairs),
        trend=trend(jobs),
    )


def _line(job: Job, previous: Job | None) -> str:
    if job.state != "completed":
        return _unfinished(job)
    score, lost = f"{figure(score_of(job))}/100", ""
    if job.lost:
        total = job.lost + sum(len(cell.scores) for cell in job.cells)
        lost = f"; {job.lost:,} of {total:,} trials were lost to the infrastructure and are left out"
    if previous is None:
        return f"First health check for this scenario set: {score}{lost}"
    change = score_of(job) - score_of(previous)
    edited = "; the scenarios were edited in between" if job.content != previous.content else ""
    was = f"was {figure(score_of(previous))}, {figure(change, '+')}"
    return f"Health check {band_of(change)}: {score} ({was}){edited}{lost}"


def _unfinished(job: Job) -> str:
    start = {"cancelled": "Cancelled before completion", "running": "Still running"}.get(job.state, "Health unknown")
    if job.score is None:
        return f"{start}: nothing was scored."
    total = counted(len({cell.scenario for cell in job.cells}), "scenario")
    partial = f"{figure(job.score)}/100 over {len(job.scenario_scores()):,} of {total}"
    return f"{start}: partial result kept ({partial}), and not compared."


def _triage(results: Path, job: Job, reference: Job | None) -> Triage:
    run = Run(results / job.folder)
    if reference is None:
        return Triage([Pair(state, None) for state in agent_states(run)], Changes({}, ()), {}, None)
    earlier = Run(results / reference.folder)
    before, scores = {state.place: state for state in agent_states(earlier, max)}, reference.scenario_scores()
    return Triage(
        pairs=[Pair(state, before.get(state.place)) for state in agent_states(run)],
        changes=changes(earlier.manifest, run.manifest),
        scenario_changes={name: score - scores[name] for name, score in job.scenario_scores().items()},
        change=score_of(job) - score_of(reference) if job.state == "completed" else None,
    )


def _swings(results: Path, jobs: list[Job]) -> Iterator[Cause]:
    if latest := swinging(jobs):
        yield oscillation([*map(score_of, latest)], [agent_states(Run(results / job.folder)) for job in latest])


def _advice(change: float | None, low: Slump, triage: Triage) -> Iterator[str]:
    if len(low.jobs) > 1 and low.healthy:
        healthy = f"the last healthy job scored {figure(score_of(low.healthy))}"
        yield f"Not recovered: {len(low.jobs)} jobs in a row have been down, and {healthy}."
        silent = [pair.now.agent for pair in triage.pairs if pair.vanished]
        if silent:
            yield f"Act now: {listed(dict.fromkeys(silent))} used to take part, and no longer does."
        elif low.settled:
            yield "The score has settled. If this is the new normal, as after a new model, use --rebaseline."
    elif change is not None and (action := ACTIONS[band_of(change)]):
        yield action
        redefined = any(pair.before and pair.before.version != pair.now.version for pair in triage.pairs)
        if redefined and not reaches(change, "REGRESSED") and reaches(change, "declined"):
            yield "This is the first job after an agent's definition changed. If that was meant, wait for one more."


def _escalations(results: Path, low: Slump, triage: Triage) -> Iterator[str]:
    if low.regressed >= ESCALATE_AFTER and not any(root_cause(results / job.folder) for job in low.jobs):
        yield f"{low.regressed} jobs in a row have been REGRESSED, and no note of theirs gives a root cause."
    if unrelated := triage.unrelated():
        yield f"{len(unrelated)} unrelated scenarios regressed at once: {listed(unrelated)}."


def _known_causes(results: Path, jobs: list[Job]) -> dict[str, str]:
    known = [(job.id, found) for job in jobs if (found := root_cause(results / job.folder))]
    return dict(known[-KNOWN_CAUSES_SHOWN:])
