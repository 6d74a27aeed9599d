"""Where the marks of the plots go. templates/plots.html draws them, for pages and notebooks alike."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from agent_eval.report import numbers, outline
from agent_eval.report.content import Report
from agent_eval.results.comparison import ArmSummary, Comparison, Row

MOST_ROWS = 600
"""In all of a run's forest plots together. Capabilities are left out first."""
LABEL_GAP = 7
"""The height of a label, as a percentage of the plot's."""


class Forest(NamedTuple):
    title: str
    level: str
    margin: float
    rows: list[Row]
    left_out: int
    reach: float
    """The axis runs from minus this to plus this."""

    @property
    def ticks(self) -> list[float]:
        return [self.reach * step / 2 for step in range(-2, 3)]

    def x(self, difference: float) -> str:
        return f"{50 + 44 * difference / self.reach:.1f}%"

    def width(self, difference: float) -> str:
        return f"{44 * difference / self.reach:.1f}%"


class Point(NamedTuple):
    """Places are percentages of the plot, from its top left."""

    label: str
    description: str
    baseline: bool
    x: float
    low: float
    high: float
    y: float
    label_y: float


class Scatter(NamedTuple):
    measure: str
    ticks: list[str]
    """At even steps from zero to the right edge."""
    points: list[Point]


def forests(report: Report) -> list[Forest]:
    """On one scale, so that they can be read against each other."""
    analysis = report.analysis
    widest = max([analysis.plan.margin, *(max(-row.low, row.high) for row in analysis.rows)])
    reach = next((step for step in (0.2, 0.5) if widest <= step), 1)
    return [_forest(report, comparison, reach) for comparison in analysis.comparisons]


def _forest(report: Report, comparison: Comparison, reach: float) -> Forest:
    rows, most = list(comparison.rows), max(MOST_ROWS // len(report.analysis.comparisons), 20)
    if len(rows) > most:
        rows = [row for row in rows if row.verdict or not row.capability][:most]
    title, level = outline.title(report, comparison), numbers.level(comparison.threshold)
    return Forest(title, level, report.analysis.plan.margin, rows, len(comparison.rows) - len(rows), reach)


def scatter(reports: Sequence[Report]) -> Scatter | None:
    """Pass rate against cost. Where some arm's cost is unknown, against tokens, or else time."""
    arms = [
        (
            f"{f'{number}: ' if reports[1:] else ''}{report.label(arm.agent, arm.arm)}",
            report.analysis.plan.baseline,
            arm,
        )
        for number, report in enumerate(reports, 1)
        for arm in report.analysis.arms
        if arm.scored
    ]
    arms.sort(key=lambda each: _height(each[2]))
    for name in ("cost_usd", "input_tokens", "seconds"):
        means = [mean for *_, arm in arms if (mean := arm.means[name])]
        if len(means) == len(arms) and any(mean.value for mean in means):
            break
    else:
        return None
    measure, form = outline.MEASURES[name]
    edge = _round_up(max(mean.high or mean.value for mean in means))
    points = []
    for (label, baseline, arm), mean, label_y in zip(arms, means, _spread([_height(a) for *_, a in arms]), strict=True):
        x, low, high = (100 * (mean.value if value is None else value) / edge for value in mean)
        description = f"{label}: {numbers.percent(arm.pass_rate)} passed, {numbers.estimate(mean, form)}"
        points.append(Point(label, description, arm.arm == baseline, x, low, high, _height(arm), label_y))
    return Scatter(measure, ["0", form(edge / 2), form(edge)], points)


def _height(arm: ArmSummary) -> float:
    return 100 - 100 * arm.passed / arm.scored


def _spread(heights: Sequence[float]) -> list[float]:
    """Ascending places for labels, moved apart where they would overlap."""
    gap = min(LABEL_GAP, 100 / len(heights))
    places = [-gap]
    for at, height in enumerate(heights, 1):
        places.append(max(min(height, 100 - gap * (len(heights) - at)), places[-1] + gap))
    return places[1:]


def _round_up(value: float) -> float:
    unit = 10.0 ** math.floor(math.log10(value))
    return next(step * unit for step in (1, 2, 3, 4, 6, 8, 10, 20) if value <= step * unit)
