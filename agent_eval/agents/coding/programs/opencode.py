"""OpenCode."""

import json
import shlex
from collections.abc import Mapping

from agent_eval.agents.coding.documents import Subagent
from agent_eval.agents.coding.program import (
    BIN,
    PLACEHOLDER_KEY,
    SETTINGS,
    Event,
    Launch,
    Platform,
    Program,
    Told,
    Traces,
)

_OWN = f"{SETTINGS}/opencode.json"
# Under the name of a provider that it knows, a model has its own limits and options.
_PROVIDERS = {"chat": "openai-compatible", "responses": "openai", "messages": "anthropic"}


class OpenCode(Program):
    package = "opencode-ai"
    version = "1.19.5"
    needs_ripgrep = True
    environment = {
        "OPENCODE_CONFIG": _OWN,
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    }
    model = "gpt-5.4"
    wires = ("chat", "responses", "messages")
    efforts = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
    instruction_files = ("AGENTS.md", "CLAUDE.md")
    subagent_file = ".config/opencode/agents/{}.md"

    def executable(self, platform: Platform) -> str:
        # The baseline build also runs without AVX2, as under emulation.
        build = "x64-baseline" if platform.cpu == "x64" else platform.cpu
        return f"opencode-linux-{build}{'-musl' * (platform.libc == 'musl')}/bin/opencode"

    def command(self, launch: Launch) -> str:
        model = shlex.quote(f"{_PROVIDERS[launch.wire]}/{launch.model}")
        # Without a title, it spends a request on making one up.
        return f"{BIN}/opencode run --format json --auto --title task --model={model}"

    def settings(self, launch: Launch) -> Mapping[str, str]:
        effort = {"effort" if launch.wire == "messages" else "reasoningEffort": launch.effort} if launch.effort else {}
        provider = {
            "npm": f"@ai-sdk/{_PROVIDERS[launch.wire]}",
            "options": {"baseURL": f"{launch.gateway}/v1", "apiKey": PLACEHOLDER_KEY},
            "models": {launch.model: {"options": effort}},
        }
        servers = {
            name: {"type": "remote", "url": url, "oauth": False}
            if url
            else {"type": "local", "command": ["sh", script]}
            for name, (script, url) in launch.servers.items()
        }
        permission = {"skill": {"customize-opencode": "deny"}}
        own = {
            "provider": {_PROVIDERS[launch.wire]: provider},
            "mcp": servers,
            "permission": permission,
            "share": "disabled",
        }
        # Without these two, each start tries to download the library for writing plugins.
        lock = json.dumps({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}})
        folder = f"{launch.home}/.config/opencode"
        return {_OWN: json.dumps(own), f"{folder}/package-lock.json": lock, f"{folder}/node_modules/.keep": ""}

    def subagent(self, subagent: Subagent) -> str:
        return subagent.markdown(mode="subagent")

    def traces(self, server: str) -> Traces:
        return Traces((f"{server}_",))

    def read(self, event: Event, so_far: Told) -> Told:
        if event["type"] == "error":
            return Told(so_far.message, event["error"].get("data", {}).get("message") or event["error"]["name"])
        return Told(event["part"]["text"]) if event["type"] == "text" else so_far
