"""Means of what trials measure (score, time, tokens, cost), and the chances of passing in k tries."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from agent_eval.stats.quantiles import t_critical


class Mean(NamedTuple):
    value: float
    low: float | None = None
    """None, like `high`, when the trials allow no interval."""
    high: float | None = None

    def clipped(self, least: float, most: float = math.inf) -> "Mean":
        if self.low is None or self.high is None:
            return self
        return Mean(self.value, max(self.low, least), min(self.high, most))


def mean(values: Sequence[float], critical: float, span: float = 0) -> Mean | None:
    """A t interval. None without values.

    `span` is the range of a bounded measure. It adds the variance of one trial at the far end, so that a few equal
    scores do not pass for certainty.
    """
    if len(values) < 2:
        return Mean(values[0]) if values else None
    return _around(fmean(values), variance(values) / len(values) + (span / len(values)) ** 2, len(values) - 1, critical)


def mean_difference(
    scenarios: Iterable[tuple[Sequence[float], Sequence[float]]], critical: float, span: float = 0
) -> Mean | None:
    """Treatment less control, averaged over the scenarios that have values in both arms. `span` is as for `mean`.

    Welch's interval within scenarios, or a paired t interval where some cell has one value and so shows no spread.
    """
    pairs = [pair for pair in scenarios if all(pair)]
    differences = [fmean(treatment) - fmean(control) for treatment, control in pairs]
    cells = [cell for pair in pairs for cell in pair]
    if min(map(len, cells), default=0) < 2:
        return mean(differences, critical, span)
    parts = [(variance(cell) / len(cell) / len(pairs) ** 2, len(cell) - 1) for cell in cells]
    total = sum(part for part, _ in parts)
    divisor = sum(part**2 / degrees for part, degrees in parts)
    degrees = int(total**2 / divisor + 1e-9) if divisor else sum(degrees for _, degrees in parts)
    padding = sum((span / sum(map(len, arm))) ** 2 for arm in zip(*pairs, strict=True))
    return _around(fmean(differences), total + padding, degrees, critical)


def variance(values: Sequence[float]) -> float:
    # `statistics.variance` works in exact fractions, which is far too slow for a large run.
    centre = fmean(values)
    return math.fsum((value - centre) ** 2 for value in values) / (len(values) - 1)


def pass_at_k(scenarios: Sequence[tuple[int, int]], k: int) -> float:
    """The chance that at least one of k trials passes, from each scenario's passes and trials (k or more)."""
    return 1 - pass_hat_k([(n - passed, n) for passed, n in scenarios], k)


def pass_hat_k(scenarios: Sequence[tuple[int, int]], k: int) -> float:
    """The chance that all of k trials pass, from each scenario's passes and trials (k or more)."""
    chances = (count * math.comb(passed, k) / math.comb(n, k) for (passed, n), count in Counter(scenarios).items())
    return math.fsum(chances) / len(scenarios)


def _around(value: float, squared_error: float, degrees: int, critical: float) -> Mean:
    reach = t_critical(critical, degrees) * math.sqrt(squared_error)
    return Mean(value, value - reach, value + reach)
