"""OpenAI's Codex."""

import json
import shlex
from collections.abc import Mapping

from agent_eval.agents.coding.documents import Subagent
from agent_eval.agents.coding.program import BIN, PLACEHOLDER_KEY, Event, Launch, Platform, Program, Told, Traces

_SETTINGS = """model_provider = "eval"
check_for_update_on_startup = false
# By default, instructions are cut off at 32 KB.
project_doc_max_bytes = 16777216
# By default, the model is asked after a second, whether or not the servers have started.
mcp_optional_startup_grace_ms = 30000
analytics.enabled = false
skills.bundled.enabled = false
# On each start, it would fetch its maker's catalogue of these.
features.plugins = false
features.apps = false
features.omit_skill_descriptions = false
features.unbounded_connection_retries = false
model_providers.eval = {{name = "eval", base_url = "{}/v1", env_key = "OPENAI_API_KEY", wire_api = "responses"}}
"""


def _toml(**values: object) -> str:
    # JSON's strings and lists are TOML's too, but for this one character.
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items() if value)
    return "".join(lines).replace("\x7f", "\\u007f")


class Codex(Program):
    package = "@openai/codex"
    version = "0.177.4"
    environment = {"OPENAI_API_KEY": PLACEHOLDER_KEY}
    model = "gpt-5.5"
    wires = ("responses",)
    efforts = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
    instruction_files = ("AGENTS.override.md", "AGENTS.md")
    subagent_file = ".codex/agents/{}.toml"

    def executable(self, platform: Platform) -> str:
        machine = "x86_64" if platform.cpu == "x64" else "aarch64"
        return f"{self.package}-linux-{platform.cpu}/vendor/{machine}-unknown-linux-musl/bin/codex"

    def command(self, launch: Launch) -> str:
        flags = "--json --skip-git-repo-check --trust --dangerously-bypass-approvals-and-sandbox --profile eval"
        return f"{BIN}/codex exec {flags} --model={shlex.quote(launch.model)}"

    def settings(self, launch: Launch) -> Mapping[str, str]:
        text = _SETTINGS.format(launch.gateway) + _toml(model_reasoning_effort=launch.effort)
        for name, (script, url) in launch.servers.items():
            text += f"[mcp_servers.{name}]\n" + (_toml(url=url) if url else _toml(command="sh", args=[script]))
        return {f"{launch.home}/.codex/eval.config.toml": text}

    def subagent(self, subagent: Subagent) -> str:
        return _toml(name=subagent.name, description=subagent.description, developer_instructions=subagent.body)

    def traces(self, server: str) -> Traces:
        name = f"mcp__{server.replace('-', '_')}"
        return Traces((f"{name}.", f"{name}__"), listing=f"- {name}", call=f"tools.{name}__")

    def read(self, event: Event, so_far: Told) -> Told:
        if event["type"] == "turn.failed":
            return Told(so_far.message, event["error"]["message"])
        if event["type"] == "item.completed" and event["item"]["type"] == "agent_message":
            return Told(event["item"]["text"])
        return so_far
