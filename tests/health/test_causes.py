"""Each fault is put into a real chain after a healthy job, and the next job must name it."""

import subprocess

import pytest

from agent_eval.api.health import read_note, save_note
from agent_eval.health.wording import summary
from tests.support.scripted_model import Fail, Say, ScriptedModel
from tests.support.watched import CHAIN, check, edit

STEPS, DESK, BILLING = "chains/steps.py", "chains/desk.yaml", "scenarios/billing.yaml"
ADVISE = 'return {"status": "advised", "priority": 8}'
PROCESS = 'return {"status": "processed", "item_count": 2}'


def causes(health):
    return {cause.symptom: cause for cause in health.causes}


@pytest.mark.parametrize(
    ("change", "score", "named", "words"),
    [
        pytest.param(
            (
                BILLING,
                "greeted",
                "a",
                "negative",
                "b",
                "processed",
                "c",
                "gte:1",
                "gte:9",
                "advised",
                "d",
                "gte:5",
                "gte:9",
            ),
            50,
            ["scenario-edited", "several-by-the-same-amount"],
            'processor.item_count went from "~gte:1" to "~gte:9"',
            id="all agents drop 50 points",
        ),
        pytest.param(
            (STEPS, PROCESS, "raise KeyError('order')"),
            100 / 3,
            ["crashed", "upstream-error"],
            "processor failed: KeyError",
            id="100 to 0 by a crash",
        ),
        pytest.param((STEPS, ADVISE, "return 'advised'"), 200 / 3, ["not-a-mapping"], "advisor", id="100 to 0 by text"),
        pytest.param(
            (STEPS, ADVISE, "return {'result': {'status': 'advised', 'priority': 8}}"),
            200 / 3,
            ["schema-changed"],
            "definition unchanged: status is missing, priority is missing",
            id="100 to 0 by other keys",
        ),
        pytest.param(
            (STEPS, '"priority": 8', '"priority": "eight"'), 250 / 3, ["schema-changed"], "not number", id="a type"
        ),
        pytest.param(
            (DESK, "item_count > 0", "item_count > 5"), 200 / 3, ["routing"], "item_count > 5", id="a tighter condition"
        ),
        pytest.param(
            (DESK, '[{agent: advisor, condition: "item_count > 0"}]', "[]"),
            200 / 3,
            ["not-called"],
            "advisor did not fire",
            id="a route removed",
        ),
        pytest.param(
            (STEPS, ADVISE, "return {'status': 'unsure', 'priority': 3}"),
            250 / 3,
            ["one-agent"],
            "priority: expected ~gte:5, got 3",
            id="one agent",
        ),
        pytest.param(
            (STEPS, '"negative"', '"positive"', ADVISE, "return {'status': 'unsure', 'priority': 3}"),
            75,
            ["several-by-different-amounts"],
            "greeter fell 25",
            id="several agents",
        ),
    ],
)
def test_the_cause_is_named(project, change, score, named, words):
    project.write(CHAIN)
    first = check().health
    assert (first.line, first.causes) == ("First health check for this scenario set: 100/100", ())
    edit(project, *change)
    health = check().health
    assert (health.band, health.job.score) == ("REGRESSED", pytest.approx(score))
    assert list(causes(health)) == named
    assert words in health.causes[0].summary
    assert ("scenarios were edited" in health.line) == (change[0] == BILLING)


def test_a_score_of_30_is_put_down_to_the_timeout(project):
    edit(project.write(CHAIN), BILLING, "timeout: 60", "timeout: 1.5")
    check()
    edit(project, STEPS, ADVISE, f"time.sleep(30); {ADVISE}")
    health = check().health
    assert health.job.score == 30
    assert [(cause.symptom, cause.agents) for cause in health.causes] == [("timeout", ("advisor",))]


def test_a_chain_that_stops_between_its_agents_is_explained(project):
    project.write(CHAIN)
    edit(project, DESK, "priority: number}", "priority: number}\n    can_call: [greeter]")
    assert "crashed" in causes(check().health)


def with_model(project, model):
    llm = f"type: llm\n    model: scripted\n    base_url: {model.url}\n    prompt: Greet them."
    edit(project.write(CHAIN), DESK, "run: steps:greet", llm)


def test_a_small_drop_is_put_down_to_the_models_wording(project):
    replies = iter(['{"status": "greeted", "mood": "negative"}', '{"status": "greeted", "mood": "annoyed"}'])
    with ScriptedModel(lambda _: Say(next(replies))) as model:
        with_model(project, model)
        check()
        checkup = check()
    health = checkup.health
    assert health.band == "declined"
    assert list(causes(health)) == ["one-agent", "small-value-drops"]
    assert "on the same input and set-up" in health.causes[0].summary
    assert 'last healthy: {"status": "greeted", "mood": "negative"}\n    this job: {"st' in summary(health)
    assert 'greeter.mood went from "negative" to "annoyed"' in checkup.note.read_text()


def test_every_scenario_regressing_at_once_points_at_the_provider(project):
    reply = ['{"status": "greeted", "mood": "negative"}']
    with ScriptedModel(lambda _: Say(reply[0])) as model:
        with_model(project, model)
        project.write({"scenarios/refund.yaml": CHAIN[BILLING].replace("charged twice", "promised a refund")})
        check()
        reply[0] = '{"status": "hello", "mood": "fine"}'
        health = check().health
    assert health.causes[0].symptom == "everything-at-once"
    assert causes(health)["same-expectation"].scenarios == ("billing", "refund")
    assert not health.escalate, "one agent is behind both"


def test_unrelated_scenarios_that_regress_together_are_escalated(project):
    scenario = "{entry_point: ask, input: {message: Where is order 77?}, expected_outcomes: {%s}}"
    project.write(CHAIN | {BILLING: scenario % "greeter: {mood: negative}"})
    project.write({"scenarios/refund.yaml": scenario % "advisor: {priority: 8}"})
    check()
    edit(project, STEPS, '"negative"', '"calm"', '"priority": 8', '"priority": 1')
    assert check().health.escalate == ("2 unrelated scenarios regressed at once: billing, refund.",)


def test_the_field_that_flips_is_found(project):
    flip = "seen = pathlib.Path(%r); seen.write_text(seen.read_text() + 'x'); "
    count = project.write(CHAIN | {"count": ""}).root / "count"
    edit(project, STEPS, ADVISE, flip % str(count) + ADVISE.replace("8", "8 * (len(seen.read_text()) % 2)"))
    found = [causes(check().health).get("oscillation") for _ in range(4)]
    assert found[:3] == [None] * 3
    assert found[3].summary == "The score keeps swinging between 91.67 and 100; what flips is advisor.priority"


def test_a_lasting_regression_is_escalated_until_its_cause_is_written_down(project):
    project.write(CHAIN)
    healthy = check().health.job
    edit(project, DESK, "item_count > 0", "item_count > 5")
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "chains"], ["commit", "-m", "Call the advisor less"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    first, second, third = (check().health for _ in range(3))
    assert (first.escalate, second.escalate, len(third.escalate)) == ((), (), 1)
    assert (third.band, third.healthy, third.reference) == ("unchanged", False, healthy)
    assert "Act now: advisor used to take part" in summary(third)
    draft = read_note(first.job.id)
    assert "Test: Call the advisor less" in draft
    save_note(first.job.id, draft.replace("Root cause:\n  -", "Root cause:\n  - The condition was tightened."))
    fourth = check().health
    assert (fourth.escalate, fourth.known_causes) == ((), {first.job.id: "The condition was tightened."})


def test_a_provider_that_refuses_the_key_is_neither_a_regression_nor_health(project):
    answer = [Say('{"status": "greeted", "mood": "negative"}')]
    with ScriptedModel(lambda _: answer[0]) as model:
        with_model(project, model)
        check()
        answer[0] = Fail(401)
        checkup = check(fail_on=["regressed"])
    health = checkup.health
    assert (health.line, health.causes, health.healthy) == ("Health unknown: nothing was scored.", (), False)
    assert (checkup.exit_code, checkup.note) == (3, None)
