"""Whether repeated runs of the same scenarios have fallen below a frozen baseline."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from agent_eval.stats.means import variance
from agent_eval.stats.quantiles import normal_critical
from agent_eval.stats.rates import HALF_STEP, Cell, tabulate, z_score

BASELINE_RUNS = 4
POOLED_RUNS = 3
CRITICAL = normal_critical(0.02)
"""One-sided, at 1%."""

Scores = Mapping[str, Sequence[float]]
"""One run's scored trials by scenario: True and False for passes, or scores from 0 on any scale."""
Reading = Literal["drift", "outside the baseline's range", "too few trials to tell", "within noise"]


@dataclass(frozen=True)
class Drift:
    reading: Reading
    change: float | None
    """The latest run less the baseline, over the scenarios they share. None if they share none."""


def drift(baseline: Sequence[Scores], since: Sequence[Scores]) -> Drift:
    """Test the latest of the runs `since` the baseline, and the last three pooled. Both lists are oldest first.

    Without a flag, a drop is within noise only if some run of the baseline was as low, the baseline is complete,
    and there were enough trials for a collapse to be flagged.
    """
    reference = _pooled(baseline)
    latest = {name: values for name, values in _pooled(since[-1:]).items() if name in reference}
    if not latest:
        return Drift("too few trials to tell", None)
    change = _change(latest, reference)
    if _fell(latest, reference) or _fell(_pooled(since[-POOLED_RUNS:]), reference):
        return Drift("drift", change)
    if len(baseline) < BASELINE_RUNS:
        return Drift("too few trials to tell", change)
    # Each run is set against the pooled baseline, so that one which lacks a hard scenario does not look better.
    earlier = [{name: values for name, values in _pooled([run]).items() if name in latest} for run in baseline]
    if change < min(_change(run, reference) for run in earlier if run) - 1e-9:
        return Drift("outside the baseline's range", change)
    collapse = {name: [False] * len(values) for name, values in latest.items()}
    return Drift("within noise" if _fell(collapse, reference) else "too few trials to tell", change)


def _pooled(runs: Sequence[Scores]) -> Scores:
    pooled: dict[str, list[float]] = {}
    for run in runs:
        for name, values in run.items():
            pooled.setdefault(name, []).extend(values)
    return {name: values for name, values in pooled.items() if values}


def _change(run: Scores, reference: Scores) -> float:
    return fmean(fmean(values) - fmean(reference[name]) for name, values in run.items())


def _fell(run: Scores, reference: Scores) -> bool:
    pairs = [(values, reference[name]) for name, values in run.items() if name in reference]
    if all(isinstance(value, bool) for pair in pairs for values in pair for value in values):
        cells = (Cell(int(sum(new)), len(new), int(sum(old)), len(old)) for new, old in pairs)
        return z_score(tabulate(cells)) < -CRITICAL
    return _scores_fell(pairs)


def _scores_fell(pairs: Sequence[tuple[Sequence[float], Sequence[float]]]) -> bool:
    """The test of passes carried over to scores: variances pooled in each scenario, a step as wide as its range."""
    drop = spread = 0.0
    steps = []
    for new, old in pairs:
        both = [*new, *old]
        if width := max(both) - min(both):
            drop += fmean(old) - fmean(new)
            spread += variance(both) * (1 / len(new) + 1 / len(old))
            steps.append(width / min(len(new), len(old)))
    return bool(steps) and drop - HALF_STEP * fmean(steps) > CRITICAL * math.sqrt(spread)
