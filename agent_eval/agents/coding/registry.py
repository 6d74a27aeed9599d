"""From an agent's name to its driver."""

from agent_eval.agents.coding.basic import BasicDriver
from agent_eval.agents.coding.command import CommandDriver
from agent_eval.agents.coding.driver import Driver, Setting
from agent_eval.core.errors import choices


def driver_for(setting: Setting) -> Driver:
    agent = setting.agent
    if agent.command:
        return CommandDriver(setting)
    if agent.name == "basic":
        return BasicDriver(setting)
    remedy = f"{choices(agent.name, ['basic'], 'agents')} Or give it a `command`."
    raise agent.error(f"unknown agent '{agent.name}'", remedy, "name")
