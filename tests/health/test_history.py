import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_eval.api.health import Watch, list_sets, read_health, read_note, review_health
from agent_eval.core.errors import InputError
from agent_eval.health import store
from agent_eval.health.bands import DOWN, band_of
from agent_eval.health.wording import summary
from agent_eval.results.writer import writing
from tests.support.runs import make_manifest, write_run
from tests.support.watched import store_job


def history(results, scores, start=0):
    for day, score in enumerate(scores, start):
        store_job(results, day, score)
    return read_health(results=results)


@pytest.mark.parametrize(
    ("before", "now", "band"),
    [
        (80, 80, "unchanged"),
        (80, 80.09, "unchanged"),
        (80, 79.91, "unchanged"),
        (80, 80.1, "improved"),
        (80, 79.9, "slightly down"),
        (80, 77.01, "slightly down"),
        (80, 77, "declined"),
        (64.1, 61.1, "declined"),
        (80, 70.01, "declined"),
        (80, 70, "REGRESSED"),
        (64.1, 54.1, "REGRESSED"),
    ],
)
def test_band_edges(tmp_path, before, now, band):
    assert history(tmp_path, [before, now]).line.startswith(f"Health check {band}: {now}/100 (was {before}, ")


@given(st.floats(-100, 100), st.floats(-100, 100))
def test_a_larger_drop_never_has_a_milder_band(one, other):
    order = ["improved", "unchanged", *DOWN]
    assert order.index(band_of(min(one, other))) >= order.index(band_of(max(one, other)))


@pytest.mark.parametrize(
    ("score", "gate", "code"),
    [(98, "slightly-down", 1), (98, "declined", 0), (95, "declined", 1), (95, "regressed", 0), (50, "declined", 1)],
)
def test_a_gate_fails_on_its_band_and_worse(tmp_path, score, gate, code):
    history(tmp_path, [100, score])
    assert review_health(watch=Watch(fail_on=[gate]), results=tmp_path).exit_code == code


@pytest.mark.parametrize(
    ("scores", "gate", "code"),
    [
        ([100, 50, 50], "regressed", 1),
        ([100, 50, 70], "regressed", 1),
        ([100, 94, 88], "regressed", 1),
        ([100, 50, 95], "regressed", 0),
        ([100, 50, 95], "declined", 1),
        ([100, 50, 99], "slightly-down", 0),
    ],
)
def test_a_gate_fails_until_the_set_recovers_or_is_rebaselined(tmp_path, scores, gate, code):
    history(tmp_path, scores)
    assert review_health(watch=Watch(fail_on=[gate]), results=tmp_path).exit_code == code
    assert review_health(watch=Watch(fail_on=[gate], rebaseline=True), results=tmp_path).exit_code == 0


def test_lost_trials_are_neither_a_regression_nor_health(tmp_path):
    whole = {"a": [100, 100], "b": [60, 60]}
    some = history(tmp_path, [whole, {"a": [100, None], "b": [60, 60]}])
    assert some.band == "unchanged"
    assert "1 of 4 trials were lost" in some.line
    for day, lost in enumerate([{"a": [None, None], "b": [60, 60]}, {"a": [100, 100], "b": [None, None]}], 2):
        health = history(tmp_path, [lost], day)
        assert (health.band, health.healthy, health.noise, health.causes) == (None, False, None, ())
        assert health.line.startswith("Health unknown")
        assert "the provider is down" in summary(health)
        assert review_health(watch=Watch(fail_on=["regressed"]), results=tmp_path).exit_code == 3
    after = history(tmp_path, [whole], 4)
    assert after.band == "unchanged"
    assert [point.score for point in after.trend.points] == [80, 80, None, None, 80]


def test_a_job_that_is_being_written_is_running_and_not_cancelled(tmp_path):
    run = store_job(tmp_path, 0, 100, trials=2)
    with writing(run.folder, new=False):
        assert read_health(results=tmp_path).job.state == "running"
    assert read_health(results=tmp_path).job.state == "cancelled"


def test_the_baseline_is_frozen_until_it_is_moved(tmp_path):
    def job(passes):
        return {name: [100] * passes + [0] * (10 - passes) for name in "abcde"}

    assert history(tmp_path, [job(9), job(8)]).noise.reading == "too few trials to tell"
    noisy = history(tmp_path, [job(9), job(9), job(8)], 2)
    assert (noisy.band, noisy.noise.reading) == ("REGRESSED", "within noise")
    low = history(tmp_path, [job(5)] * 6, 5)
    assert (low.band, low.noise.reading, low.noise.baseline[-1]) == ("unchanged", "drift", "job-3")
    assert "--rebaseline" in summary(low)
    assert review_health(watch=Watch(fail_on=["drift"]), results=tmp_path).exit_code == 1
    assert review_health(watch=Watch(rebaseline=True), results=tmp_path).health.healthy
    shutil.rmtree(tmp_path / store.STATE)
    moved = history(tmp_path, [job(5)] * 4, 11).noise
    assert (moved.reading, moved.baseline) == ("within noise", ("job-10", "job-11", "job-12", "job-13"))
    assert read_health("job-9", tmp_path).noise.reading == "drift"


def test_a_cancelled_job_cannot_start_a_baseline(tmp_path):
    store_job(tmp_path, 0, 100, trials=2)
    assert "not moved" in review_health(watch=Watch(rebaseline=True), results=tmp_path).problems[0]
    assert not list(tmp_path.glob(f"*/{store.BASELINE_MARK}"))


def test_one_lucky_job_does_not_condemn_those_after_it(tmp_path):
    assert history(tmp_path, [80, 81, 80, 95, 80, 81]).healthy


@pytest.mark.parametrize(
    ("level", "steps", "declines"),
    [
        (lambda day: 90, [], False),
        (lambda day: 90 if day < 30 else 75, ["job-30"], False),
        (lambda day: 90 if day < 20 or day >= 40 else 70, ["job-20", "job-40"], False),
        (lambda day: 95 - day * 4.5 / 30, [], True),
        (lambda day: 95 - day / 30, [], False),
    ],
)
def test_steps_and_slow_decline_are_told_from_jitter(tmp_path, level, steps, declines):
    jitter = random.Random(1)
    health = history(tmp_path, [level(day) + jitter.gauss(0, 1) for day in range(60)])
    assert [step.job for step in health.trend.steps] == steps
    assert (summary(health).count("Step change"), "Slow decline" in summary(health)) == (len(steps), declines)


def test_the_index_spares_reading_and_is_never_trusted_over_the_runs(tmp_path, monkeypatch):
    write_run(tmp_path / "plain", make_manifest())
    expected = history(tmp_path, [100, 90, 80])
    (tmp_path / store.STATE / store.INDEX).write_text('{"cut')
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: read_health(results=tmp_path), range(4))) == [expected] * 4
    with monkeypatch.context() as patch:
        patch.delattr(store, "summarise")
        assert [job.id for job in list_sets(tmp_path)] == ["job-2"]
    shutil.rmtree(tmp_path / "job-1")
    assert history(tmp_path, [71.5], 2).change == -28.5


def test_a_damaged_job_is_unknown_and_leaves_the_others_readable(tmp_path):
    history(tmp_path, [100, 100])
    (tmp_path / "job-1/trials.jsonl").write_text("{}\n")
    assert "damaged" in summary(read_health(results=tmp_path))
    assert history(tmp_path, [100], 2).band == "unchanged"


@pytest.mark.parametrize("text", ["{", "[]", '{"format": 999}'])
def test_a_run_that_cannot_be_read_is_named(tmp_path, text):
    history(tmp_path, [100, 50])
    (tmp_path / "recordings").mkdir()
    (tmp_path / "job-1/run.json").write_text(text)
    (warning,) = review_health(results=tmp_path).problems
    assert "the run job-1 is left out" in warning
    with pytest.raises(InputError, match="the run job-1 is left out"):
        read_health("job-1", tmp_path)


def test_a_note_is_drafted_once_and_read_as_people_save_it(tmp_path):
    history(tmp_path, [100, 50])
    note = review_health(results=tmp_path).note
    assert "Severity: Health check REGRESSED" in note.read_text()
    note.write_bytes("\ufeffRoot cause: le modèle\r\n\r\nAction taken:\r\n".encode())
    assert review_health(results=tmp_path).health.known_causes == {"job-1": "le modèle"}
    assert read_note("job-1", tmp_path).startswith("Root cause")
    with pytest.raises(InputError, match="no health job"):
        read_note("../elsewhere", tmp_path)
