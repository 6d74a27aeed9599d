"""Claude Code."""

import json
import shlex
from collections.abc import Mapping

from agent_eval.agents.coding.program import (
    BIN,
    MCP_FILE,
    PLACEHOLDER_KEY,
    SETTINGS,
    Event,
    Launch,
    Platform,
    Program,
    Told,
    Traces,
)

_OWN = f"{SETTINGS}/settings.json"


class ClaudeCode(Program):
    package = "@anthropic-ai/claude-code"
    version = "2.1.358"
    environment = {
        "IS_SANDBOX": "1",
        "DISABLE_AUTOUPDATER": "1",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_DISABLE_BUNDLED_SKILLS": "1",
        # A trial ends with the process, so work in the background would be lost.
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    }
    model = "sonnet"
    wires = ("messages",)
    efforts = ("low", "medium", "high", "xhigh", "max")
    token = "CLAUDE_CODE_OAUTH_TOKEN"
    instruction_files = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", "AGENTS.md")
    skills_folder = ".claude/skills"
    subagent_file = ".claude/agents/{}.md"
    subagent_extras = True

    def executable(self, platform: Platform) -> str:
        return f"{self.package}-linux-{platform.cpu}{'-musl' * (platform.libc == 'musl')}/claude"

    def command(self, launch: Launch) -> str:
        flags = "-p --output-format stream-json --verbose --dangerously-skip-permissions"
        chosen = [f"--model={launch.model}", *([f"--effort={launch.effort}"] if launch.effort else [])]
        return f"{BIN}/claude-code {flags} --settings {_OWN} --mcp-config {MCP_FILE} {shlex.join(chosen)}"

    def variables(self, launch: Launch) -> Mapping[str, str]:
        key = {} if launch.subscription else {"ANTHROPIC_API_KEY": PLACEHOLDER_KEY}
        return {"ANTHROPIC_BASE_URL": f"{launch.gateway}"} | key

    def settings(self, launch: Launch) -> Mapping[str, str]:
        servers = {name: server.entry() for name, server in launch.servers.items()}
        # The two that the variable leaves on.
        own = {"skillOverrides": {"doctor": "off", "plugin-authoring": "off"}}
        return {MCP_FILE: json.dumps({"mcpServers": servers}), _OWN: json.dumps(own)}

    def traces(self, server: str) -> Traces:
        return Traces((f"mcp__{server}__",), listing=f"mcp__{server}__")

    def read(self, event: Event, so_far: Told) -> Told:
        if event["type"] != "result":
            return so_far
        text = event.get("result") or ""
        return Told(error=text or event["subtype"]) if event.get("is_error") else Told(text)
