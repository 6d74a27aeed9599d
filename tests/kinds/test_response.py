import json
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, strategies

from agent_eval.agents.workers.patterns import Patterns, pattern_fault
from agent_eval.api.regrading import regrade
from agent_eval.core.errors import InputError
from tests.support.scripted_model import Say, ScriptedModel, verdict
from tests.support.suites import findings, records, run, statuses, suite

# The input is the reply, so that a case holds all that its verdict depends on.
ECHO = "import json\ndef reply(input): return json.loads(input)\n"

ADAPTER = """
from agenticassure.results import AgentResult, ScoreResult, TokenUsage, ToolCall
from agenticassure.scorers.base import register_scorer

class Short:
    name = "short"
    def score(self, scenario, result):
        passed = len(result.output) <= scenario.metadata["most"] and result.tool_calls[0].result == {"rain": True}
        assert result.raw_response == {"id": 7} and result.token_usage.total_tokens == 15
        return ScoreResult(scenario_id=scenario.id, scorer_name="short", score=0.25, passed=passed, explanation="why")

register_scorer(Short())

class Agent:
    def run(self, input, context=None):
        assert context is None
        print("thinking")
        call = ToolCall(name="forecast", arguments={"town": input}, result={"rain": True})
        usage = TokenUsage(prompt_tokens=10, completion_tokens=5)
        return AgentResult(output=f"Rain in {input}", tool_calls=[call], token_usage=usage, raw_response={"id": 7})
"""


@pytest.fixture(autouse=True)
def _echo(project):
    project.write({"echo.py": ECHO})


def says(output, *calls, **case):
    made = [{"name": name, "arguments": arguments} for name, arguments in calls]
    return {"input": json.dumps({"output": output, "tool_calls": made}), **case}


def regex(output, pattern):
    return says(output, scorers=["regex"], metadata={"regex_pattern": pattern})


PASSING = [
    says("Try the CRÈME brûlée", expected_output="crème"),
    says("ok", ("b", {}), ("a", {}), ("c", {}), expected_tools=["a", "b"]),
    says("ok", ("pay", {"n": 2.0, "extra": 1}), expected_tool_args={"pay": {"n": 2}}),
    says("ok", ("pay", {"n": 1}), ("pay", {"n": 2}), expected_tool_args={"pay": {"n": 2}}),
    says(" YES\n", scorers=["exact"], expected_output="yes", expected_tools=["unread"]),
    says(" ", scorers=["exact"], expected_output=""),
    regex("", ""),
    regex("a\nB", "(?i)b$"),
]
FAILING = [
    says(" \n", ("a", {}), expected_tools=["a"]),
    says("STRASSE", expected_output="straße"),
    says("ok", ("Pay", {}), expected_tools=["pay"]),
    says("ok", expected_tool_args={"pay": {}}),
    says("ok", ("pay", {"n": [True]}), expected_tool_args={"pay": {"n": [1]}}),
    says("ok", ("pay", {"n": "2"}), expected_tool_args={"pay": {"n": 2}}),
    says("ok", ("pay", {}), expected_tool_args={"pay": {"n": None}}),
    says("ok", ("pay", {"a": 1}), ("pay", {"b": 2}), expected_tool_args={"pay": {"a": 1, "b": 2}}),
    says("ok", ("pay", {"to": {"a": 1, "b": 2}}), expected_tool_args={"pay": {"to": {"a": 1}}}),
    says("yes", scorers=["exact"], expected_output="YES", metadata={"exact_normalize": False}),
    says("", scorers=["exact"]),
    says("ok", scorers=[]),
    says("ok", scorers=["passfail", "regex"]),
    regex("a\nb", "a.b"),
    regex("(", "("),
    regex("a" * 60 + "!", "(a+)+$"),
]


def test_the_built_in_scorers(monkeypatch):
    monkeypatch.setattr("agent_eval.agents.workers.patterns.SECONDS", 0.3)
    outcome = run(suite(*PASSING, *FAILING), "echo:reply")
    assert statuses(outcome) == ["passed"] * len(PASSING) + ["failed"] * len(FAILING)
    assert outcome.exit_code == 1
    assert "timed out" in list(records(outcome).values())[-1].grade.capabilities[0].message


@pytest.fixture(scope="module")
def patterns():
    with Patterns() as patterns:
        yield patterns


@pytest.mark.filterwarnings("ignore::FutureWarning")
@given(pattern=strategies.text("ab()|*+?.^$", max_size=7), text=strategies.text("ab\n", max_size=9))
def test_a_search_is_pythons_wherever_it_runs(patterns, pattern, text):
    if not pattern_fault(pattern):
        assert patterns.search(pattern, text) == (match[0] if (match := re.search(pattern, text)) else None)


def test_an_agenticassure_project_runs_unchanged(project, cli):
    pytest.importorskip("agenticassure")
    project.write({"my.py": ADAPTER, "agenticassure.yaml": "adapter: my.Agent"})
    case = {"expected_tool_args": {"forecast": {"town": "Oslo"}}, "scorers": ["passfail", "short"], "tags": ["sky"]}
    suite(
        {"input": "Oslo", "metadata": {"most": 20, "ticket": "<SKY-1>"}, **case},
        {"input": "Oslo", "metadata": {"most": 2}, **case},
        {"input": "untagged"},
    )
    assert "why" in cli("run", "--tag", "sky", "--suite", "suite", "--out", "out", code=1).stdout
    rows = sorted((row["scenario"], row["status"], row["score"], row["input_tokens"]) for row in project.table())
    assert rows == [("a", "passed", "0.625", "10"), ("b", "failed", "0.625", "10")]
    out = project.root / "out"
    assert "<SKY-1>" in (out / "report.json").read_text()
    assert "SKY-1" in (page := (out / "report.html").read_text())
    assert "<SKY-1>" not in page
    assert ElementTree.parse(out / "junit.xml").find(".//failure") is not None
    assert [path.read_text() for path in out.glob("evidence/*/output.txt")] == ["thinking\n"] * 2


def test_only_exceptions_are_retried_and_the_flag_wins(project):
    project.write({"bad.py": "def reply(input):\n    assert input == 'wrong'\n    return 'no'"})
    path = suite({"input": "raise"}, {"input": "wrong", "expected_output": "yes"}, config={"retries": 1})
    assert [record.number for record in records(run(path, "bad:reply")).values()] == [2, 1]
    assert [record.number for record in records(run(path, "bad:reply", retries=0)).values()] == [1, 1]


def test_a_timeout_is_the_scenarios_then_the_flags_then_the_suites(project):
    project.write({"hang.py": "import time\ndef reply(input): time.sleep(600)"})
    own = {"input": "", "timeout_seconds": 0.1, "scorers": ["regex"], "metadata": {"regex_pattern": ""}}
    path = suite(own, {"input": ""}, config={"default_timeout": 0.3})
    for flag, second in ((None, 0.3), (0.2, 0.2)):
        found = records(run(path, "hang:reply", timeout=flag)).values()
        assert [(r.reason, r.score) for r in found] == [(f"timed out after {s} s", 0) for s in (0.1, second)]


def test_default_scorers_apply_and_fail_fast_spares_the_rest():
    cases = [says(answer, expected_output="yes") for answer in ("yes", "yes", "yes", "yes!", *["yes"] * 9)]
    outcome = run(suite(*cases, config={"default_scorers": ["exact"], "fail_fast": True}), "echo:reply")
    assert statuses(outcome) == ["passed"] * 3 + ["failed"]


def test_own_scorers_are_regraded_with_todays_code(project):
    scorers = """
        import json
        def polite(scenario, result): return "please" in result.output
        def parses(scenario, result): return {"passed": bool(json.loads(result.output))}
        def forgets(scenario, result): pass
    """
    project.write({"marks.py": scorers})
    cases = [says("thanks", scorers=[name]) for name in ("polite", "marks:parses", "marks.forgets")]
    outcome = run(suite(*cases, scorers={"polite": "marks:polite"}), "echo:reply")
    assert statuses(outcome) == ["failed", "failed", "error"]
    project.write({"marks.py": scorers.replace("please", "thanks").replace(": pass", ": return True")})
    assert statuses(regrade(outcome.run)) == ["passed", "failed", "passed"]


def test_criteria_are_judged_and_no_verdict_is_an_error():
    def script(request):
        return Say("Hm.") if "mumble" in request.text else verdict(request, 0.8, steps=[2])

    strict = {"question": "Kind?", "threshold": 0.9}
    cases = [says("hi", criteria=["Kind?"]), says("hi", criteria=[strict]), says("mumble", criteria=["Kind?"])]
    with ScriptedModel(script) as model:
        outcome = run(suite(*cases, judge={"model": "judge", "base_url": model.url}), "echo:reply")
    assert statuses(outcome) == ["passed", "failed", "error"]
    assert records(outcome)["b"].grade.capabilities[1].message == "Scripted."


@pytest.mark.model
def test_similarity_uses_a_real_model():
    pytest.importorskip("onnxruntime")
    policy = {"scorers": ["similarity"], "expected_output": "You can return items within 30 days for a full refund."}
    close = "Purchases may be returned for a complete refund in the first thirty days."
    cases = [says(close, **policy), says("The ferry leaves at noon. " * 200, **policy)]
    cases += [says(text, **policy, metadata={"similarity_threshold": 1}) for text in (close, policy["expected_output"])]
    assert statuses(run(suite(*cases), "echo:reply")) == ["passed", "failed", "failed", "passed"]


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"scorers": ["regexp"]}, r"suite.yaml:\d+.*no scorer 'regexp'\n.*mean 'regex'"),
        ({"scorers": ["echo:absent"]}, "cannot load echo:absent"),
        ({"expected_ouput": "x"}, "mean 'expected_output'"),
        ({"expected_output": 42}, "should be text"),
        ({"criteria": ["Kind?"]}, "no judge"),
        ({"scorers": ["similarity"], "metadata": {"similarity_threshold": "high"}}, "no threshold"),
    ],
)
def test_bad_suites_are_refused_before_any_run(project, case, message):
    with pytest.raises(InputError, match=message):
        run(suite({"input": "", **case}), "echo:reply")
    assert not (project.root / "results").exists()


def test_check_finds_the_common_mistakes_and_passes_sound_cases():
    sound = {"input": "Hello", "expected_output": "welcome", "tags": ["t"]}
    mistakes = {
        "too-specific": {"scorers": ["exact"], "expected_output": "Good day to you, and what may I do for you now?"},
        "missing-expected-output": {"scorers": ["exact"], "expected_output": None},
        "tools-untested": {"input": "What is the weather in Bergen?"},
        "always-passes": {"expected_output": "The"},
        "no-tags": {"tags": []},
        "unrealistic-timeout": {"input": "Research heat pumps and compare five"},
        "bad-pattern": {"scorers": ["passfail", "regex"], "metadata": {"regex_pattern": "["}},
        "unread-expectation": {"metadata": {"regex_pattern": "a"}},
    }
    path = suite(sound, sound | {"name": "a"}, *(sound | {"name": rule} | case for rule, case in mistakes.items()))
    assert findings(path) == {("a (2)", "duplicate-name"), *((rule, rule) for rule in mistakes)}
