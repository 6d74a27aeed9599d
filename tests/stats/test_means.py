import random
from itertools import combinations
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_eval.stats.means import Mean, mean, mean_difference, pass_at_k, pass_hat_k
from agent_eval.stats.quantiles import normal_critical, t_critical

Z = normal_critical(0.05)


@pytest.mark.parametrize(
    ("alpha", "degrees", "tabled"),
    [
        (0.05, 1, 12.7062),
        (0.05, 2, 4.3027),
        (0.05, 5, 2.5706),
        (0.01, 30, 2.75),
        (0.05, 200, 1.9719),
        (0.05, 1000, 1.9623),
    ],
)
def test_t_quantiles(alpha, degrees, tabled):
    assert t_critical(normal_critical(alpha), degrees) == pytest.approx(tabled, abs=1e-4)


def test_mean_claims_only_what_its_values_allow():
    assert mean([], Z) is None
    assert mean([4], Z) == Mean(4, None, None)
    assert mean([1, 2, 3], Z) == pytest.approx((2, -0.48414, 4.48414), abs=1e-4)
    assert mean([1] * 10, Z, span=1).low < 0.8


def test_differences_are_taken_within_scenarios():
    found = mean_difference([([11, 12, 13], [1, 2, 3]), ([1011, 1012, 1013], [1001, 1002, 1003]), ([5], [])], Z)
    # The standard error is sqrt(1/3), and t(0.975, 8) = 2.306.
    assert found == pytest.approx((10, 8.66863, 11.33137), abs=1e-4)


def test_cells_of_one_trial_are_paired_over_scenarios():
    assert mean_difference([([2], [1]), ([12], [10]), ([103], [100])], Z) == mean([1, 2, 3], Z)
    assert mean_difference([([2], [])], Z) is None


def test_a_few_equal_scores_are_not_certainty():
    assert mean_difference([([1, 1], [0, 0])], Z, span=1).low < 0


def test_coverage_of_a_difference_in_skewed_costs():
    rng = random.Random(1)

    def costs(scale):
        return [scale * rng.expovariate(1) for _ in range(8)]

    found = [mean_difference([(costs(1.5 * size), costs(size)) for size in (1, 2, 3)], Z) for _ in range(1000)]
    assert 0.93 <= fmean(each.low <= 1 <= each.high for each in found) <= 0.97


@given(st.lists(st.lists(st.booleans(), min_size=3, max_size=7), min_size=1, max_size=4), st.integers(1, 3))
def test_passing_in_k_tries_matches_counting_every_draw(scenarios, k):
    counts = [(sum(trials), len(trials)) for trials in scenarios]
    for chance, rule in ((pass_at_k, any), (pass_hat_k, all)):
        assert chance(counts, k) == pytest.approx(fmean(fmean(map(rule, combinations(each, k))) for each in scenarios))
