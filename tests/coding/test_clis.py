"""The five real CLIs, in Docker, against the scripted model."""

import json
import re

import pytest

from tests.support import mcp_server, word_hunt
from tests.support.engine import ODD_HOME, image_with_odd_user
from tests.support.scripted_model import Fail, Say, Shell, in_order

pytestmark = pytest.mark.docker

TOKEN = "mcp-token-that-stays-outside"
BUILT_IN_SKILLS = "plugin-authoring|skill-creator|github-pr-media|customize-opencode|antigravity-support"
# The fewest with which a perfect split is significant.
TRIALS = 4

_OWN = {"command": "env", "args": ["WORD=WORD-ownserver", "python3", "server.py"]}
_OPENCODE = {
    "$schema": "https://opencode.ai/config.json",
    "mcp": {"own": {"type": "local", "command": ["env", *_OWN["args"]]}},
}
OWN_FILES = {
    "claude-code": ("AGENTS.md", ".mcp.json", json.dumps({"mcpServers": {"own": _OWN}})),
    "codex": ("AGENTS.md", ".codex/config.toml", f'[mcp_servers.own]\ncommand="env"\nargs={json.dumps(_OWN["args"])}'),
    "copilot": ("CLAUDE.md", ".mcp.json", json.dumps({"mcpServers": {"own": _OWN}})),
    "gemini": ("GEMINI.md", ".gemini/settings.json", json.dumps({"mcpServers": {"own": _OWN}})),
    "opencode": ("CLAUDE.md", "opencode.json", json.dumps(_OPENCODE)),
}
"""An instruction file and an MCP server of the fixture's own, in the places where they are most easily shadowed."""


@pytest.fixture
def everything():
    with mcp_server.over_http("WORD-http", TOKEN) as url:
        far = {"url": url, "headers": {"Authorization": f"Bearer {TOKEN}"}}
        servers = {"near": word_hunt.STDIO, "far-off": far}
        yield {"instructions": "guide.md", "skills": "almanac", "subagents": "scout.md", "mcp": servers}


def assert_helped(lab):
    rows = lab.project.table()
    outcomes = {(row["arm"], row["score"], row["treatment_delivered"], row["treatment_used"]) for row in rows}
    assert outcomes == {("control", "0.0", "", ""), ("all", "1.0", "True", "True")}, [row["reason"] for row in rows]
    assert lab.verdicts() == {"all": "helps"}


@pytest.mark.parametrize("name", OWN_FILES)
def test_every_kind_of_treatment_reaches_the_model_with_an_odd_home_and_workdir(lab, everything, name):
    instructions, settings, server = OWN_FILES[name]
    own = {instructions: "Our own word is WORD-ownguide.\n", settings: server}
    own["server.py"] = word_hunt.FILES["treatments/server/server.py"]
    files = {f"fixtures/hunt/{path}": text for path, text in own.items()}
    scenario = {"image": image_with_odd_user(), "workdir": "/srv/our site"}
    lab.write({"name": name}, {"all": everything}, scenario=scenario, files=files, trials=TRIALS).run("--jobs", 2)

    assert_helped(lab)
    for diff in lab.evidence("*", "diff.patch"):
        assert re.findall(r"^\+\+\+ (.*)", diff, re.MULTILINE) == ["b/words.txt"]
        assert "WORD-ownguide WORD-ownserver" in diff
    transcripts = list(map(json.loads, lab.evidence("all", "transcript.json")))
    assert {transcript["steps"][-1]["message"] for transcript in transcripts} == {"All written."}
    assert all(any("subagent" in step.get("extra", {}) for step in one["steps"]) for one in transcripts)
    assert sum(int(row["input_tokens"]) for row in lab.project.table()) == 1000 * len(lab.model.requests)
    assert not any(re.search(BUILT_IN_SKILLS, request.text) for request in lab.model.requests)
    manifest = json.loads((lab.project.root / "out/run.json").read_text())
    assert manifest["environment"][f"version of {name}"] == transcripts[0]["agent"]["version"]
    assert any(ODD_HOME in line and "scout" in line for line in manifest["parity"]["all"])
    for secret in (TOKEN, lab.model.key):
        assert secret.encode() not in lab.stored()
        assert not any(secret in request.text for request in lab.model.requests)


OTHER_SETTINGS = {
    "claude-code": ({"model": "opus"}, "claude-opus", '"effort": "low"'),
    "codex": ({"model": "gpt-6.3-astra"}, "gpt-6.3-astra", '"effort": "low"'),
    "copilot": ({"model": "gpt-5.4", "api": "responses"}, "gpt-5.4", '"effort": "low"'),
    "gemini": ({"model": "pro"}, "gemini-", '"thinkingLevel": "LOW"'),
    "opencode": ({"model": "claude-sonnet-4-6", "api": "messages"}, "claude-sonnet-4-6", '"effort": "low"'),
}


@pytest.mark.parametrize("name", OTHER_SETTINGS)
def test_a_slow_server_is_delivered_and_a_dead_one_is_not_whatever_the_prompt_model_and_effort(lab, name, monkeypatch):
    settings, model, effort = OTHER_SETTINGS[name]
    prompt = "/help --version is what @readme.txt lacks. Collect the words."
    monkeypatch.setenv("SECRET_WORD", "WORD-stdio-in-confidence")
    slow = word_hunt.STDIO | {"command": "sleep 2; python3", "env": {"WORD": "${SECRET_WORD}"}}
    # The scripted model is no MCP server.
    dead = {"command": "false"} if name != "claude-code" else {"url": f"{lab.model.url}/models"}
    treatments = {"slow": {"mcp": {"near": slow}}, "dead": {"mcp": {"near": dead}}}
    scenario = {"image": image_with_odd_user(), "prompt": prompt, "allowed_hosts": f"127.0.0.1:{lab.model.port}"}
    lab.write({"name": name, "effort": "low", **settings}, treatments, scenario=scenario).run()

    assert lab.uptake() == {"control": ("", ""), "slow": ("True", "True"), "dead": ("False", "False")}
    assert lab.verdicts()["dead"] == "not delivered"
    passed = [(row["arm"], row["capability"]) for row in lab.project.table("capabilities") if row["status"] == "passed"]
    assert passed == [("slow", "test_stdio")]
    assert "gateway refused" not in "".join(lab.evidence("*", "output.txt")), "it calls home, or installs something"
    assert b"in-confidence" not in lab.stored()
    for request in lab.model.requests:
        assert prompt in request.text
        assert request.model.startswith(model)
        assert effort in json.dumps(request.body)


def test_a_daemon_that_cannot_see_our_files(lab, everything, private_daemon, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", private_daemon.address)
    lab.write({"name": "claude-code"}, {"all": everything}, trials=TRIALS).run("--jobs", 2)
    assert_helped(lab)


@pytest.mark.parametrize(("network", "offered"), [("none", False), ("open", True)])
def test_codex_has_hosted_web_search_only_on_an_open_network(lab, network, offered):
    # Whatever else it might try to reach stays on this machine.
    agent = {"name": "codex", "env": {"HTTPS_PROXY": f"http://127.0.0.1:{lab.model.port}"}}
    lab.write(agent, scenario={"image": image_with_odd_user(), "network": network}, trials=2).run("--jobs", 2)
    assert {"web_search" in request.tools for request in lab.model.requests} == {offered}


def test_a_subscription_token_is_sent_by_the_agent_and_never_stored(lab, monkeypatch):
    token = lab.model.key = "sk-ant-oat01-subscription"
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", token)
    lab.model.script = in_order(Shell("env | tee words.txt"), Say(f"The token is {token}."))
    agent = {"name": "claude-code", "secrets": ["CLAUDE_CODE_OAUTH_TOKEN"], "api_key_env": None}
    lab.write(agent, scenario={"image": image_with_odd_user()}).run("--max-cost", 1)

    assert lab.trials("input_tokens") == {"control": ("2000",)}
    assert f"The token is {'*' * len(token)}." in lab.evidence("control", "transcript.json")[0]
    assert token.encode() not in lab.stored()


def test_copilot_is_not_started_on_a_subscription_that_it_could_not_reach(lab, monkeypatch):
    monkeypatch.setenv("COPILOT_GITHUB_TOKEN", "not-a-real-token")
    agent = {"name": "copilot", "secrets": ["COPILOT_GITHUB_TOKEN"], "base_url": None, "api_key_env": None}
    result = lab.write(agent, scenario={"image": image_with_odd_user()}).run(code=3)
    assert "allowed_hosts" in result.stdout + result.stderr


def test_a_cli_that_cannot_start_is_an_error_and_not_a_failure(lab):
    files = {"fixtures/hunt/.codex/config.toml": "not toml at all"}
    lab.write({"name": "codex"}, scenario={"image": image_with_odd_user()}, files=files).run(code=3)
    status, reason = lab.trials("status", "reason")["control"]
    assert status == "error"
    assert "no answer from its model" in reason


def test_a_cli_that_would_retry_for_minutes_is_stopped_by_a_revoked_key(lab):
    lab.model.script = lambda request: Fail(401, "revoked")
    result = lab.write({"name": "claude-code"}, scenario={"image": image_with_odd_user()}, trials=9).run(
        "--jobs", 1, code=3
    )
    assert "TEST_KEY" in result.stdout + result.stderr
    assert len(lab.model.requests) == 1


def test_a_bad_key_does_not_wait_for_an_installation(lab, monkeypatch, tmp_path):
    monkeypatch.setenv("AGENT_EVAL_CACHE", str(tmp_path / "cold"))
    monkeypatch.setenv("TEST_KEY", "sk-wrong-123456")
    errors = lab.write({"name": "codex"}).run(code=3).stderr
    assert "TEST_KEY" in errors
    assert "sk-wrong" not in errors
    assert not list(tmp_path.glob("cold/agents/*.tar"))
