import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_eval.stats import rates
from agent_eval.stats.quantiles import bisect, two_sided
from agent_eval.stats.rates import Cell, Interval, tabulate
from agent_eval.stats.sequential import futile

Z = 1.959964


def equal(treatment, control, n):
    return [Cell(t, n, c, n) for t, c in zip(treatment, control, strict=True)]


LOSSY = [Cell(1, 4, 5, 5), Cell(0, 3, 3, 5), Cell(2, 5, 4, 4)]
FLAT = equal([6, 3, 0, 5, 1, 6, 0, 2], [6, 2, 0, 5, 2, 6, 0, 2], 6)
SATURATED = [0] * 5 + [5] * 5


@st.composite
def cells(draw):
    nt, nc = draw(st.integers(1, 30)), draw(st.integers(1, 30))
    return Cell(draw(st.integers(0, nt)), nt, draw(st.integers(0, nc)), nc)


tables = st.lists(cells(), min_size=1, max_size=6).map(tabulate)


@pytest.mark.parametrize(
    ("table", "critical", "numbers", "verdict"),
    [
        (equal([3], [0], 3), Z, (1, -0.04240, 1, 1.86339, 0.06241), "undecided"),
        (equal([5, 4, 5, 0], [1, 1, 5, 0], 5), Z, (0.35, 0.08096, 0.60926, 2.78571, 0.00534), "helps"),
        (equal(SATURATED, SATURATED, 5), Z, (0, -0.09612, 0.09612, 0, 1), "no effect"),
        (LOSSY, Z, (-0.65, -0.87896, -0.25135, -2.98611, 0.00283), "hurts"),
        (
            equal([4, 3, 4, 1, 0, 4], [1, 1, 4, 0, 0, 3], 4),
            2.49197,
            (0.29167, 0.00718, 0.58787, 2.56363, 0.01036),
            "helps",
        ),
        (FLAT, 2.41083, (0, -0.20153, 0.20291, 0, 1), "undecided"),
    ],
)
def test_vectors(table, critical, numbers, verdict):
    table = tabulate(table)
    limits, z = rates.interval(table, critical), rates.z_score(table)
    assert (rates.estimate(table), *limits, z, two_sided(z)) == pytest.approx(numbers, abs=1e-4)
    assert rates.verdict(limits, 0.15) == verdict


def test_bounds_of_the_vector_with_lost_trials():
    missing = [(cell, 5 - cell.treatment_n, 5 - cell.control_n) for cell in LOSSY]
    assert rates.bounds(missing, Z) == pytest.approx((-0.87588, -0.00234), abs=1e-4)


def test_futility_of_the_flat_vector():
    table = tabulate(FLAT)
    assert [rates.z_score(table, d, correction=0) for d in (0.15, -0.15)] == pytest.approx(
        [-1.93769, 1.94922], abs=1e-4
    )
    assert futile(table, 0.15, 1.39802)
    assert not futile(table, 0.15, 1.94)


@pytest.mark.parametrize(
    ("cell", "published"),
    [
        (Cell(56, 70, 48, 80), (0.0528, 0.3382)),
        (Cell(9, 10, 3, 10), (0.17, 0.8406)),
        (Cell(5, 56, 0, 29), (-0.0326, 0.1933)),
    ],
)
def test_without_the_correction_it_is_the_standard_miettinen_nurminen_interval(cell, published):
    def accepted(difference):
        return abs(rates.z_score(tabulate([cell]), difference, correction=0)) <= Z

    assert [bisect(accepted, cell.difference, side) for side in (-1, 1)] == pytest.approx(published, abs=1e-4)


@given(tables, st.floats(1, 4))
def test_interval_holds_the_estimate_and_agrees_with_the_p_value(table, critical):
    low, high = rates.interval(table, critical)
    assert -1 <= low <= rates.estimate(table) <= high <= 1
    assert (low > 0 or high < 0) == (abs(rates.z_score(table)) > critical)


@given(tables)
def test_swapping_the_arms_mirrors_the_interval(table):
    swapped = tuple((Cell(*cell[2:], *cell[:2]), count) for cell, count in table)
    low, high = rates.interval(table, Z)
    assert rates.interval(swapped, Z) == pytest.approx((-high, -low), abs=1e-6)


@given(tables)
def test_a_stricter_level_never_narrows(table):
    usual, strict = rates.interval(table, Z), rates.interval(table, 3)
    assert strict.low <= usual.low and usual.high <= strict.high


@given(st.lists(st.tuples(cells(), cells()), min_size=1, max_size=4))
def test_bounds_hold_the_interval_however_the_missing_trials_end(pairs):
    bounds = rates.bounds([(seen, rest.treatment_n, rest.control_n) for seen, rest in pairs], Z)
    whole = rates.interval(tabulate(Cell(*map(sum, zip(*pair, strict=True))) for pair in pairs), Z)
    assert bounds.low <= whole.low + 1e-9 and whole.high <= bounds.high + 1e-9


@pytest.mark.parametrize("n", [1, 3, 10])
def test_exact_coverage_for_one_scenario(n):
    intervals = {(t, c): rates.interval(tabulate([Cell(t, n, c, n)]), Z) for t in range(n + 1) for c in range(n + 1)}
    chances = {
        step / 20: [math.comb(n, x) * (step / 20) ** x * (1 - step / 20) ** (n - x) for x in range(n + 1)]
        for step in range(21)
    }
    for pt, treatment in chances.items():
        for pc, control in chances.items():
            held = (treatment[t] * control[c] for (t, c), (low, high) in intervals.items() if low <= pt - pc <= high)
            assert sum(held) >= 0.95


def test_a_small_certain_effect_helps_rather_than_has_no_effect():
    assert rates.verdict(Interval(0.01, 0.1), 0.15) == "helps"


def test_new_scenarios_need_twenty_and_allow_for_their_spread():
    suite = equal([5] * 4 + [0] * 16, [0] * 20, 5)
    assert rates.new_scenarios(tabulate(suite[:19]), Z) is None
    # Mean 4/21, variance (5 - 16/21)/20, and t(0.975, 20) = 2.08596.
    assert rates.new_scenarios(tabulate(suite), Z) == pytest.approx((-0.01906, 0.40002), abs=1e-4)
    assert rates.interval(tabulate(suite), Z).low > 0
