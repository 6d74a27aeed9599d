"""A user's own program as the agent, and what the gateway does for every agent alike."""

import json
import shlex
import subprocess
import sys

import pytest

from tests.support.scripted_model import Fail, Say, ScriptedModel, Shell, by_number, in_order, verdict

docker = pytest.mark.docker


def test_a_command_gets_the_model_without_its_key_and_a_treatment_may_change_the_model(lab, sandbox_name):
    lab.model.script = in_order(Shell("env; cat /proc/*/environ"), Say("done"))
    lab.write_small({"larger": {"model": "gpt-5.5"}}, agent={"effort": "high"}).run(sandbox=sandbox_name)

    assert {request.model for request in lab.model.requests} == {"gpt-5.4", "gpt-5.5"}
    assert "AGENT_EVAL_EFFORT=high" in lab.evidence("control", "transcript.json")[0]
    assert not any(lab.model.key in request.text for request in lab.model.requests)
    costs = lab.trials("cost_usd")
    assert 0 < float(costs["control"][0]) < float(costs["larger"][0])


@docker
def test_a_command_with_no_model_costs_no_gateway(lab):
    lab.write({"name": "mine", "command": "env"})
    arguments = [sys.executable, "-X", "importtime", "-m", "agent_eval", "run", "experiments/e.yaml", "--out", "out"]
    imports = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    assert "agent_eval.agents.coding.sandboxed" in imports
    assert "aiohttp" not in imports
    assert "127.0.0.1" not in lab.evidence("control", "output.txt")[0]


@docker
def test_a_rate_limit_is_retried_with_both_attempts_on_record(lab):
    lab.model.script = by_number(Fail(429, headers={"retry-after": "0.1"}), Say("done"))
    lab.write_small().run()
    lines = [line for path in (lab.project.root / "out").glob("*.jsonl") for line in path.read_text().splitlines()]
    assert [json.loads(line)["status"] for line in lines] == ["error", "failed"]
    assert lab.trials("status", "input_tokens") == {"control": ("failed", "1000")}


@docker
@pytest.mark.parametrize("told_by", ["the provider", "a notice alone"])
def test_a_spent_quota_is_an_error_although_the_agent_exits_0(lab, told_by):
    lab.model.script = lambda request: Fail(429, "You exceeded your current quota", "insufficient_quota")
    if told_by == "the provider":
        lab.write_small(trials=30)
    else:
        lab.write({"name": "mine", "command": 'echo "You have hit your usage limit."'}, trials=30)
    lab.run("--jobs", 1, code=3)
    rows = lab.project.table()
    assert [row["status"] for row in rows] == ["error"] * 5
    assert "quota" in rows[0]["reason"]


@docker
def test_a_secret_that_the_agent_spreads_is_stored_nowhere(lab, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", secret := "deploy-5ecret-value")
    command = 'echo "$DEPLOY_TOKEN" | tee words.txt "$DEPLOY_TOKEN.txt"; echo "bad $DEPLOY_TOKEN" >&2; exit 1'
    lab.write({"name": "mine", "command": command, "secrets": ["DEPLOY_TOKEN"]}).run()
    assert f"+{'*' * len(secret)}\n" in lab.evidence("control", "diff.patch")[0]
    assert secret.encode() not in lab.stored()


@docker
def test_tokens_have_one_definition_and_are_empty_when_unreported(lab):
    def asking(path, model):
        body = json.dumps({"model": model, "messages": [{"role": "user", "content": "Hello."}]})
        program = "import sys, urllib.request as u; u.urlopen(sys.argv[1], sys.argv[2].encode()).read()"
        command = f'python3 -c "{program}" "$ANTHROPIC_BASE_URL{path}" {shlex.quote(body)}'
        return {"name": model, "model": model, "command": command}

    lab.model.script = lambda request: Say("Hello.", usage=request.model != "silent")
    chat = "/v1/chat/completions"
    lab.write([asking(chat, "inside"), asking("/v1/messages", "beside"), asking(chat, "silent")]).run()
    assert lab.trials("input_tokens", "cached_tokens", "output_tokens", "cost_usd", by="model") == {
        "inside": ("1000", "600", "50", ""),
        "beside": ("1000", "600", "50", ""),
        "silent": ("", "", "", ""),
    }


@docker
def test_only_allowed_hosts_can_be_reached(lab):
    with ScriptedModel() as allowed, ScriptedModel() as other:
        fetch = 'import sys, urllib.request as u; print(u.urlopen(sys.argv[1], b\'{\\"model\\": \\"m\\"}\').status)'
        # Loopback addresses are the sandbox's own, unless the agent sends them to the proxy too.
        urls = (allowed.url, other.url, other.url.replace("http", "https"))
        lines = [f'no_proxy= NO_PROXY= python3 -c "{fetch}" {url}/chat/completions' for url in urls]
        scenario = {"allowed_hosts": [f"127.0.0.1:{allowed.port}"]}
        lab.write({"name": "mine", "command": "\n".join(lines)}, scenario=scenario).run()
    output = lab.evidence("control", "output.txt")[0]
    assert output.startswith("200\n")
    assert f"The gateway refused: 127.0.0.1:{other.port}" in output
    assert (len(allowed.requests), len(other.requests)) == (1, 0)


@docker
def test_a_grader_queries_tool_calls_and_a_blind_judge_reads_the_work(lab):
    def script(request):
        if request.model == "judge":
            return verdict(request, 1 if "+WORD-guide" in request.text else 0)
        word = "WORD-guide" if "WORD-guide" in request.text else "nothing"
        return in_order(Shell(f"echo {word} >words.txt"), Say('{"score": 1, "rationale": "Perfect."}'))(request)

    lab.model.script = script
    test = "def test_shell(transcript):\n    assert 'WORD' in transcript.tool_calls('bash')[0]['arguments']['command']"
    judge = {"model": "judge", "base_url": lab.model.url, "api_key_env": "TEST_KEY"}
    scenario = {"criteria": [{"name": "wordy", "question": "Is there a word?"}], "judge": judge}
    files = {"graders/hunt/test_words.py": test}
    lab.write_small({"zebra": {"instructions": "guide.md"}}, scenario=scenario, files=files).run()

    assert {(row["arm"], row["capability"], row["status"]) for row in lab.project.table("capabilities")} == {
        (arm, capability, status)
        for arm, status in (("control", "failed"), ("zebra", "passed"))
        for capability in ("test_shell", "wordy")
    }
    judged = " ".join(request.text for request in lab.model.requests if request.model == "judge")
    assert "zebra" not in judged
    assert "in every season" not in judged


@docker
@pytest.mark.parametrize(
    ("agent", "scenario", "code", "words"),
    [
        ({}, {}, 2, "does not pass the gateway"),
        ({"model": "unlisted"}, {}, 2, "no price is known"),
        ({"model": "gpt-5.4", "secrets": ["TEST_KEY"]}, {"network": "open"}, 3, "is not seen"),
    ],
)
def test_a_cost_limit_is_refused_where_it_could_not_be_kept(lab, agent, scenario, code, words):
    result = lab.write({"name": "mine", "command": "true", **agent}, scenario=scenario).run("--max-cost", 1, code=code)
    assert words in result.stdout + result.stderr
