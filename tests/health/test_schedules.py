import json
import os
import queue
import signal
import subprocess
import time
from datetime import UTC, datetime
from itertools import islice

import pytest

from agent_eval.api.options import Observer
from agent_eval.api.running import load_experiment
from agent_eval.api.schedules import add_schedule, fire_due, list_schedules, scheduler
from agent_eval.core.errors import InputError
from agent_eval.health import scheduler as firing
from agent_eval.health.schedules import Schedule
from agent_eval.health.store import stored_jobs
from tests.support.project import COMMAND
from tests.support.runs import make_manifest, make_record, write_run
from tests.support.watched import CHAIN, check, edit, receiver


def missed(project, name="nightly", more=""):
    """A daily schedule that was written a week ago, and has never fired."""
    path = project.write({f"schedules/{name}.yaml": f"cron: 0 3 * * *\npaths: scenarios\n{more}"}).root / "schedules"
    os.utime(path / f"{name}.yaml", (time.time() - 7 * 86_400,) * 2)


def states(project):
    return [job.state for job in stored_jobs(project.root / "results")]


def test_the_commands_add_list_and_remove(project, cli):
    project.write(CHAIN)
    added = cli("schedule", "add", "nightly", "scenarios", "--daily", "06:30", "--timezone", "Europe/Paris")
    assert "Cost: unknown" in added.stdout
    assert "cron: 30 6 * * *" in (project.root / "schedules/nightly.yaml").read_text()
    [listed] = json.loads(cli("schedule", "list", "--json").stdout)
    assert (listed["schedule"]["paths"], listed["last"]) == (["scenarios"], None)
    cli("schedule", "remove", "nightly")
    assert list_schedules() == []


def test_the_cost_follows_from_earlier_trials(project):
    project.write(CHAIN)
    agent = load_experiment("scenarios").agents[0].key
    records = [make_record("billing", agent, cost_usd=0.04)]
    write_run(project.root / "results/earlier", make_manifest(["billing"], agents=[agent]), records)
    cost = add_schedule("twice", ["scenarios"], cron="0 */12 * * *", timezone="UTC", selection={"trials": 5}).cost
    assert (cost.usd_a_job, cost.usd_a_day, cost.usd_a_year) == pytest.approx((0.2, 0.4, 146))


@pytest.mark.parametrize(
    ("cron", "zone", "expected"),
    [
        ("0 9 * * 0", "UTC", ["03-28 09:00", "04-04 09:00"]),
        ("0 9 1 * 6", "UTC", ["03-27 09:00", "04-01 09:00"]),
        ("30 2 * * *", "Europe/Paris", ["03-27 01:30", "03-28 01:00"]),
    ],
    ids=["0 is Sunday", "either day field", "an hour that the clocks skip"],
)
def test_expressions_mean_what_they_do_to_cron(cron, zone, expected):
    firings = Schedule.of(cron=cron, timezone=zone, paths=".").firings(datetime(2027, 3, 27, tzinfo=UTC))
    assert [f"{time:%m-%d %H:%M}" for time in islice(firings, 2)] == expected


@pytest.mark.parametrize(
    "given",
    [
        {"cron": "61 * * * *"},
        {"cron": "0 0 30 2 *"},
        {"cron": "* * * * * *"},
        {"cron": None},
        {"cron": None, "at": "25:00"},
        {"timezone": "Mars/Olympus"},
        {"name": "../outside"},
        {"paths": ["nowhere"]},
        {"webhook": "http://127.0.0.1/secret-path"},
        {"webhook": "${HOOK}", "headers": {"X-Sign": "secret-value"}},
    ],
)
def test_a_schedule_that_could_not_run_or_would_store_a_secret_is_refused(project, given):
    project.write(CHAIN)
    with pytest.raises(InputError) as refusal:
        add_schedule(**{"name": "nightly", "paths": ["scenarios"], "cron": "0 3 * * *"} | given)
    assert "secret-" not in str(refusal.value)
    assert not (project.root / "schedules").exists()


def test_it_is_said_when_nothing_was_due(project, cli):
    missed(project.write(CHAIN))
    assert "Nothing was due" not in cli("schedule", "run", "--once").stderr
    assert "Nothing was due" in cli("schedule", "run", "--once").stderr


def test_missed_firings_are_made_up_once_and_a_broken_file_stops_no_other(project):
    missed(project.write(CHAIN | {"schedules/broken.yaml": "cron: never\npaths: scenarios"}))
    add_schedule("later", ["scenarios"], cron="0 0 29 2 *")
    assert not fire_due()
    fire_due()
    broken, later, nightly = list_schedules()
    assert states(project) == ["completed"]
    assert "broken.yaml:1" in broken.problem
    assert later.last is None
    assert nightly.last.outcome.startswith("First health check")
    assert nightly.due > nightly.last.ended


def test_a_job_that_cannot_start_is_posted_too(project, monkeypatch):
    missed(project.write(CHAIN | {"chains/steps.py": "def greet("}), more="webhook: ${HOOK}")
    with receiver(200) as (url, posts):
        monkeypatch.setenv("HOOK", url)
        assert not fire_due()
    assert [(body["state"], body["healthy"]) for _, _, body in posts] == [("not run", False)]
    assert list_schedules()[0].last.outcome.startswith("Not run")


def test_a_firing_gives_way_to_a_manual_check_of_the_same_set(project):
    missed(project.write(CHAIN))
    check(observer=Observer(started=lambda _: fire_due()))
    assert states(project) == ["completed"]
    assert "already running" in list_schedules()[0].last.outcome


def test_a_scheduler_follows_new_files_and_fires_again_on_time(project, monkeypatch):
    # Six fields count seconds, which users may not, so that the test need not wait a minute.
    quick = Schedule.model_construct(cron="* * * * * *", paths=("scenarios",))
    monkeypatch.setattr(firing, "REREAD_SECONDS", 0.1)
    monkeypatch.setattr(firing.Schedules, "read", lambda *_: quick)
    project.write(CHAIN)
    said = queue.SimpleQueue()
    with scheduler(say=said.put), scheduler(say=said.put):
        missed(project)
        lines = (line for line in iter(lambda: said.get(timeout=60), None) if line.startswith("nightly"))
        assert [line.split()[1] for line in islice(lines, 2)] == ["First", "Health"]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_second_scheduler_waits_and_takes_over_a_job_that_was_cut_off(project, ending):
    missed(project.write(CHAIN))
    edit(project, "chains/steps.py", '"priority": 8', '"priority": time.sleep(20) or 8')
    with subprocess.Popen([*COMMAND, "schedule", "run"], stderr=subprocess.DEVNULL) as first:
        try:
            while not states(project):
                assert first.poll() is None
                time.sleep(0.05)
            assert fire_due()
            assert states(project) == ["running"]
        finally:
            first.send_signal(ending)
    edit(project, "chains/steps.py", "time.sleep(20) or ", "")
    assert fire_due()
    assert states(project) == ["cancelled", "completed"]
