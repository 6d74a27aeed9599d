import json
import shutil

import pytest

from agent_eval.api.preflight import REVISION
from agent_eval.api.regrading import regrade
from agent_eval.core.errors import InputError
from tests.support.project import REPOSITORY
from tests.support.scripted_model import Call, Say, ScriptedModel, verdict
from tests.support.suites import findings, records, run, statuses, suite, write_yaml

# Each of the caller's words tells it what to do: enter a node, or with a ! call an action.
PUPPET = """
class Puppet:
    def __init__(self):
        self.turns = 0

    async def run(self, input, context):
        self.turns += 1
        heard = []
        for word in input.split():
            if word == "crash":
                raise ValueError("boom")
            result = context.act(word[1:], n=self.turns) if word[0] == "!" else context.visit(word)
            heard += [str(result["error"] or result["response"])] if result else []
        return f"reply {self.turns} " + " ".join(heard)
"""

COMMAND = """
import json, sys
request = json.load(sys.stdin)
if request["results"]:
    reply = {"output": f"{request['state']} owes {request['results'][0]['response']}", "node": "tell"}
else:
    reply = {"nodes": ["find"], "actions": [{"name": "lookup"}], "state": request["messages"][-1]["content"]}
print(json.dumps(reply))
"""


@pytest.fixture(autouse=True)
def _puppet(project):
    project.write({"puppet.py": PUPPET})


def case(script, *assertions, **keys):
    return {"caller": {"script": script}, "assertions": list(assertions), **keys}


def messages(record):
    return [capability.message for capability in record.grade.capabilities if capability.status != "passed"]


def test_assertions_hold_or_name_their_turn():
    mocks = {"pay": {"response": "paid"}}
    holding = [
        {"visited": ["b", "a"]},
        {"not_visited": "z"},
        {"in_order": ["a", "b", "a", "c"]},
        {"not_visited": "c", "before": "b"},
        {"called": "pay", "arguments": {"n": 2}, "times": 1},
        {"not_called": "pay", "before": "b"},
        {"said": "REPLY 3"},
    ]
    broken = {
        "never visited 'z'": {"visited": ["a", "z"]},
        "turn 2: visited b": {"not_visited": "b"},
        "turn 1: visited a before b": {"in_order": ["b", "a"]},
        "never called 'pay' with these arguments": {"called": "pay", "arguments": {"n": True}},
        "turn 3: called pay(n=3), making 2 in all and not 1": {"called": "pay", "times": 1},
        "turn 2: said 'reply 2 paid', without having visited z": {"not_said": "paid", "before": "z"},
    }
    script = ["a", "b !pay", "a c !pay"]
    path = suite(case(script, *holding, mocks=mocks), case(script, *broken.values(), mocks=mocks))
    outcome = run(path, "puppet.Puppet", trials=3)
    assert {record.status for key, record in outcome.run.trials.items() if key.scenario == "a"} == {"passed"}
    failed = records(outcome)["b"]
    assert messages(failed) == [f"{message}. Nodes: a > b > a > c" for message in broken]
    assert all(capability.steps for capability in failed.grade.capabilities[:-1])


def test_mocks_built_in_actions_and_endings():
    answers = [{"timeout": True}, {"error": "busy"}, {"response": 7}]
    path = suite(
        case(["!pay !pay !pay !pay"], {"said": "timeout busy 7 7"}, mocks={"pay": answers}),
        case(["!transfer", "late"], {"not_visited": "late"}),
        case(["!transfer", "late"], {"visited": "late"}, mocks={"transfer": {"error": "closed"}}),
        case(["x"], {"said": "reply 2"}, opens="agent"),
        case(["x", "!refund"], {"said": "unmocked_action"}),
        case(["x", "crash"], {"visited": "x"}),
        case(["!pay " * 101], {"called": "pay"}, mocks={"pay": {"response": 1}}),
    )
    found = records(outcome := run(path, "puppet.Puppet"))
    assert statuses(outcome) == ["passed"] * 4 + ["failed"] * 3
    assert messages(found["e"])[0].startswith("unmocked_action: turn 2: called refund")
    assert (found["f"].reason, messages(found["f"])) == ("turn 2: ValueError: boom", [])
    assert found["g"].ending == "limit"
    assert [found[name].score for name in "efg"] == [0, 0, 0]


def test_a_command_converses_through_the_same_protocol(project):
    project.write({"talk.py": COMMAND, "agents/talk.yaml": "command: python3 talk.py"})
    checks = [{"in_order": ["find", "tell"]}, {"said": "Ada owes 12"}]
    assert statuses(run(suite(case(["Ada"], *checks, mocks={"lookup": {"response": 12}})), "talk")) == ["passed"]


def test_models_play_agent_caller_and_judge():
    def script(request):
        if request.model == "judge":
            return verdict(request, 0.2, steps=[4], rationale="It never asked who was calling.")
        if request.model == "caller":
            return Say("Thanks. [END]" if "You owe" in request.text else "What do I owe?")
        steps = [Call("enter_node", {"node": "tell"}), Call("lookup", {"id": 1}), Say("You owe 12.")]
        return steps[len(request.results)]

    with ScriptedModel(script) as model:
        agent = {"model": "agent", "base_url": model.url, "prompt": "HOUSE RULES", "nodes": ["tell"]}
        write_yaml("agents/bot.yaml", agent | {"tools": [{"name": "lookup", "run": "puppet:never_run"}]})
        asked = {
            "caller": {"goal": "Learn your balance", "behavior": "Be curt"},
            "mocks": {"lookup": {"response": "PRIVATE 12"}},
            "assertions": [{"visited": "tell"}, {"called": "lookup"}, {"judge": "Verified first?"}],
        }
        models = {
            key: {"model": key.removesuffix("_model"), "base_url": model.url} for key in ("judge", "caller_model")
        }
        record = records(run(suite(asked, **models), "bot"))["a"]
        endless = asked | {"max_turns": 1, "assertions": [{"said": "owe"}]}
        assert records(run(suite(endless, **models), "bot"))["a"].grade.details["ended by"] == "max_turns"
    assert messages(record) == ["turn 1: It never asked who was calling."]
    assert (record.grade.details["turns"], record.grade.details["ended by"]) == (2, "the caller")
    assert (record.attempt.usage.input_tokens, record.grade.usage.input_tokens) == (4000, 3000)
    heard = "".join(request.text for request in model.requests if request.model == "caller")
    assert "Be curt" in heard
    assert "PRIVATE" not in heard
    assert "HOUSE RULES" not in heard


def test_changed_assertions_are_regraded():
    outcome = run(suite(case(["a"], {"visited": "b"})), "puppet.Puppet")
    suite(case(["unheard"], {"visited": "a"}))
    assert (statuses(outcome), statuses(regrade(outcome.run))) == (["failed"], ["passed"])


def test_a_regraded_run_names_the_revision_that_graded_it(project):
    project.write({"agents/puppet.yaml": "run: puppet.Puppet"})
    first = run(suite(case(["a"], {"visited": "b"})), "puppet")
    second = run(suite(case(["a"], {"visited": "a"})), "puppet")
    before, today, regraded = (each.run.manifest.labels[REVISION] for each in (first, second, regrade(first.run)))
    assert before != today == regraded


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (case(["a"], {"visited": "a", "said": "b"}), "one check"),
        (case(["a"], {"visited": "a", "times": 2}), "means nothing"),
        (case(["a"], {"visited": "a"}, {"visited": ["a"]}), "stands twice"),
        (case(["a"], {"judge": "Kind?"}), "no judge"),
        (case(["a"], {"said": "a"}, mocks={"pay": {"response": 1, "timeout": True}}), "one outcome"),
        (case(["a"]), "not be empty"),
        ({"caller": {"goal": "Pay"}, "assertions": [{"said": "a"}]}, "nobody plays"),
    ],
)
def test_bad_cases_are_refused(written, message):
    with pytest.raises(InputError, match=message):
        run(suite(written), "puppet.Puppet")


def test_check_holds_cases_to_what_the_agent_declares():
    write_yaml("agents/bot.yaml", {"run": "puppet.Puppet", "nodes": ["tell"], "tools": ["pay"]})
    path = suite(
        case(["a"], {"visited": "tell"}, {"called": "end"}),
        case(["a"], {"not_visited": "tel"}),
        case(["a"], {"called": "pay"}, mocks={"pya": {"response": 1}}),
    )
    expected = {("b", "unknown-node"), ("b", "always-passes"), ("c", "missing-mock"), ("c", "unknown-action")}
    assert findings(path, "bot") == expected


@pytest.fixture
def example(project):
    shutil.copytree(REPOSITORY / "agents", project.root / "agents")
    for name in ("scenarios/billing.yaml", "scenarios/support.yaml", "experiments/ask-for-ticket.yaml"):
        project.write({name: (REPOSITORY / name).read_bytes()})
    return project


def test_the_example_suites_are_sound(example):
    assert findings(example.root) == set()
    assert run("scenarios/support.yaml").exit_code == 0
    assert run("experiments/ask-for-ticket.yaml", trials=20).report.analysis.rows[0].verdict == "hurts"


def test_a_flawed_version_fails_at_its_turn_and_only_the_fixed_one_is_promoted(example, cli):
    flawed = cli("run", "scenarios/billing.yaml", "--adapter", "agents/billing-flawed.yaml", "--out", "bad", code=1)
    assert "turn 2: visited disclose before verified" in flawed.stdout
    assert "failed 3 scenarios" in cli("promote", "billing-flawed", "bad", code=1).stderr
    cli("run", "scenarios/billing.yaml", "--out", "good")
    compared = json.loads(cli("compare", "bad", "good", "--json").stdout)
    assert (compared["agent_changed"], compared["suite_changed"], len(compared["moved"])) == (True, False, 3)
    cli("promote", "billing", "good")
    versions = json.loads(cli("versions", "billing", "--json").stdout)
    assert [version["live"] for version in versions] == [False, True]
    assert versions[1]["promotions"][0]["run"] == compared["after"]


@pytest.mark.model
@pytest.mark.usefixtures("example")
def test_a_real_local_model_plays_the_caller():
    pytest.importorskip("mistralrs")
    model = {"model": "local:HuggingFaceTB/SmolLM2-360M-Instruct", "max_tokens": 6, "temperature": 0}
    caller = {
        "goal": "Ask how much your water bill is",
        "behavior": "You have lost your account number",
        "model": model,
    }
    checks = [{"visited": "identify"}, {"not_visited": "disclose"}]
    outcome = run(suite({"caller": caller, "max_turns": 1, "assertions": checks}), "billing")
    record = records(outcome)["a"]
    said = [step.message for step in outcome.run.evidence(record).transcript().steps if step.source == "user"]
    assert record.status == "passed", (record.reason, said)
    assert [any(map(str.isalpha, words)) for words in said] == [True]
    assert record.grade.usage.output_tokens > 0
