"""GitHub's Copilot CLI."""

import json
import shlex
from collections.abc import Mapping

from agent_eval.agents.coding.program import (
    BIN,
    MCP_FILE,
    PLACEHOLDER_KEY,
    Event,
    Launch,
    Platform,
    Program,
    Told,
    Traces,
)
from agent_eval.sandbox.protocol import TOOLS


class Copilot(Program):
    package = "@github/copilot"
    version = "1.0.102"
    # It unpacks most of itself on its first start, which is therefore the one at installation.
    environment = {"COPILOT_PKG_CACHE_HOME": f"{TOOLS}/copilot-cache", "COPILOT_AUTO_UPDATE": "false"}
    model = "gpt-5.4"
    wires = ("chat", "responses", "messages")
    efforts = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
    own_service = ("COPILOT_GITHUB_TOKEN",)
    subagent_file = ".copilot/agents/{}.agent.md"

    def executable(self, platform: Platform) -> str:
        return f"{self.package}-linux{'musl' * (platform.libc == 'musl')}-{platform.cpu}/copilot"

    def command(self, launch: Launch) -> str:
        flags = "--output-format json --allow-all --trust-folder --no-ask-user --disable-builtin-mcps"
        chosen = [f"--model={launch.model}", *([f"--reasoning-effort={launch.effort}"] if launch.effort else [])]
        return f"{BIN}/copilot {flags} --additional-mcp-config @{MCP_FILE} {shlex.join(chosen)}"

    def variables(self, launch: Launch) -> Mapping[str, str]:
        if not launch.gateway:
            return {}
        anthropic = launch.wire == "messages"
        return {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": launch.gateway if anthropic else f"{launch.gateway}/v1",
            "COPILOT_PROVIDER_API_KEY": PLACEHOLDER_KEY,
            "COPILOT_PROVIDER_TYPE": "anthropic" if anthropic else "openai",
            "COPILOT_PROVIDER_WIRE_API": "responses" if launch.wire == "responses" else "completions",
        }

    def settings(self, launch: Launch) -> Mapping[str, str]:
        servers = {name: server.entry() | {"tools": ["*"]} for name, server in launch.servers.items()}
        own = {"disabledSkills": ["customize-cloud-agent", "github-pr-media"]}
        return {MCP_FILE: json.dumps({"mcpServers": servers}), f"{launch.home}/.copilot/settings.json": json.dumps(own)}

    def traces(self, server: str) -> Traces:
        return Traces((f"{server}-",))

    def read(self, event: Event, so_far: Told) -> Told:
        if event.get("agentId"):
            return so_far
        if event["type"] == "session.error":
            return Told(so_far.message, event["data"]["message"])
        return Told(event["data"]["content"]) if event["type"] == "assistant.message" else so_far
