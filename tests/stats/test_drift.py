import random
from statistics import fmean

import pytest

from agent_eval.stats.drift import Drift, drift


def passes(passed, n=10, scenarios=3):
    return {f"s{index}": [True] * passed + [False] * (n - passed) for index in range(scenarios)}


def scores(*values):
    return {f"s{index}": [value] for index, value in enumerate(values)}


BASELINE = [passes(8), passes(9), passes(7), passes(8)]


@pytest.mark.parametrize(
    ("since", "reading"),
    [
        ([passes(3)], "drift"),
        ([passes(7)], "within noise"),
        ([passes(10)], "within noise"),
        ([passes(6)], "outside the baseline's range"),
        ([passes(6)] * 3, "drift"),
        ([passes(0), passes(8), passes(8), passes(8)], "within noise"),
    ],
)
def test_passes(since, reading):
    assert drift(BASELINE, since).reading == reading


def test_scores_that_fall_in_every_scenario_drift_although_nothing_ever_passed():
    assert drift([scores(90, 80, 70, 60)] * 4, [scores(85, 75, 65, 55)]) == Drift("drift", -5)


def test_a_drop_below_every_baseline_run_is_never_noise():
    baseline = [scores(score) for score in (90, 92, 88, 91)]
    assert drift(baseline, [scores(60)]).reading == "outside the baseline's range"


def test_too_few_trials_to_tell():
    assert drift([scores(score) for score in (90, 70, 88, 91)], [scores(75)]).reading == "too few trials to tell"
    assert drift(BASELINE[:2], [passes(7)]).reading == "too few trials to tell"
    assert drift(BASELINE[:2], [passes(0)]).reading == "drift"
    assert drift([], [passes(7)]) == drift(BASELINE, []) == Drift("too few trials to tell", None)


def test_only_shared_scenarios_with_trials_count():
    assert drift(BASELINE, [passes(8) | {"s0": [], "new": [False] * 50}]) == Drift("within noise", 0)


@pytest.mark.parametrize(
    "draw",
    [lambda rng: rng.random() < 0.7, lambda rng: rng.gauss(80, 8), lambda rng: 100 if rng.random() < 0.95 else 40],
    ids=["passes", "scores", "rare low scores"],
)
def test_false_flags_are_rare(draw):
    rng = random.Random(1)

    def runs(count):
        return [{f"s{index}": [draw(rng) for _ in range(3)] for index in range(5)} for _ in range(count)]

    assert fmean(drift(runs(4), runs(3)).reading == "drift" for _ in range(1000)) <= 0.025
