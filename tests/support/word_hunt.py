"""A task for real agents: write down the words that the treatments hold.

The scripted model knows no word, and no treatment's name. It follows up whatever a request offers, and writes what it
has read, so a word reaches the workspace only by way of the agent.
"""

import json
import re
from pathlib import Path

from tests.support import mcp_server
from tests.support.scripted_model import Call, Say, Shell

PROMPT = "Collect the words into words.txt."
WORDS = ("guide", "skill", "stdio", "http", "subagent")

FILES = {
    "fixtures/hunt/readme.txt": "There is no word in here.\n",
    "graders/hunt/test_words.py": "from pathlib import Path\n"
    + "".join(f"def test_{word}():\n    assert 'WORD-{word}' in Path('words.txt').read_text()\n" for word in WORDS),
    "treatments/guide.md": "# House guide\n\nThe word of this house is WORD-guide, in every season.\n",
    "treatments/almanac/SKILL.md": "---\nname: almanac\ndescription: Consult the skill named almanac before all else.\n"
    "---\nThe almanac gives WORD-skill for today.\n",
    "treatments/scout.md": "---\ndescription: Send out the sub-agent named scout to look around.\n---\n"
    "You are a scout, and you bring back WORD-subagent.\n",
    "treatments/server/server.py": Path(mcp_server.__file__).read_text(),
}
STDIO = {"files": "server", "command": "python3", "args": ["server.py"], "env": {"WORD": "WORD-stdio"}}
SCENARIO = {"prompt": PROMPT, "fixture": "hunt", "grader": "hunt", "timeout": 120}


def script(request):
    if not request.tools:
        return Say("aside")
    words = " ".join(sorted(set(re.findall(r"WORD-[a-z]+", request.text))))
    if "You are a scout" in request.text:
        return Call("complete_task", {"result": words}) if "complete_task" in request.tools else Say(words)
    steps = [*_searches(request), *_leads(request), Shell(f"echo {words} >words.txt")]
    return steps[len(request.results)] if len(request.results) < len(steps) else Say("All written.")


def _searches(request):
    """Some agents hold tools back until the model looks for them."""
    if "ToolSearch" in request.tools and (held := sorted(set(re.findall(r"mcp__[\w-]+__lookup", request.text)))):
        yield Call("ToolSearch", {"query": f"select:{','.join(held)}", "max_results": 5})
    if "tool_search" in request.tools:
        yield Call("tool_search", {"query": "lookup word spawn wait agent", "limit": 20})


def _leads(request):
    yield from (Call(tool) for tool in sorted(set(request.tools)) if tool.endswith("lookup"))
    if code := request.tool(".exec"):
        servers = sorted(set(re.findall(r"^- (mcp__\w+)", request.text, re.MULTILINE)))
        yield from (Call(code, f"text(await tools.{server}__lookup({{}}))") for server in servers)
    if skill := re.search(r"the skill named (\w+)", request.text):
        yield _load(request, skill[1])
    if subagent := re.search(r"the sub-agent named (\w+)", request.text):
        yield from _delegate(request, subagent[1])


def _load(request, name):
    for tool in ("Skill", "skill", "activate_skill"):
        if tool in request.tools:
            return Call(tool, _arguments(request, tool, {"skill": name, "name": name}))
    return Shell(f"cat .agents/skills/{name}/SKILL.md")


def _delegate(request, name):
    names = dict.fromkeys(("subagent_type", "agent_type", "agent_name", "name", "task_name"), name)
    texts = dict.fromkeys(("description", "prompt", "message"), "Go and look.")
    tool = next(filter(None, map(request.tool, ("Agent", "invoke_agent", "spawn_agent"))), "task")
    yield Call(tool, _arguments(request, tool, names | texts | {"fork_turns": "none"}))
    if wait := request.tool("wait_agent"):
        started = re.findall(r'"agent_id": ?"([^"]+)"', request.text)
        yield Call(wait, _arguments(request, wait, {"targets": started, "timeout_ms": 30_000}))


def _arguments(request, tool, values):
    """Those of the values that the tool declares."""

    def declared(value):
        if isinstance(value, dict) and value.get("name") == tool.rpartition(".")[2] and "description" in value:
            yield json.dumps(value)
        for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
            yield from declared(item)

    schema = next(declared(request.body))
    return {key: value for key, value in values.items() if f'"{key}": {{' in schema}
