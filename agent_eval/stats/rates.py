"""The difference between two pass rates, averaged over scenarios: the stratified Miettinen-Nurminen score."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

from agent_eval.stats.quantiles import bisect, t_critical

HALF_STEP = 0.5
FEWEST_TO_GENERALISE = 20


class Cell(NamedTuple):
    """One scenario's passes in both arms. Each arm needs at least one trial."""

    treatment_passed: int
    treatment_n: int
    control_passed: int
    control_n: int

    @property
    def difference(self) -> float:
        return self.treatment_passed / self.treatment_n - self.control_passed / self.control_n


class Interval(NamedTuple):
    low: float
    high: float


Table = tuple[tuple[Cell, int], ...]
"""Distinct cells, each with the number of scenarios that have it."""


def tabulate(cells: Iterable[Cell]) -> Table:
    return tuple(sorted(Counter(cells).items()))


def estimate(table: Table) -> float:
    """The mean difference. Every scenario weighs the same, however many trials it has."""
    return math.fsum(cell.difference * count for cell, count in table) / _scenarios(table)


def z_score(table: Table, difference: float = 0, correction: float = HALF_STEP) -> float:
    """How many standard errors the estimate lies above a candidate difference."""
    gap = estimate(table) - difference
    return math.copysign(max(abs(gap) - correction * _step(table), 0), gap) / _error(table, difference)


def interval(table: Table, critical: float) -> Interval:
    """The differences that the score test does not reject."""
    return Interval(_limit(table, critical, -1), _limit(table, critical, 1))


def bounds(cells: Iterable[tuple[Cell, int, int]], critical: float) -> Interval:
    """An interval that holds however missing trials would have ended.

    Each cell comes with the number of trials missing from its treatment and from its control.
    """
    worst, best = [], []
    for (xt, nt, xc, nc), treatment, control in cells:
        worst.append(Cell(xt, nt + treatment, xc + control, nc + control))
        best.append(Cell(xt + treatment, nt + treatment, xc, nc + control))
    return Interval(_limit(tabulate(worst), critical, -1), _limit(tabulate(best), critical, 1))


def verdict(limits: Interval, margin: float) -> Literal["helps", "hurts", "no effect", "undecided"]:
    if limits.low > 0:
        return "helps"
    if limits.high < 0:
        return "hurts"
    return "no effect" if -margin < limits.low and limits.high < margin else "undecided"


def new_scenarios(table: Table, critical: float) -> Interval | None:
    """The effect on other scenarios like these, or None when there are too few to generalise from.

    A paired t interval, padded with two pseudo-scenarios of half weight at -1 and 1.
    """
    k = _scenarios(table)
    if k < FEWEST_TO_GENERALISE:
        return None
    mean = estimate(table) * k / (k + 1)
    variance = (sum(cell.difference**2 * count for cell, count in table) + 1 - (k + 1) * mean**2) / k
    reach = t_critical(critical, k) * math.sqrt(variance / (k + 1))
    return Interval(max(mean - reach, -1), min(mean + reach, 1))


@lru_cache(maxsize=16384)
def _limit(table: Table, critical: float, side: int) -> float:
    centre, slack = estimate(table), HALF_STEP * _step(table)

    def accepted(difference: float) -> bool:
        return abs(centre - difference) - slack <= critical * _error(table, difference)

    if centre * side >= 0:
        return bisect(accepted, centre, float(side))
    # Settling 0 first keeps the interval and the p-value in agreement.
    return bisect(accepted, 0, float(side)) if accepted(0) else bisect(accepted, centre, -side * 1e-12)


def _scenarios(table: Table) -> int:
    return sum(count for _, count in table)


def _step(table: Table) -> float:
    """How far one trial moves the estimate, on average."""
    return sum(count / min(cell.treatment_n, cell.control_n) for cell, count in table) / _scenarios(table) ** 2


def _error(table: Table, difference: float) -> float:
    variance, scenarios = 0.0, 0
    for cell, count in table:
        variance += _variance(cell, difference) * count
        scenarios += count
    return max(math.sqrt(max(variance, 0)) / scenarios, 1e-9)


def _variance(cell: Cell, d: float) -> float:
    """The variance of a cell's difference, at the likeliest pair of rates that differ by `d`: the root of a cubic."""
    xt, nt, xc, nc = cell
    n, passed = nt + nc, xt + xc
    control = passed / n
    if d:
        b = ((nt + 2 * nc) * d - n - passed) / n
        c = ((nc * d - n - 2 * xc) * d + passed) / n
        q = b**3 / 27 - b * c / 6 + xc * d * (1 - d) / n / 2
        r = math.sqrt(max(b * b / 9 - c / 3, 1e-30))
        root = 2 * r * math.cos((math.acos(min(max(-q / r**3, -1), 1)) + 4 * math.pi) / 3) - b / 3
        control = min(max(root, 0, -d), 1, 1 - d)
    treatment = control + d
    return (treatment * (1 - treatment) / nt + control * (1 - control) / nc) * n / (n - 1)
