"""What is settled before any sandbox starts."""

import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_eval.agents.coding.documents import Subagent, split
from agent_eval.agents.coding.exits import told_by
from agent_eval.agents.coding.passages import passages, standing_in
from agent_eval.agents.coding.placing import merged
from agent_eval.agents.coding.program import Told
from agent_eval.agents.coding.programs.claude_code import ClaudeCode
from agent_eval.agents.coding.programs.codex import Codex
from agent_eval.agents.coding.programs.copilot import Copilot
from agent_eval.agents.coding.programs.gemini import Gemini
from agent_eval.agents.coding.programs.opencode import OpenCode
from agent_eval.api.planning import plan_experiment
from agent_eval.api.running import load_experiment
from agent_eval.core.errors import InputError
from tests.support.word_hunt import STDIO

MINE = {"name": "mine", "command": "true"}
CODEX = {"name": "codex"}
FILES = {
    "treatments/bare.md": "A prompt and no more.",
    "treatments/narrow.md": "---\ndescription: Reads only.\ntools: Read\n---\nRead.",
}


@pytest.mark.parametrize(
    ("agent", "treatment", "words"),
    [
        (MINE, {"mcp": {"near": STDIO}}, "cannot take `mcp`"),
        (MINE, {"subagents": "scout.md"}, "cannot take `subagents`"),
        ({"name": "basic", "model": "m"}, {"mcp": {"near": STDIO}}, "cannot take `mcp`"),
        (CODEX, {"subagents": "narrow.md"}, "cannot take a sub-agent's `tools`"),
        (CODEX, {"subagents": "bare.md"}, "needs a description"),
        (CODEX, {"subagents": ["scout.md", "scout.md"]}, "the same name"),
        (CODEX, {"model": Codex.model}, "the agent's own model"),
        (CODEX, {"mcp": {"a b": STDIO}}, "cannot name an MCP server"),
        (CODEX, {"mcp": {"near": {}}}, "neither `command` nor `url`"),
        (CODEX, {"mcp": {"near": STDIO | {"url": "http://127.0.0.1"}}}, "makes no use of `command`"),
        (CODEX | {"effort": "hihg"}, None, "Did you mean 'high'"),
        (CODEX | {"api": "messages"}, None, "cannot speak 'messages'"),
        (CODEX | {"version": "file:../elsewhere"}, None, "version"),
        (MINE | {"max_turns": 3}, None, "makes no use of `max_turns`"),
        ({"name": "copilot", "secrets": ["COPILOT_GITHUB_TOKEN"]}, None, "makes no use of `base_url`"),
        ({"name": "claude"}, None, "Did you mean 'claude-code'"),
    ],
)
def test_what_an_agent_cannot_take_is_refused_at_planning(lab, agent, treatment, words):
    lab.write(agent, treatment and {"arm": treatment}, files=FILES)
    with pytest.raises(InputError, match=words) as refusal:
        plan_experiment(load_experiment("experiments/e.yaml"))
    assert refusal.value.place.file == "experiments/e.yaml"


def test_settings_in_the_home_are_added_to_those_of_the_image():
    earlier = '\ufeff{"theme": "dark", "skills": {"disabled": ["mine", "both"]}}'
    ours = {"/home/a/.gemini/settings.json": '{"skills": {"disabled": ["both", "ours"]}}'}
    (result,) = merged(ours, "/home/a", lambda path: earlier).values()
    assert json.loads(result) == {"theme": "dark", "skills": {"disabled": ["mine", "both", "ours"]}}


def test_a_placebo_for_a_subagent_is_a_subagent_of_the_same_name_and_length(lab):
    saved = (
        b"\xef\xbb\xbf---\r\nname: caller\r\ndescription: Use when: caf\xc3\xa9s close.\r\n---\r\nCall them all.\r\n"
    )
    lab.write(CODEX, {"arm": {"subagents": "odd.md"}}, files={"treatments/odd.md": saved}, placebo=True)
    experiment = load_experiment("experiments/e.yaml")
    store = experiment.resources.store
    real, placebo = (Subagent.read(store, experiment.arms[arm].subagents[0]) for arm in ("arm", "placebo"))
    assert real == ("caller", "Use when: cafés close.", "Call them all.\n", {})
    assert (placebo.name, len(placebo.body)) == (real.name, len(real.body))
    assert "Call" not in placebo.body


# YAML takes U+0085 for a line break, and folds it.
@given(st.text(st.characters(codec="utf-8", exclude_characters="\x85"), min_size=1), st.text(min_size=1))
def test_a_subagent_survives_each_agents_format(description, body):
    subagent = Subagent("scout", description, body, {})
    assert split(ClaudeCode().subagent(subagent)) == ({"name": "scout", "description": description}, body)
    written = tomllib.loads(Codex().subagent(subagent))
    assert (written["description"], written["developer_instructions"]) == (description, body)


@given(st.lists(st.text("abc .!#-<>@$`é", max_size=60), max_size=8))
def test_passages_are_found_in_their_text_behind_line_numbers(lines):
    found = passages("\n".join(lines))
    numbered = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines))
    assert standing_in([numbered], found) == set(found)


@pytest.mark.parametrize(
    ("program", "event"),
    [
        (ClaudeCode, '{"type": "result", "subtype": "success", "is_error": true, "result": "Oh no"}'),
        (Codex, '{"type": "turn.failed", "error": {"message": "Oh no"}}'),
        (Copilot, '{"type": "session.error", "data": {"message": "Oh no"}}'),
        (Gemini, '{"type": "result", "status": "error", "error": {"message": "Oh no"}}'),
        (OpenCode, '{"type": "error", "error": {"name": "APIError", "data": {"message": "Oh no"}}}'),
    ],
)
def test_an_error_is_read_among_lines_that_are_no_events(program, event):
    assert told_by(f'noise\n{{"type": 7}}\n{event}\n{{}}\n{{"cut', program().read) == Told(error="Oh no")
