"""Google's Gemini CLI."""

import json
import shlex
from collections.abc import Mapping

from agent_eval.agents.coding.program import BIN, PLACEHOLDER_KEY, Event, Launch, Platform, Program, Told, Traces

# Gemini 2 takes a number of tokens, and later models a level.
_BUDGETS = {"minimal": 512, "low": 1024, "medium": 8192, "high": 24576}


class Gemini(Program):
    package = "@google/gemini-cli"
    version = "0.72.0"
    needs_node = 20
    environment = {
        "GEMINI_API_KEY": PLACEHOLDER_KEY,
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GEMINI_CLI_NO_RELAUNCH": "true",
    }
    model = "gemini-2.5-pro"
    wires = ("gemini",)
    efforts = tuple(_BUDGETS)
    instruction_files = ("GEMINI.md",)
    subagent_file = ".gemini/agents/{}.md"

    def executable(self, platform: Platform) -> str:
        return f"{self.package}/bundle/gemini.js"

    def command(self, launch: Launch) -> str:
        return f"{BIN}/gemini -o stream-json --approval-mode yolo --model={shlex.quote(launch.model)}"

    def variables(self, launch: Launch) -> Mapping[str, str]:
        return {"GOOGLE_GEMINI_BASE_URL": f"{launch.gateway}"}

    def settings(self, launch: Launch) -> Mapping[str, str]:
        own: dict[str, object] = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "skills": {"disabled": ["skill-creator", "antigravity-support"]},
            # Or a prompt's @word is replaced by the path of any file with that word in its name.
            "context": {"fileFiltering": {"enableRecursiveFileSearch": False}},
            "mcpServers": {name: server.entry() for name, server in launch.servers.items()},
        }
        if effort := launch.effort:
            older = launch.model.startswith("gemini-2")
            thinking = {"thinkingBudget": _BUDGETS[effort]} if older else {"thinkingLevel": effort.upper()}
            config = {"generateContentConfig": {"thinkingConfig": thinking}}
            own["modelConfigs"] = {"customOverrides": [{"match": {"overrideScope": "core"}, "modelConfig": config}]}
        return {f"{launch.home}/.gemini/settings.json": json.dumps(own)}

    def traces(self, server: str) -> Traces:
        return Traces((f"mcp_{server}_",))

    def read(self, event: Event, so_far: Told) -> Told:
        if event["type"] == "result" and event["status"] == "error":
            return Told(so_far.message, event["error"]["message"])
        if event["type"] == "message" and event["role"] == "assistant":
            return Told(so_far.message + event["content"])
        return Told() if event["type"] == "tool_use" else so_far
