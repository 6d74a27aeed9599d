"""When a run may look at its results, and how strict each look must be: repeated confidence intervals."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from agent_eval.stats.quantiles import ALPHA, bisect, normal_critical, two_sided
from agent_eval.stats.rates import Cell, Table, z_score

REGULAR_LOOKS = 10
FIRST_EARLY_LOOK = 10
"""In trials an arm. Early looks double from there, up to half of the first regular one."""
FUTILITY_ALPHA = 0.4
POWER_Z = 0.841621
"""The normal quantile of 80% power."""

_PANELS = 128


class Look(NamedTuple):
    rounds: int
    critical: float
    futility: float | None = None
    """The boundary for giving up, where the design has one."""


def textbook_trials(margin: float) -> int:
    """Trials an arm for 80% power in a plain test of two proportions, the lower of them 0.4 where that fits."""
    high = min(0.4 + margin, 1)
    low, mean = high - margin, high - margin / 2
    null, alternative = 2 * mean * (1 - mean), low * (1 - low) + high * (1 - high)
    return math.ceil((normal_critical(ALPHA) * math.sqrt(null) + POWER_Z * math.sqrt(alternative)) ** 2 / margin**2)


def budget(margin: float, scenarios: int) -> int:
    """The default number of rounds. A lone scenario gains nothing from stratification, so it gets more."""
    return math.ceil(textbook_trials(margin) * (1.3 if scenarios == 1 else 1 / scenarios))


@lru_cache(maxsize=64)
def plan_looks(rounds: int, scenarios: int, alpha: float, futility: bool = False) -> tuple[Look, ...]:
    """Looks at each tenth of the budget, which spend `alpha` evenly, after any early ones.

    Early looks take equal parts of the first regular look's share. A share in proportion to their size would leave
    them unable to stop anything when the budget is large.
    """
    regular = sorted({math.ceil(rounds * j / REGULAR_LOOKS) for j in range(1, REGULAR_LOOKS + 1)})
    doubling = {math.ceil(FIRST_EARLY_LOOK * 2**power / scenarios) for power in range(32)}
    early = sorted(after for after in doubling if 2 * after <= regular[0] or after == min(doubling) < regular[0])
    shares = [regular[0] / rounds * j / (len(early) + 1) for j in range(1, len(early) + 1)]
    shares += [after / rounds for after in regular]
    times = early + regular
    criticals = boundaries(times, [alpha * share for share in shares])
    if not futility:
        return tuple(map(Look, times, criticals))
    return tuple(map(Look, times, criticals, boundaries(times, [FUTILITY_ALPHA * share for share in shares])))


def boundaries(times: Sequence[float], spent: Sequence[float]) -> list[float]:
    """Critical values such that, with no effect, one has been crossed by `times[j]` with probability `spent[j]`."""
    paths = [(0.0, 1.0)]
    criticals = []
    for time, earlier, total, before in zip(times, [0, *times], spent, [0, *spent], strict=False):
        spread = math.sqrt(time - earlier)
        edge = _edge(paths, spread, total - before, 12 * math.sqrt(time))
        criticals.append(edge / math.sqrt(time))
        paths = _survivors(paths, spread, edge)
    return criticals


def futile(table: Table, margin: float, boundary: float) -> bool:
    """Whether an effect as large as the margin has become unlikely in both directions."""
    return z_score(table, margin, correction=0) < -boundary and z_score(table, -margin, correction=0) > boundary


def detectable_effect(scenarios: int, look: Look) -> float | None:
    """The smallest effect that a look finds four times in five, at pass rates around 50%, where noise is greatest.

    None when not even a change from never to always would be significant.
    """
    n = look.rounds
    best = z_score(((Cell(n, n, 0, n), scenarios),))
    if best <= look.critical:
        return None
    slack = 0.5 / (n * scenarios)
    needed = slack + look.critical * (1 - slack) / best
    return bisect(lambda d: d - POWER_Z * math.sqrt((1 - d * d) / (2 * n * scenarios)) < needed, 0, 1)


def _edge(paths: list[tuple[float, float]], spread: float, chance: float, furthest: float) -> float:
    """The distance from 0 that the paths pass in their next step with this chance."""

    def above(distance: float) -> float:
        tail = two_sided(distance / spread) / 2
        return tail if distance > 0 else 1 - tail

    # The paths are symmetric about 0, so as many leave below as above.
    return bisect(lambda edge: 2 * sum(mass * above(edge - at) for at, mass in paths) > chance, 0, furthest)


def _survivors(paths: list[tuple[float, float]], spread: float, edge: float) -> list[tuple[float, float]]:
    """Where Brownian paths stand after one more step inside the edges, as the points and masses of Simpson's rule."""
    width = 2 * edge / _PANELS
    survivors = []
    for index in range(_PANELS + 1):
        point = index * width - edge
        weight = 1 if index in (0, _PANELS) else 2 + 2 * (index % 2)
        density = sum(mass * math.exp(-(((point - at) / spread) ** 2) / 2) for at, mass in paths)
        survivors.append((point, density * weight * width / (3 * spread * math.sqrt(math.tau))))
    return survivors
