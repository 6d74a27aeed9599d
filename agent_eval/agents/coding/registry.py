"""From an agent's name to its driver."""

from importlib.metadata import EntryPoint, entry_points

from agent_eval.agents.coding.basic import BasicDriver
from agent_eval.agents.coding.driver import Driver, Setting
from agent_eval.agents.coding.program import Program
from agent_eval.agents.coding.programs.command import Command
from agent_eval.agents.coding.sandboxed import SandboxedDriver
from agent_eval.core.errors import choices

GROUP = "agent_eval.agents"

_OURS = {
    "claude-code": "claude_code:ClaudeCode",
    "codex": "codex:Codex",
    "copilot": "copilot:Copilot",
    "gemini": "gemini:Gemini",
    "opencode": "opencode:OpenCode",
}


def driver_for(setting: Setting) -> Driver:
    agent = setting.agent
    if agent.command:
        return SandboxedDriver(setting, Command(agent.command))
    if agent.name == "basic":
        return BasicDriver(setting)
    known = {point.name: point for point in entry_points(group=GROUP)}
    known |= {name: EntryPoint(name, f"{__package__}.programs.{path}", GROUP) for name, path in _OURS.items()}
    if not (point := known.get(agent.name)):
        remedy = f"{choices(agent.name, ['basic', *known], 'agents')} Or give it a `command`."
        raise agent.error(f"unknown agent '{agent.name}'", remedy, "name")
    try:
        program = point.load()()
        if not isinstance(program, Program):
            raise TypeError("it is not a subclass of Program")
    except Exception as error:
        remedy = "Repair or remove the package that adds it."
        raise agent.error(f"{point.value} could not be loaded: {error}", remedy, "name") from error
    return SandboxedDriver(setting, program)
