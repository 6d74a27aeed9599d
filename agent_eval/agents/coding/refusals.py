"""What a program cannot do as the experiment asks. Unrefused, each would be reported as having no effect."""

from agent_eval.agents.coding.documents import Subagent
from agent_eval.agents.coding.driver import Setting, Task
from agent_eval.agents.coding.placing import refuse_keys, refuse_treatments
from agent_eval.agents.coding.program import Program
from agent_eval.core.errors import FatalError, choices
from agent_eval.core.secrets import REFERENCE
from agent_eval.models.endpoint import vendor_of


def is_relayed(setting: Setting, program: Program) -> bool:
    """Whether the agent's model is reached through the gateway, which is so in every arm or in none."""
    agent = setting.agent
    if not agent.command:
        return set(program.own_service).isdisjoint(agent.secrets)
    models = [agent.model, *(arm.model for arm in setting.arms.values())]
    return bool(agent.base_url or agent.api_key_env or agent.api or any(vendor_of(model or "") for model in models))


def refuse_misfits(setting: Setting, program: Program, *, relayed: bool) -> None:
    agent = setting.agent
    refuse_keys(setting, ("temperature", "max_tokens"))
    if not relayed:
        refuse_keys(setting, ("base_url", "api_key_env", "api", "max_turns", "max_cost"))
    abilities = {"mcp": program.traces("any"), "subagents": program.subagent_file}
    refuse_treatments(setting, [key for key, able in abilities.items() if not able], agent.model or program.model)
    if not (agent.command or program.model):
        agent.endpoint()
    if agent.api and agent.api not in program.wires:
        raise agent.error(f"{agent.name} cannot speak '{agent.api}'", choices(agent.api, program.wires, "APIs"), "api")
    if agent.effort and not agent.command and agent.effort not in program.efforts:
        remedy = choices(agent.effort, program.efforts, "efforts")
        raise agent.error(f"{agent.name} has no effort '{agent.effort}'", remedy, "effort")
    for arm in setting.arms.values():
        for index, file in enumerate(() if program.subagent_extras else arm.subagents):
            if extras := Subagent.read(setting.resources.store, file).extras:
                cause = f"{agent.name} cannot take a sub-agent's `{next(iter(extras))}`"
                raise arm.error(cause, "Keep only `name` and `description` in its front matter.", "subagents", index)


def refuse_unseen_spending(setting: Setting) -> None:
    """For an agent whose model is not reached through the gateway."""
    if setting.providers.limited:
        cause = f"--max-cost cannot be kept: what '{setting.agent.name}' spends does not pass the gateway"
        raise setting.agent.error(cause, "Give it a `model` that the gateway can reach, or run without --max-cost.")


def refuse_network(setting: Setting, task: Task, *, relayed: bool) -> None:
    """Before a trial starts: an agent that needs a network and has none, or could spend unseen through one."""
    agent, connected = setting.agent, task.open_network or task.allowed_hosts
    if not (agent.command or relayed or connected):
        cause = f"with a subscription, {agent.name} must reach its maker's service, and the scenario has no network"
        raise FatalError(cause, "Name the service's hosts in `allowed_hosts`, or use a provider's key.")
    credentials = agent.secrets or any(map(REFERENCE.search, agent.env.values()))
    if setting.providers.limited and agent.command and credentials and connected:
        cause = f"--max-cost cannot be kept: what '{agent.name}' spends with its own secrets and a network is not seen"
        raise FatalError(cause, "Run without --max-cost.")
