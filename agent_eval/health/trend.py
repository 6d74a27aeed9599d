"""The score over time: sudden steps, and slow decline."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import correlation, fmean, linear_regression

from agent_eval.health.history import score_of
from agent_eval.health.jobs import Job, State

MONTH = timedelta(days=30)
STEP_POINTS = 5
STEP_SIDE = 4
DECLINE_POINTS = 3
DECLINE_JOBS = 6
DECLINE_T = 3


@dataclass(frozen=True)
class Point:
    job: str
    created: datetime
    state: State
    score: float | None
    """None unless the job was completed: a partial score has no place on the line."""


@dataclass(frozen=True)
class Step:
    job: str
    """The first at the new level."""
    created: datetime
    before: float
    after: float


@dataclass(frozen=True)
class Decline:
    points: float
    jobs: int
    since: datetime


@dataclass(frozen=True)
class Trend:
    points: tuple[Point, ...]
    steps: tuple[Step, ...]
    decline: Decline | None
    this_month: float | None
    last_month: float | None
    """Mean scores of the 30 days up to the last job, and of the 30 before them."""


def trend(jobs: list[Job]) -> Trend:
    completed = [job for job in jobs if job.state == "completed"]
    steps = _steps(completed)
    months = [[job for job in completed if (jobs[-1].created - job.created) // MONTH == ago] for ago in (0, 1)]
    this_month, last_month = (fmean(map(score_of, month)) if month else None for month in months)
    # A line through a cliff slopes too, so only what follows the last step is fitted.
    level = [job for job in months[1] + months[0] if not steps or job.created >= steps[-1].created]
    points = (Point(j.id, j.created, j.state, j.score if j.state == "completed" else None) for j in jobs)
    return Trend(tuple(points), steps, _decline(level), this_month, last_month)


def _steps(jobs: list[Job]) -> tuple[Step, ...]:
    """Where the jobs on either side, two at least, are further apart than they are among themselves."""
    scores, start = list(map(score_of, jobs)), 0
    steps = []
    for index in range(2, len(jobs) - 1):
        before = scores[max(start, index - STEP_SIDE) : index]
        # A level that lasts two jobs counts only after a quiet stretch, where noise cannot have made it.
        for after, quiet in ((scores[index : index + STEP_SIDE], 1), (scores[index : index + 2], 5)):
            gap = max(min(before) - max(after), min(after) - max(before))
            spread = max(max(side) - min(side) for side in (before, after))
            if len(before) > 1 and gap >= STEP_POINTS and gap > quiet * spread:
                steps.append(Step(jobs[index].id, jobs[index].created, fmean(before), fmean(after)))
                start = index
                break
    return tuple(steps)


def _decline(jobs: list[Job]) -> Decline | None:
    """A fitted fall of three points, and three a month, that stands out from the scatter and from any one drop."""
    months, scores = [(job.created - jobs[0].created) / MONTH for job in jobs], list(map(score_of, jobs))
    if len(jobs) < DECLINE_JOBS or not months[-1] or len(set(scores)) < 3:
        return None
    fall = -linear_regression(months, scores).slope * months[-1]
    explained = correlation(months, scores) ** 2
    clear = explained * (len(jobs) - 2) > DECLINE_T**2 * (1 - explained)
    gradual = scores[-2] - scores[-1] < fall
    steep = fall >= DECLINE_POINTS * max(1, months[-1])
    return Decline(fall, len(jobs), jobs[0].created) if clear and gradual and steep else None
