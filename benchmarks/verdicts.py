"""Simulated experiments through the real scheduler and comparison: false verdicts, coverage and trials saved.

Run `python -m benchmarks.verdicts [REPLICATES]`. It exits 1 if a target is missed.
"""

import math
import random
import sys
from functools import cache
from statistics import fmean
from typing import NamedTuple

from agent_eval.results.comparison import Row, compare_arms
from agent_eval.runner.schedule import Schedule
from agent_eval.stats.quantiles import bisect
from agent_eval.stats.sequential import textbook_trials
from tests.support.runs import make_manifest, make_record, play

MARGIN = 0.15
SCENARIOS = 10
TEXTBOOK = 2 * textbook_trials(MARGIN)

# Building records would otherwise take most of the time.
record = cache(make_record)


class Figures(NamedTuple):
    verdicts: float
    """The share of experiments in which some treatment helps or hurts."""
    coverage: float
    """The share in which every interval holds the true effect."""
    trials: float


def logit_suite(rng: random.Random, effect: float) -> tuple[list[float], list[float]]:
    """U-shaped pass rates for the control, and the same shifted on the logit scale to gain `effect` on average."""
    control = [1.0]
    while fmean(control) > 0.55:
        control = [min(max(rng.betavariate(0.4, 0.6), 0.0001), 0.9999) for _ in range(SCENARIOS)]

    def shifted(shift: float) -> list[float]:
        return [1 / (1 + (1 - rate) / rate * math.exp(-shift)) for rate in control]

    return control, shifted(bisect(lambda shift: fmean(shifted(shift)) - fmean(control) < effect, 0, 30))


def experiment(
    rng: random.Random, control: list[float], treated: list[float], treatments: int = 1, **design: object
) -> tuple[list[Row], int]:
    """Each treatment's overall row, and the number of trials that ran."""
    arms = ["control", *(f"t{index}" for index in range(treatments))]
    manifest = make_manifest(len(control), arms, margin=MARGIN, seed=rng.getrandbits(32), **{"trials": "auto"} | design)

    def outcome(key):
        rate = (control if key.arm == "control" else treated)[int(key.scenario[1:])]
        return record(*key, "passed" if rng.random() < rate else "failed")

    records = play(Schedule(manifest), outcome)
    return [comparison.overall for comparison in compare_arms(manifest, records).comparisons], len(records)


def simulate(effect: float, replicates: int, **design: object) -> Figures:
    rng = random.Random(f"verdicts/{effect}")
    runs = [experiment(rng, *logit_suite(rng, effect), **design) for _ in range(replicates)]
    return Figures(
        verdicts=fmean(any(row.verdict in ("helps", "hurts") for row in rows) for rows, _ in runs),
        coverage=fmean(all(row.low <= effect <= row.high for row in rows) for rows, _ in runs),
        trials=fmean(trials for _, trials in runs),
    )


def main(replicates: int = 2000) -> int:
    print(f"{SCENARIOS} scenarios, margin {MARGIN}, {replicates} replicates; the textbook plan is {TEXTBOOK} trials")
    print(f"{'':32}helps or hurts  coverage  trials  times fewer")
    missed = []
    for name, effect, saving, design in (
        ("identical arms", 0, 0, {}),
        ("planned effect", MARGIN, 1.7, {}),
        ("twice the planned effect", 2 * MARGIN, 3.5, {}),
        ("identical arms, futility", 0, 0, {"futility": True}),
        ("identical arms, 10 fixed trials", 0, 0, {"trials": 10}),
        ("identical arms, 3 treatments", 0, 0, {"treatments": 3}),
    ):
        verdicts, coverage, trials = simulate(effect, replicates, **design)
        fewer = TEXTBOOK * (design.get("treatments", 1) + 1) / 2 / trials
        print(f"{name:32}{verdicts:14.1%}{coverage:10.1%}{trials:8.0f}{fewer:13.2f}", flush=True)
        if coverage < 0.95 or fewer < saving or (not effect and verdicts > 0.05):
            missed.append(name)
    (row,), trials = experiment(random.Random(0), [0], [1])
    print(f"one scenario from never to always: {row.verdict} after {trials // 2} trials an arm")
    if row.verdict != "helps" or trials > 20:
        missed.append("never to always")
    print(f"missed: {'; '.join(missed)}" if missed else "every target is met")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
