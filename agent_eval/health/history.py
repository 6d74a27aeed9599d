"""Where a job stands among the completed jobs before it. Lists hold one set's, oldest first."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median

from agent_eval.health.bands import band_of, reaches
from agent_eval.health.jobs import Job
from agent_eval.stats.drift import BASELINE_RUNS, POOLED_RUNS, Reading, Scores, drift

SWING_JOBS = 8
SWINGS = 3


@dataclass(frozen=True)
class Noise:
    reading: Reading
    change: float | None
    """The job's score less the baseline's."""
    baseline: tuple[str, ...]
    """The ids of its jobs. It is frozen once it has four."""
    outdated: bool
    """Whether scenarios were edited since the baseline began."""


@dataclass(frozen=True)
class Slump:
    healthy: Job | None
    """The last healthy job."""
    jobs: tuple[Job, ...]
    """Those since then."""
    regressed: int
    """How many in a row, up to the last, were ten points or more down."""
    change: float | None
    """The last job against the level that it fell from. None if it is healthy."""

    @property
    def settled(self) -> bool:
        """Whether the score has stayed at one lower level."""
        last = list(map(score_of, self.jobs[-POOLED_RUNS:]))
        return len(last) == POOLED_RUNS and not reaches(min(last) - max(last), "declined")


def score_of(job: Job) -> float:
    assert job.score is not None, "a completed job has a score"
    return job.score


def noise(jobs: list[Job]) -> Noise:
    """Test the last job against a baseline that starts with the first, on its scores and on its passes."""
    baseline = jobs[: min(BASELINE_RUNS, len(jobs) - 1)]
    since = jobs[len(baseline) :][-POOLED_RUNS:]
    passes, scores = (drift([*map(view, baseline)], [*map(view, since)]).reading for view in (_passes, _scores))
    return Noise(
        reading="drift" if passes == "drift" else scores,
        change=score_of(jobs[-1]) - fmean(map(score_of, baseline)) if baseline else None,
        baseline=tuple(job.id for job in baseline),
        outdated=any(job.content != jobs[-1].content for job in baseline),
    )


def _scores(job: Job) -> Scores:
    return {f"{cell.scenario}\n{cell.agent}": cell.scores for cell in job.cells if cell.weight}


def _passes(job: Job) -> Scores:
    return {f"{c.scenario}\n{c.agent}": [i < c.passed for i in range(len(c.scores))] for c in job.cells if c.weight}


def slump(jobs: list[Job]) -> Slump:
    """A job is healthy unless it has declined from the one before it, or from the level of the last healthy ones.

    The drift line alone would call the second day of a regression unchanged. The level is a median, so that one
    lucky job does not condemn all that follow.
    """
    healthy, regressed, change = jobs[:1], 0, 0.0
    low: list[Job] = []
    for before, job in pairwise(jobs):
        change = score_of(job) - max(score_of(before), median(map(score_of, healthy[-BASELINE_RUNS:])))
        regressed = regressed + 1 if reaches(change, "REGRESSED") else 0
        if reaches(change, "declined"):
            low.append(job)
        else:
            healthy.append(job)
            low = []
    return Slump(healthy[-1] if healthy else None, tuple(low), regressed, change if low else None)


def swinging(jobs: list[Job]) -> list[Job]:
    """The latest jobs, if their score goes back and forth between two values."""
    latest: list[Job] = []
    values: set[float] = set()
    for job in reversed(jobs[-SWING_JOBS:]):
        values.add(round(score_of(job), 1))
        if len(values) > 2:
            break
        latest.insert(0, job)
    swings = [band_of(score_of(new) - score_of(old)) != "unchanged" for old, new in pairwise(latest)]
    return latest if sum(swings) >= SWINGS and any(swings[-2:]) else []
