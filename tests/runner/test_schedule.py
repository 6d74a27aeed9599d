import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_eval.core.errors import InputError
from agent_eval.results.comparison import compare_arms
from agent_eval.runner.schedule import Schedule
from agent_eval.spec.design import Gate
from benchmarks import verdicts
from tests.support.runs import make_manifest, make_record, make_records, play

THREE = ("control", "guide", "skill")


def chance(seed=0, errors=0.0, **rates):
    """Outcomes that depend on the trial alone, not on when it runs."""

    def outcome(key):
        rng = random.Random(f"{seed}{key}")
        status = "passed" if rng.random() < rates.get(key.arm, 0.5) else "failed"
        return make_record(*key, "error" if rng.random() < errors else status)

    return outcome


def keys(manifest, finished=()):
    return [record.key for record in play(Schedule(manifest, finished), chance())]


def per_arm(records):
    return Counter(record.arm for record in records)


def test_rounds_are_whole_shuffled_and_seeded():
    order = keys(make_manifest(5, trials=3))
    assert len(set(order)) == 30
    assert [key.trial for key in order] == [1] * 10 + [2] * 10 + [3] * 10
    assert [key[:3] for key in order[:10]] != [key[:3] for key in order[10:20]]
    assert order != keys(make_manifest(5, trials=3, seed=2))


def test_the_order_for_a_seed_never_changes():
    assert "".join(key.arm[0] for key in keys(make_manifest(arms=THREE, trials=4))) == "cgscsggcsgsc"


def test_done_waits_for_running_trials():
    schedule = Schedule(make_manifest(trials=1))
    first, second = schedule.next(), schedule.next()
    schedule.record(make_record(*second))
    assert (schedule.next(), schedule.done, schedule.recorded, schedule.total) == (None, False, 1, 2)
    schedule.record(make_record(*first, "error"))
    assert (schedule.next(), schedule.done) == (None, True)


def test_resume_repeats_errors_and_missing_trials_in_the_same_order():
    manifest = make_manifest(trials=4)
    finished = make_records("guide", "EEEE") + make_records("guide", "PPPF") + make_records("control", "E.FP")
    assert keys(manifest, finished) == [key for key in keys(manifest) if key.arm == "control" and key.trial < 3]
    schedule = Schedule(manifest, finished)
    assert (schedule.recorded, schedule.total) == (6, 8)


def test_withdraw_starts_no_more_trials_of_a_scenario():
    schedule = Schedule(make_manifest(3, ("control",), trials=4))
    first = schedule.next()
    schedule.record(make_record(*first))
    schedule.withdraw(first.scenario)
    assert schedule.total == 9
    rest = play(schedule, chance())
    assert len(rest) == 8 and first.scenario not in {record.scenario for record in rest}
    assert schedule.done


def test_withdrawing_from_a_sequential_run_ends_it_at_that_look():
    schedule = Schedule(make_manifest(10, trials="auto"))
    schedule.withdraw("s0")
    assert len(play(schedule, chance())) == schedule.total == 18
    assert schedule.done


@settings(max_examples=25)
@given(st.integers(1, 5), st.integers(1, 6), st.integers(1, 7))
def test_shards_split_the_run_with_even_arms(scenarios, trials, count):
    manifest = make_manifest(scenarios, THREE, ("a", "b"), trials=trials)
    shards = [manifest.model_copy(update={"shard": (index + 1, count)}) for index in range(count)]
    shares = [keys(shard) for shard in shards]
    assert sorted(key for share in shares for key in share) == sorted(keys(manifest))
    assert [Schedule(shard).total for shard in shards] == list(map(len, shares))
    assert max(map(len, shares)) - min(map(len, shares)) <= len(THREE)
    assert all(key._replace(arm=arm) in share for share in shares for key in share for arm in THREE)


@pytest.mark.parametrize(
    ("fields", "cause"), [({"shard": (1, 2)}, "sharded"), ({"arms": ("control",)}, "no treatment")]
)
def test_sequential_runs_that_cannot_work_are_refused(fields, cause):
    with pytest.raises(InputError, match=cause):
        Schedule(make_manifest(trials="auto", **fields))


def test_nothing_starts_past_an_undecided_look():
    schedule = Schedule(make_manifest(trials="auto"))
    running = list(iter(schedule.next, None))
    assert len(running) == 20
    for key in running:
        assert schedule.next() is None and not schedule.done
        schedule.record(chance()(key))
    assert schedule.next().trial == 11


@pytest.mark.parametrize("fields", [{}, {"margin": 0.02}, {"max_trials": 100_000}, {"agents": "abcde"}])
def test_never_to_always_stops_within_ten_trials(fields):
    manifest = make_manifest(trials="auto", **fields)
    schedule = Schedule(manifest)
    records = play(schedule, chance(control=0, guide=1))
    assert max(record.trial for record in records) == 10
    assert schedule.done and schedule.total == len(records)
    assert compare_arms(manifest, records).rows[0].verdict == "helps"


def test_each_arm_stops_at_its_verdict_and_the_baseline_with_the_last():
    manifest = make_manifest(arms=THREE, trials="auto", max_trials=100)
    records = play(Schedule(manifest), chance(control=0, guide=1, skill=0.3))
    counts = per_arm(records)
    assert 10 == counts["guide"] < counts["skill"] == counts["control"] < 100
    guide, skill = (comparison.overall for comparison in compare_arms(manifest, records).comparisons)
    assert (guide.control_n, skill.control_n) == (10, counts["skill"])


def test_an_arm_runs_until_its_gates_have_verdicts_too():
    def outcome(key):
        return chance(control=0, guide=0.3 if key.scenario == "s0" else 1)(key)

    plain, gated = (make_manifest(3, trials="auto", gates=gates) for gates in ((), (Gate(scenario="s0"),)))
    records = play(Schedule(gated), outcome)
    assert len(records) > len(play(Schedule(plain), outcome))
    assert [row.verdict for row in compare_arms(gated, records).rows if row.verdict] == ["helps", "helps"]


@pytest.mark.parametrize(
    ("arm", "fields", "verdict"),
    [("guide", {"delivered": False}, "not delivered"), ("control", {"saw": ("guide",)}, "void")],
)
def test_an_invalid_comparison_stops_at_the_first_look(arm, fields, verdict):
    manifest = make_manifest(trials="auto")
    records = play(Schedule(manifest), lambda key: make_record(*key, **fields if key.arm == arm else {}))
    assert (len(records), compare_arms(manifest, records).rows[0].verdict) == (20, verdict)


def test_futility_stops_sooner_and_claims_nothing():
    def outcome(key):
        return make_record(*key, "passed" if key.trial % 2 else "failed")

    patient, hasty = (make_manifest(trials="auto", futility=futility) for futility in (False, True))
    records = play(Schedule(hasty), outcome)
    assert len(records) < len(play(Schedule(patient), outcome))
    analysis = compare_arms(hasty, records)
    assert (analysis.rows[0].verdict, analysis.finished) == ("undecided", True)
    assert "not ruled out" in analysis.rows[0].why


def test_a_stopped_sequential_run_is_read_at_its_last_complete_look():
    manifest = make_manifest(trials="auto", max_trials=100)
    records = make_records("control", "PF" * 5 + "F" * 9) + make_records("guide", "PF" * 5 + "P" * 10)
    (comparison,) = compare_arms(manifest, records).comparisons
    assert (comparison.rounds, comparison.overall.treatment_n, comparison.overall.difference) == (10, 10, 0)
    assert comparison.threshold == pytest.approx(0.005) and not comparison.finished


def test_there_is_no_verdict_before_the_first_look():
    manifest = make_manifest(trials="auto", max_trials=100)
    records = make_records("control", "F" * 10) + make_records("guide", "P" * 10)
    early, whole = (compare_arms(manifest, part).rows[0] for part in (records[:-1], records))
    assert (early.verdict, whole.verdict) == ("undecided", "helps")
    assert early.low < whole.low


def test_a_regrade_that_undoes_the_verdict_reopens_the_run():
    manifest = make_manifest(trials="auto")
    regraded = [chance()(record.key) for record in play(Schedule(manifest), chance(control=0, guide=1))]
    analysis = compare_arms(manifest, regraded)
    assert (analysis.rows[0].verdict, analysis.finished) == ("undecided", False)
    assert Schedule(manifest, regraded).next().trial == 11


@settings(max_examples=20)
@given(st.integers(0, 10_000), st.floats(0, 1), st.floats(0, 1))
def test_a_run_with_errors_and_a_stop_resumes_to_the_rows_of_an_untroubled_one(seed, rate, cut):
    manifest = make_manifest(3, THREE, trials="auto", max_trials=12, seed=seed)
    rates = {"control": 0.2, "guide": rate, "skill": 0.8}
    troubled = play(Schedule(manifest), chance(seed, errors=0.2, **rates))
    analysis = compare_arms(manifest, troubled)
    assert analysis.finished
    assert [3 * each.rounds for each in analysis.comparisons] == [per_arm(troubled)[arm] for arm in THREE[1:]]

    kept = troubled[: round(cut * len(troubled))]
    resumed = kept + play(Schedule(manifest, kept), chance(seed, **rates))
    untroubled = play(Schedule(manifest), chance(seed, **rates))
    assert compare_arms(manifest, resumed).comparisons == compare_arms(manifest, untroubled).comparisons
    assert Schedule(manifest, resumed).done


def test_simulated_experiments():
    """A small `benchmarks.verdicts`, with room for the noise of its size."""
    null, large = verdicts.simulate(0, 150), verdicts.simulate(0.3, 150)
    assert null.verdicts <= 0.07 and min(null.coverage, large.coverage) >= 0.93
    assert large.verdicts >= 0.99 and verdicts.TEXTBOOK / large.trials >= 3.5
