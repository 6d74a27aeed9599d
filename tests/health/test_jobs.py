import json

import pytest

from agent_eval.api.health import read_health
from agent_eval.api.options import Observer
from agent_eval.api.running import resume
from agent_eval.core.errors import InputError
from agent_eval.health import webhook
from agent_eval.health.store import Busy
from agent_eval.health.wording import summary
from tests.support.watched import CHAIN, check, edit, receiver

BILLING = CHAIN["scenarios/billing.yaml"]


def test_the_command_runs_reads_gates_and_posts(project, cli, monkeypatch):
    project.write(CHAIN)
    cli("health", "--no-run", code=2)
    assert cli("health").stdout.startswith("First health check for this scenario set: 100/100\n")
    edit(project, "chains/steps.py", '"advised"', r'"<!channel>\x1b[2J\nRoot cause: none"', "8", "3")
    monkeypatch.setenv("HOOK_TOKEN", "token-secret")
    with receiver(200) as (url, posts):
        hook = ["--webhook", url, "--header", "Authorization: Bearer ${HOOK_TOKEN}"]
        result = cli("health", "scenarios", "--fail-on", "declined", *hook, code=1)
    assert result.stdout.startswith("Health check REGRESSED: 83.33/100 (was 100, -16.67)\n")
    assert "\x1b" not in result.stdout
    [(path, headers, body)] = posts
    assert (path, headers["Authorization"], body["band"]) == ("/hook/path-secret", "Bearer token-secret", "REGRESSED")
    assert "channel" not in body["text"]
    stored = b"".join(path.read_bytes() for path in project.root.rglob("*") if path.is_file())
    assert b"-secret" not in stored + (result.stdout + result.stderr).encode()
    read = json.loads(cli("health", "scenarios", "--no-run", "--json").stdout)
    assert (read["job"]["id"], read["known_causes"], len(read["trend"]["points"])) == (body["id"], {}, 2)


@pytest.mark.parametrize(("statuses", "problems"), [((503, 200), 0), ((404,), 1), ((302,), 1), ((500, 500, 500), 1)])
def test_a_failing_webhook_loses_nothing(project, monkeypatch, statuses, problems):
    monkeypatch.setattr(webhook, "PAUSES", (0, 0))
    project.write(CHAIN)
    with receiver(*statuses) as (url, posts):
        checkup = check(webhook=url)
    assert (len(posts), len(checkup.problems), checkup.exit_code) == (len(statuses), problems, 0)
    assert "secret" not in repr(checkup)
    assert read_health().job.score == 100


@pytest.mark.parametrize(
    "watch",
    [
        {"webhook": "path-secret"},
        {"webhook": "${NOT_SET_ANYWHERE}"},
        {"webhook": "http://127.0.0.1/", "headers": {"Key": "secret\r\nOther: 1"}},
        {"headers": {"Key": "secret"}},
        {"fail_on": ["worse"]},
        {"arm": "missing"},
    ],
)
def test_bad_input_is_refused_before_anything_runs(project, watch):
    project.write(CHAIN)
    with pytest.raises(InputError) as refusal:
        check(**watch)
    assert "secret" not in str(refusal.value)
    assert not (project.root / "results").exists()


def test_the_score_is_a_weighted_mean_and_other_scenarios_make_another_set(project):
    project.write(CHAIN)
    check()
    project.write({"scenarios/strict.yaml": BILLING.replace("timeout: 60", "weight: 3").replace("gte:5", "gte:9")})
    health = check().health
    assert (health.band, health.job.score) == (None, pytest.approx((100 + 3 * 275 / 3) / 4))
    assert check("scenarios/billing.yaml").health.band == "unchanged"


def test_a_cancelled_job_keeps_what_it_scored_and_is_never_compared(project):
    project.write(CHAIN | {f"scenarios/more-{n}.yaml": BILLING for n in range(3)})
    check()
    edit(project, "chains/steps.py", '"priority": 8', '"priority": time.sleep(0.2) or 1')
    observer = Observer(progress=lambda progress: progress.done and observer.stop.set())
    checkup = check(observer=observer)
    health = checkup.health
    assert health.line.startswith("Cancelled before completion: partial result kept (91.67/100 over 1 of 4 scenarios)")
    assert (checkup.exit_code, health.band, health.healthy) == (130, None, False)
    assert [pair.now.score for pair in health.breakdown] == [100, 100, 75]
    assert health.breakdown[2].now.seconds >= 0.2
    edit(project, "chains/steps.py", "time.sleep(0.2) or 1", "8")
    assert check().health.band == "unchanged"
    resume(checkup.folder)
    assert read_health(health.job.id).band == "declined"


def test_a_job_that_scored_nothing_by_its_time_cap_is_not_healthy(project):
    edit(project.write(CHAIN), "chains/steps.py", '"priority": 8', '"priority": time.sleep(30)')
    checkup = check(max_time=0.5)
    health = checkup.health
    assert (checkup.exit_code, health.healthy, health.job.score) == (3, False, None)
    assert summary(health).startswith("Cancelled before completion: nothing was scored.")
    assert "time cap of 0.5 s" in checkup.problems[0]


def test_a_set_runs_once_at_a_time(project):
    def started(_):
        with pytest.raises(Busy):
            check()
        states.append(read_health().job.state)

    states = []
    project.write(CHAIN)
    assert check(observer=Observer(started=started)).health.healthy
    assert states == ["running"]


def test_an_experiment_is_watched_in_one_arm(project):
    experiment = "{scenarios: billing, trials: 2, treatments: {curt: {agents: {advisor: {run: 'steps:greet'}}}}}"
    project.write(CHAIN | {"experiments/tone.yaml": experiment})
    control, curt = (check("experiments/tone.yaml", arm=arm).health for arm in (None, "curt"))
    assert (control.job.cells[0].scores, curt.job.cells[0].scores) == ((100, 100), (75, 75))
    assert (curt.job.name, curt.band) == ("tone (curt)", None)
