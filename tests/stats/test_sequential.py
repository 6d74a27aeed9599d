import math
import random
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_eval.stats import rates
from agent_eval.stats.quantiles import two_sided
from agent_eval.stats.sequential import Look, boundaries, budget, detectable_effect, plan_looks, textbook_trials


@pytest.mark.parametrize(
    ("alpha", "expected"),
    [
        (0.05, [1.960]),
        (0.05, [2.241, 2.125]),
        (0.05, [2.394, 2.294, 2.200]),
        (0.05, [2.576, 2.492, 2.411, 2.339, 2.276]),
        (0.05, [2.807, 2.740, 2.672, 2.612, 2.558, 2.509, 2.465, 2.424, 2.387, 2.352]),
        (0.4, [1.282, 0.982]),
        (0.4, [1.501, 1.261, 1.048]),
        (0.4, [1.751, 1.563, 1.398, 1.251, 1.115]),
        (0.4, [2.054, 1.914, 1.789, 1.680, 1.582, 1.492, 1.409, 1.331, 1.256, 1.185]),
    ],
)
def test_boundaries_of_equal_looks(alpha, expected):
    times = [(j + 1) / len(expected) for j in range(len(expected))]
    assert boundaries(times, [alpha * time for time in times]) == pytest.approx(expected, abs=6e-4)


def test_looks_of_the_sequential_vectors():
    looks = plan_looks(5, 8, 0.05, futility=True)
    assert (looks[1].critical, *looks[2]) == pytest.approx((2.49197, 3, 2.41083, 1.39802), abs=1e-4)


def test_budgets():
    assert [textbook_trials(margin) for margin in (0.15, 0.2)] == [173, 97]
    assert [budget(0.15, scenarios) for scenarios in (1, 10, 1000)] == [225, 18, 1]
    assert 1 <= budget(0.99, 1) <= budget(0.7, 1) <= budget(0.6, 1)


@pytest.mark.parametrize(("rounds", "scenarios"), [(225, 1), (18, 10), (81, 1), (51_210, 1)])
def test_early_looks_keep_the_error_rate(rounds, scenarios):
    looks, rng = plan_looks(rounds, scenarios, 0.05), random.Random(1)
    steps = [math.sqrt(after - before) for before, after in pairwise([0, *(look.rounds for look in looks)])]
    edges = [look.critical * math.sqrt(look.rounds) for look in looks]

    def crosses():
        at = 0
        return any(abs(at := at + rng.gauss(0, step)) > edge for step, edge in zip(steps, edges, strict=True))

    assert sum(crosses() for _ in range(20_000)) / 20_000 == pytest.approx(0.05, abs=0.004)


@settings(max_examples=12)
@given(st.integers(1, 100_000), st.integers(1, 200), st.integers(1, 1000))
def test_looks_rise_to_the_budget_and_are_no_laxer_than_a_fixed_design(rounds, scenarios, verdicts):
    looks = plan_looks(rounds, scenarios, 0.05 / verdicts)
    assert all(before.rounds < after.rounds for before, after in pairwise(looks))
    assert looks[-1].rounds == rounds
    assert all(0 < two_sided(look.critical) <= 0.05 / verdicts * 1.0001 for look in looks)


def test_nothing_is_detectable_with_three_trials_of_one_scenario():
    assert detectable_effect(1, Look(3, 1.96)) is None
    assert 0.9 < detectable_effect(1, Look(4, 1.96)) <= 1


@pytest.mark.parametrize(("scenarios", "n"), [(1, 30), (10, 5)])
def test_the_detectable_effect_is_found_about_four_times_in_five(scenarios, n):
    effect, rng = detectable_effect(scenarios, Look(n, 1.96)), random.Random(1)

    def passes(rate):
        return sum(rng.random() < rate for _ in range(n))

    def found():
        cells = (rates.Cell(passes(0.5 + effect / 2), n, passes(0.5 - effect / 2), n) for _ in range(scenarios))
        return rates.z_score(rates.tabulate(cells)) > 1.96

    assert sum(found() for _ in range(2000)) / 2000 == pytest.approx(0.8, abs=0.05)
