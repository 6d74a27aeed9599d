"""Where the marks of a trend chart go, in hundredths of its width and height."""

from dataclasses import dataclass
from typing import NamedTuple

from agent_eval.health.trend import Point, Trend

MOST_JOBS = 120
DATES_SHOWN = 4


class Mark(NamedTuple):
    x: float
    y: float
    point: Point
    step: bool
    """Whether a new level starts here."""


@dataclass(frozen=True)
class Chart:
    marks: list[Mark]
    """One for each job, evenly spaced. A job with no score sits on the axis."""
    levels: dict[int, float]
    dated: list[Mark]


def trend(history: Trend) -> Chart:
    points, steps = history.points[-MOST_JOBS:], {step.job for step in history.steps}
    lowest = min((point.score for point in points if point.score is not None), default=0)
    # Twenty points at least fill the height, so that jitter does not look like a cliff.
    span = next((span for span in (20, 40, 60, 80) if lowest > 100 - span), 100)

    def height(score: float | None) -> float:
        return 100 if score is None else round((100 - score) / span * 100, 2)

    marks = [
        Mark(round((at + 0.5) / len(points) * 100, 2), height(point.score), point, point.job in steps)
        for at, point in enumerate(points)
    ]
    levels = {score: height(score) for score in range(100 - span, 101, span // 4)}
    return Chart(marks, levels, marks[:: -max(-(-len(marks) // DATES_SHOWN), 1)][::-1])
