import random
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_eval.results.comparison import Saturated, Share, compare_arms, compare_records, planned
from agent_eval.spec.design import Gate
from tests.support.runs import make_manifest, make_record, make_records


def two_arms(control, guide, scenario="port", **fields):
    return make_records("control", control, scenario) + make_records("guide", guide, scenario, **fields)


def compared(records, **fields):
    return compare_arms(make_manifest(**fields), records).comparisons[0]


def graded(arm, scenario, **capabilities):
    status = "passed" if all(capabilities.values()) else "failed"
    return [make_record(scenario, "basic", arm, trial, status, capabilities) for trial in range(1, 11)]


def test_lost_trials_are_left_out_and_bounded():
    cells = {"a": ("PPPPP", "PFFFE"), "b": ("PPPFF", "FFFEE"), "c": ("PPPPE", "PPFFF")}
    records = [record for name, arms in cells.items() for record in two_arms(*arms, name)]
    row = compared(records, scenarios=cells, trials=5).overall
    assert (row.control_passed, row.control_n, row.treatment_passed, row.treatment_n) == (12, 14, 3, 12)
    assert (row.control_errors, row.treatment_errors, row.verdict, row.fragile) == (1, 3, "hurts", False)
    assert (row.difference, row.low, row.high, row.bound_high, row.p) == pytest.approx(
        (-0.65, -0.87896, -0.25135, -0.00234, 0.00283), abs=1e-4
    )


def test_a_verdict_that_lost_trials_could_undo_is_fragile():
    comparison = compared(two_arms("PPFFFFFFFF", "PPPPEEEEEE"))
    assert (comparison.overall.verdict, comparison.overall.fragile) == ("helps", True)
    assert "fragile" in comparison.overall.why
    assert comparison.errors_differ and "6 in 'guide' and 0 in 'control'" in comparison.notes[0]
    assert not compared(two_arms("PPFFFFFFFE", "PPPPPPPPEE")).errors_differ


def test_an_empty_cell_leaves_only_bounds():
    row = compared(two_arms("F" * 10, "P" * 10, "a") + two_arms("P" * 10, "E" * 10, "b"), scenarios="ab").overall
    assert (row.difference, row.p, row.verdict) == (None, None, "undecided")
    assert (row.low, row.high) == (row.bound_low, row.bound_high)
    assert "no scored trial" in row.why


@pytest.mark.parametrize(("letter", "end"), [("P", "ceiling"), ("F", "floor")])
def test_both_arms_at_one_end_are_undecided(letter, end):
    analysis = compare_arms(make_manifest(trials=100), two_arms(letter * 100, letter * 100))
    row = analysis.rows[0]
    assert row.high < 0.15 and row.verdict == "undecided" and end in row.why
    assert analysis.saturated == (Saturated("basic", "port", end),)


def test_a_missing_trial_does_not_turn_the_floor_into_no_effect():
    assert compared(two_arms("F" * 100, "F" * 99), trials=100).overall.verdict == "undecided"


def test_equal_arms_with_enough_trials_have_no_effect():
    assert compared(two_arms("PF" * 100, "FP" * 100), trials=200).overall.verdict == "no effect"


@pytest.mark.parametrize(
    ("delivered", "verdict"),
    [
        ([False] * 10, "not delivered"),
        ([None] * 9 + [False], "not delivered"),
        ([False] * 9 + [True], "helps"),
        ([None] * 10, "helps"),
    ],
)
def test_delivery(delivered, verdict):
    guide = [make_record(arm="guide", trial=n, delivered=flag, used=False) for n, flag in enumerate(delivered, 1)]
    assert compared(make_records("control", "F" * 10, delivered=False) + guide).overall.verdict == verdict


def test_an_error_before_any_request_says_nothing_about_delivery():
    assert compared(two_arms("F" * 10, "E" * 10, delivered=False)).overall.verdict == "undecided"


def test_a_baseline_that_saw_a_treatment_voids_that_comparison_alone():
    records = two_arms("F" * 9, "P" * 10) + make_records("skill", "P" * 10)
    records.append(make_record(trial=10, status="failed", saw=("guide",)))
    analysis = compare_arms(make_manifest(arms=("control", "guide", "skill")), records)
    assert [comparison.overall.verdict for comparison in analysis.comparisons] == ["void", "helps"]


def test_another_baseline():
    manifest = make_manifest(baseline="guide")
    row = compare_arms(manifest, two_arms("F" * 10, "P" * 10)).rows[0]
    assert (row.treatment, row.baseline, row.control_passed, row.verdict) == ("control", "guide", 10, "hurts")
    row = compare_arms(manifest, two_arms("F" * 10, "P" * 10, delivered=False)).rows[0]
    assert row.verdict == "not delivered" and "'guide'" in row.why


def test_verdicts_share_the_chance_of_a_false_one():
    records = two_arms("FFFF", "PPPP")
    assert compared(records, trials=4).overall.verdict == "helps"
    gates = (Gate(scenario="port"), Gate(scenario="port"), Gate())
    many = compared(records, trials=4, agents=("basic", "other"), arms=("control", "guide", "skill"), gates=gates)
    assert many.overall.verdict == "undecided"
    assert many.threshold == pytest.approx(0.05 / 8)


def test_only_the_whole_experiment_and_gates_have_verdicts():
    records = graded("control", "a", typed=False, kept=True) + graded("guide", "a", typed=True, kept=True)
    records += graded("control", "b", typed=False) + graded("guide", "b", typed=True)
    records += graded("control", "c", other=True) + graded("guide", "c", other=False)
    gates = (Gate(capability="typed"), Gate(scenario="c"), Gate(scenario="a", capability="kept"))
    rows = compared(records, scenarios="abc", gates=gates).rows
    assert [(row.scenario, row.capability, row.treatment_n, row.verdict) for row in rows] == [
        (None, None, 30, "undecided"),
        (None, "typed", 20, "helps"),
        ("a", None, 10, None),
        ("a", "typed", 10, None),
        ("a", "kept", 10, "undecided"),
        ("b", None, 10, None),
        ("b", "typed", 10, None),
        ("c", None, 10, "hurts"),
        ("c", "other", 10, None),
    ]


@pytest.mark.parametrize(
    ("gate", "why"),
    [
        (Gate(scenario="gone"), "No scenario"),
        (Gate(capability="typo"), "No scenario"),
        (Gate(scenario="port", capability="typo"), "no trial reported 'typo'"),
    ],
)
def test_a_gate_that_matches_nothing_says_so(gate, why):
    (row,) = compared(two_arms("F" * 10, "P" * 10), gates=(gate,)).gates
    assert row.verdict == "undecided" and why in row.why


def test_a_capability_gate_waits_for_scenarios_that_have_not_run():
    records = graded("control", "a", typed=False) + graded("guide", "a", typed=True)
    (row,) = compared(records, scenarios="ab", gates=(Gate(capability="typed"),)).gates
    assert (row.verdict, row.unrun) == ("undecided", 20)


def test_a_trial_that_does_not_report_a_capability_fails_it():
    row = compared(graded("control", "port", typed=True) + make_records("guide", "F" * 9 + "E")).rows[-1]
    assert (row.capability, row.treatment_passed, row.treatment_n, row.control_passed) == ("typed", 0, 9, 10)


def test_stopping_a_fixed_run_on_a_good_streak_earns_no_verdict():
    comparison = compared(two_arms("F" * 5, "P" * 5, seconds=2), trials=20)
    row = comparison.overall
    assert (row.verdict, row.difference, row.unrun, row.p, comparison.finished) == ("undecided", 1, 30, None, False)
    assert comparison.differences["score"] == (1, None, None)


def test_an_unfinished_run_has_a_verdict_that_no_later_trial_could_change():
    assert compared(two_arms("F" * 19, "P" * 18), trials=20).overall.verdict == "helps"


@given(st.lists(st.text("PPFFE", min_size=6, max_size=6), min_size=4, max_size=4), st.randoms(use_true_random=False))
def test_no_part_of_a_fixed_run_has_a_narrower_interval_than_the_whole(cells, rng):
    records = two_arms(*cells[:2], "a") + two_arms(*cells[2:], "b")
    whole = compared(records, scenarios="ab", trials=6)
    kept = [record for record in records if record.status == "error" or rng.random() < 0.8]
    part = compared(kept, scenarios="ab", trials=6)
    for some, every in zip(part.rows, whole.rows, strict=True):
        assert some.low <= every.low + 1e-9 and every.high <= some.high + 1e-9


def test_the_order_of_records_leaves_no_trace_and_the_last_attempt_counts():
    rng = random.Random(1)
    records = [
        make_record("port", "basic", arm, trial, "failed", {f"c{rng.randrange(5)}": True}, seconds=rng.random())
        for arm in ("control", "guide")
        for trial in range(1, 11)
    ]
    shuffled = make_records("guide", "EE") + rng.sample(records, len(records))
    assert compare_arms(make_manifest(), shuffled) == compare_arms(make_manifest(), records)


@pytest.mark.parametrize("trials", [10, "auto"])
def test_no_trials_at_all(trials):
    analysis = compare_arms(make_manifest(trials=trials), [])
    row, arm = analysis.rows[0], analysis.arms[0]
    assert (row.difference, row.low, row.high, row.verdict, analysis.finished) == (None, -1, 1, "undecided", False)
    assert {*arm.means.values(), arm.pass_rate, arm.cost_per_pass, arm.delivered, arm.weighted_score} == {None}


def test_the_control_alone_has_summaries_and_no_rows():
    manifest = make_manifest("ab", ("control",), trials=2)
    light, heavy = manifest.scenarios
    manifest = manifest.model_copy(update={"scenarios": (light, heavy.model_copy(update={"weight": 3}))})
    analysis = compare_arms(manifest, make_records("control", "FF", "a") + make_records("control", "PP", "b"))
    (arm,) = analysis.arms
    assert (analysis.rows, analysis.saturated, analysis.finished) == ([], (), True)
    assert (arm.means["score"].value, arm.weighted_score) == (0.5, 0.75)
    assert [(cell.scenario, cell.passed, cell.scored) for cell in arm.cells] == [("a", 0, 2), ("b", 2, 2)]


def test_summaries_and_differences():
    control = [make_record(trial=n, seconds=10 + n, cost_usd=0.5 if n > 1 else None) for n in range(1, 6)]
    guide = make_records("guide", "PPFFE", seconds=20, cost_usd=0.25, delivered=True, used=False, model="large")
    analysis = compare_arms(make_manifest(trials=5), control + guide)
    first, second = analysis.arms
    assert (first.cost_per_pass, first.means["cost_usd"].value, first.means["input_tokens"]) == (None, 0.5, None)
    assert (second.passed, second.scored, second.errors, second.cost_per_pass) == (2, 4, 1, 0.5)
    assert (second.delivered, second.used, second.model, analysis.rows[0].model) == (
        Share(4, 4),
        Share(0, 4),
        "large",
        "large",
    )
    assert second.pass_at_k == pytest.approx({1: 0.5, 2: 5 / 6, 3: 1, 4: 1})
    assert second.pass_hat_k == pytest.approx({1: 0.5, 2: 1 / 6, 3: 0, 4: 0})
    assert analysis.comparisons[0].differences["seconds"] == pytest.approx((7, 5.0368, 8.9632), abs=1e-4)


@pytest.mark.parametrize("scenarios", [19, 20])
def test_the_effect_on_new_scenarios_needs_twenty(scenarios):
    records = [record for index in range(scenarios) for record in two_arms("F", "P", f"s{index}")]
    assert (compared(records, scenarios=scenarios, trials=1).new_scenarios is None) == (scenarios < 20)


def test_two_runs_are_compared_on_what_they_share():
    before = make_records("control", "F" * 10, "a", "old") + make_records("control", "P" * 10, "dropped", "old")
    after = make_records("control", "P" * 10, "a", "new") + make_records("guide", "P" * 10, "a", "new")
    (comparison,) = compare_records(before, after)
    same = compared(two_arms("F" * 10, "P" * 10)).overall
    assert [row.scenario for row in comparison.rows] == [None, "a"]
    assert (comparison.overall.verdict, comparison.overall.low) == ("helps", same.low)
    assert "1 of 2" in comparison.notes[-1]
    assert compare_records(before, []) == []


@pytest.mark.parametrize("design", [{"trials": "auto"}, {"trials": 12}, {"scenarios": ("port", "unrun")}])
def test_two_runs_are_compared_no_more_narrowly_than_their_designs_allow(design):
    before, after = make_records("control", "F" * 10), make_records("control", "P" * 10)
    stopped, whole = (
        compare_records(before, after, (manifest, manifest))[0].overall
        for manifest in (make_manifest(**design), make_manifest())
    )
    assert stopped.low < whole.low


def test_facts_for_a_plan():
    assert not planned(make_manifest(trials=3)).can_be_significant
    assert not planned(make_manifest(arms=("control",))).can_be_significant
    small, large = (planned(make_manifest(10, trials=trials)) for trials in (5, 50))
    assert (small.most_trials, large.detectable < small.detectable < 0.35) == (100, True)
    auto = planned(make_manifest(10, trials="auto"))
    assert (auto.most_trials, [look.rounds for look in auto.looks]) == (360, [1, 2, 4, 6, 8, 9, 11, 13, 15, 17, 18])
    assert planned(make_manifest(10, trials="auto", max_trials=4)).most_trials == 80


def test_comparing_imports_no_heavy_library():
    code = "import sys, agent_eval.results.comparison; sys.exit(bool({'numpy', 'pandas'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
