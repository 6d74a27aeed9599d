import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from agent_eval.api.options import Options
from agent_eval.core.errors import InputError
from tests.support.scripted_model import Call, Say, ScriptedModel
from tests.support.suites import answers, experiment, records, run, statuses, suite, write_yaml

pytestmark = pytest.mark.usefixtures("project")

SHAPES = """
import ctypes, dataclasses, sys, types

@dataclasses.dataclass
class Result:
    output: str

class Agent:
    async def run(self, input, context=None):
        return eval(input)
"""

TOLD = """
import os
calls = 0
def reply(input, context=None):
    global calls
    calls += 1
    return f"{context['prompt']} {context['model']} {context['settings']} {os.environ.get('MOOD')} {calls}"
"""


def test_tool_calls_are_read_as_model_libraries_give_them(project):
    project.write({"shapes.py": SHAPES})
    calls = [{"function": {"name": "f", "arguments": '{"n": 1}'}}, {"name": "f", "args": {"n": 1}}]
    calls += [{"name": "f", "input": {"n": 1}}, {"name": "f", "args": {"n": 2}}]
    replies = [repr({"output": "hi", "tool_calls": [call]}) for call in calls]
    cases = [{"input": reply, "expected_tool_args": {"f": {"n": 1}}} for reply in replies]
    assert statuses(run(suite(*cases), "shapes.Agent")) == ["passed"] * 3 + ["failed"]


def test_any_shape_of_reply_and_any_failure(project):
    project.write({"shapes.py": SHAPES})
    good = ["'hi \\udc80'", "Result('hi')", "{'output': 'hi', 'tool_calls': [{'name': 'a', 'arguments': '{}'}]}"]
    good += ["{'output': 'hi', 'tool_calls': [{'name': 'a', 'result': [loop := [], loop.append(loop)]}]}"]
    bad = ["None", "{'text': 'hi'}", "Result(3)", "sys.exit(0)", "ctypes.string_at(0)"]
    outcome = run(suite(*({"input": code, "expected_output": "hi"} for code in good + bad)), "shapes.Agent")
    assert statuses(outcome) == ["passed"] * 4 + ["failed"] * 5
    assert [record.ending for record in records(outcome).values()][4:] == ["raised"] * 4 + ["crashed"]


@pytest.mark.parametrize(
    ("adapter", "message"),
    [
        ("absent.Agent", "No module named 'absent'"),
        ("mine.Absent", "no attribute 'Absent'"),
        ("mine.Needy", "cannot load mine.Needy.*required"),
        ("mine.Idle", "no method run"),
        ("mine:pair", "missing a required argument: 'history'"),
        ("mine.py:pair", "Name its module: mine:pair"),
        ("nobody", "there is no agent 'nobody'"),
    ],
)
def test_an_unusable_adapter_is_bad_input(project, adapter, message):
    code = "class Idle: pass\nclass Needy:\n    def __init__(self, key): pass"
    project.write({"mine.py": f"{code}\ndef pair(text, history): pass"})
    with pytest.raises(InputError, match=message):
        run(suite({"input": ""}), adapter)


def test_a_coding_agent_is_refused_with_the_right_option():
    with pytest.raises(InputError, match="--adapter"):
        run(suite({"input": ""}), agents=("codex:small",))


def test_each_arm_has_its_own_treatment_and_state(project):
    project.write({"told.py": TOLD, "treatments/calm.md": "CALM"})
    suite({"input": ""})
    treatments = {
        "prompt": {"prompt": "calm.md"},
        "model": {"model": "big"},
        "settings": {"settings": {"b": 3}},
        "env": {"env": {"MOOD": "sunny"}},
    }
    path = experiment(agents=[{"run": "told:reply", "settings": {"a": 1, "b": 2}}], treatments=treatments, trials=1)
    outcome = run(path)
    assert {arm: answers(outcome, arm)[0] for arm in ("control", *treatments)} == {
        "control": "None None {'a': 1, 'b': 2} None 1",
        "prompt": "CALM None {'a': 1, 'b': 2} None 1",
        "model": "None big {'a': 1, 'b': 2} None 1",
        "settings": "None None {'a': 1, 'b': 3} None 1",
        "env": "None None {'a': 1, 'b': 2} sunny 1",
    }


def test_a_treatment_that_the_agent_would_never_see_is_refused(project):
    project.write({"deaf.py": "def reply(input, context=None): return 'hi'", "treatments/other/x.py": ""})
    suite({"input": ""})
    for treatment, message in (({"prompt": "Be kind."}, "never reads its context"), ({"code": "other"}, "no deaf.py")):
        with pytest.raises(InputError, match=message):
            run(experiment(agents=["deaf:reply"], treatments={"new": treatment}))


def test_a_treatment_runs_the_code_of_a_git_ref(project):
    agent = "from app.words import WORD\ndef reply(input): return WORD + open('.env').read()"
    project.write({"app/__init__.py": "", "app/agent.py": agent, "app/words.py": "WORD = 'old'"})
    git = "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm one && git tag v1"
    subprocess.run(git, shell=True, check=True)
    project.write({"app/words.py": "WORD = 'new'", ".env": "!"})
    suite({"input": ""})
    outcome = run(experiment(agents=["app.agent:reply"], treatments={"v1": {"code": {"git": "..", "ref": "v1"}}}))
    assert (answers(outcome), answers(outcome, "v1")) == (["new!"] * 2, ["old!"] * 2)
    assert outcome.run.manifest.arms[1].pins[0].commit


def test_code_that_can_be_loaded_only_once_still_runs(project):
    code = "import fcntl, time\nheld = open('log', 'a')\nfcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)\n"
    project.write({"single.py": code + "def reply(input): time.sleep(0.1); held.write('x'); return 'hi'"})
    assert statuses(run(suite(*[{"input": ""}] * 6), "single:reply")) == ["passed"] * 6
    assert (project.root / "log").read_text() == "x" * 6


def test_a_command_speaks_json(project, monkeypatch):
    monkeypatch.setattr("agent_eval.runner.loop.RETRY_SECONDS", 0)
    script = "import json, os, sys\nos.execlp('sh', 'sh', '-c', json.load(sys.stdin)['input'])"
    project.write({"agent.py": script, "agents/bot.yaml": "command: python3 agent.py"})
    lines = ["""echo starting; echo '{"output": "hi"}'""", "echo hi", "echo oops >&2; exit 3", "kill -9 $$", "exit 75"]
    found = records(
        run(suite(*({"input": line} for line in lines), {"input": "sleep 600", "timeout_seconds": 0.3}), "bot")
    )
    endings = ["finished", "raised", "raised", "crashed", "transient", "timeout"]
    assert [record.ending for record in found.values()] == endings
    assert found["c"].reason == "the command exited with code 3: oops"


class Endpoint(BaseHTTPRequestHandler):
    """Answers with each status in the input in turn, and repeats the credential that it was given."""

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
        self.server.seen.append((asked, self.headers["authorization"]))
        self.send_response(int(asked.split()[sum(seen == asked for seen, _ in self.server.seen) - 1]))
        self.send_header("Retry-After", "0")
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(json.dumps({"output": self.headers["authorization"]}).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_an_endpoint_is_waited_for_and_its_credential_is_never_stored(project, endpoint, monkeypatch):
    monkeypatch.setattr("agent_eval.runner.loop.RETRY_SECONDS", 0)
    address = f"127.0.0.1:{endpoint.server_port}/chat"
    write_yaml("agents/web.yaml", {"url": f"http://{address}", "headers": {"Authorization": "Bearer hush-hush"}})
    outcome = run(suite(*({"input": codes} for codes in ("200", "429 429 200", "500", "503 200"))), "web")
    assert statuses(outcome) == ["passed", "passed", "failed", "passed"]
    assert {credential for _, credential in endpoint.seen} == {"Bearer hush-hush"}
    stored = [file for name in ("results", "versions") for file in (project.root / name).rglob("*") if file.is_file()]
    assert not any(b"hush-hush" in file.read_bytes() for file in stored)

    write_yaml("agents/web.yaml", {"url": f"http://ada:s3cret@{address}"})
    assert run(suite({"input": "307"}), "web").exit_code == 3
    assert endpoint.seen[-1] == ("307", "Basic YWRhOnMzY3JldA==")


def test_a_model_has_a_prompt_and_tools(project):
    def script(request):
        steps = [Call("add", {"a": 2, "b": 3}), Call("motto")]
        if len(request.results) < 2:
            return steps[len(request.results)]
        return Say(" ".join(request.results) + " in full" * ("Spell it out" in request.text))

    project.write({"tools.py": "async def add(a, b): return a + b"})
    suite({"input": "Sum?", "expected_output": "5 onward in full", "expected_tool_args": {"add": {"a": 2}}})
    tools = [{"name": "add", "run": "tools:add"}, {"name": "motto", "result": "onward"}]
    with ScriptedModel(script) as model:
        agent = {"name": "bot", "model": "m", "base_url": model.url, "tools": tools, "settings": {"temperature": 0.5}}
        path = experiment(agents=[agent], treatments={"full": {"prompt": "Spell it out.", "placebo": True}}, trials=1)
        outcome = run(path, options=Options(jobs=1))
    assert [statuses(outcome, arm) for arm in ("control", "placebo", "full")] == [["failed"], ["failed"], ["passed"]]
    attempt = records(outcome, "full")["a"].attempt
    assert (attempt.delivered, attempt.usage.output_tokens, model.requests[0].body["temperature"]) == (True, 150, 0.5)
