"""A model with a system prompt and tools, speaking the same protocol as any other agent."""

import functools
import json
import time
from collections.abc import Sequence

from pydantic import ValidationError

from agent_eval.agents.own.exchange import Exchange
from agent_eval.agents.own.protocol import ENTER_NODE, AgentFailed, Call, Json, Reply, Tokens
from agent_eval.agents.own.schema import OwnAgent
from agent_eval.core.endings import Ending
from agent_eval.core.errors import InputError
from agent_eval.core.transcript import ToolCall
from agent_eval.models.endpoint import Endpoint
from agent_eval.models.providers import Providers
from agent_eval.models.reply import Message, Tool
from agent_eval.spec.problems import explain

SETTINGS = ("temperature", "max_tokens", "effort")

_BUILT_IN = (
    Tool("end", "End the conversation."),
    Tool("transfer", "Hand the caller to a person.", {"type": "object", "properties": {"to": {"type": "string"}}}),
)


def endpoint_of(agent: OwnAgent) -> Endpoint:
    if unknown := agent.settings.keys() - set(SETTINGS):
        raise InputError(f"a model has no setting '{min(unknown)}'", f"Its settings are {', '.join(SETTINGS)}.")
    try:
        own = {key: getattr(agent, key) for key in ("model", "base_url", "api_key_env", "effort")}
        endpoint = Endpoint.model_validate(own | agent.settings)
    except ValidationError as failure:
        problem = explain(failure, Endpoint)
        raise InputError(f"{problem.keys[0]}: {problem.cause}", problem.remedy) from None
    if endpoint.local is not None and (agent.tools or agent.nodes):
        remedy = "Serve it with Ollama or vLLM and give base_url."
        raise InputError(f"{agent.model} cannot call tools or report nodes", remedy)
    return endpoint


def tools_of(agent: OwnAgent, *, conversation: bool) -> list[Tool]:
    tools = {tool.name: tool for tool in _BUILT_IN} if conversation else {}
    if conversation and agent.nodes:
        node = {"type": "object", "properties": {"node": {"type": "string", "enum": agent.nodes}}, "required": ["node"]}
        tools[ENTER_NODE] = Tool(ENTER_NODE, "Call this first whenever you move to another stage of the call.", node)
    return [*(tools | {tool.name: Tool(tool.name, tool.description, tool.parameters) for tool in agent.tools}).values()]


class ModelLine:
    def __init__(
        self, providers: Providers, endpoint: Endpoint, prompt: str | None, tools: Sequence[Tool], seed: int
    ) -> None:
        self._chat = functools.partial(providers.chat, endpoint, tools=tools, seed=seed)
        self._history: list[Message] = [{"role": "system", "content": prompt}] if prompt else []
        self._open: Sequence[ToolCall] = ()

    def __call__(self, request: Json, timeout: float, exchange: Exchange) -> Reply:
        for call, result in zip(self._open, request.get("results", ()), strict=True):
            answer = {"error": result["error"]} if result["error"] else result["response"]
            content = answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)
            self._history.append({"role": "tool", "tool_call_id": call.tool_call_id, "content": content})
        if not self._open:
            opening = "(The call has been answered. You speak first.)" if request.get("messages") == [] else ""
            self._history.append({"role": "user", "content": request["input"] or opening})
        start = time.monotonic()
        reply = self._chat(self._history, timeout=max(timeout, 0.001), first=not exchange.usages)
        exchange.seconds += time.monotonic() - start - reply.waited
        self._history.append(reply.message)
        self._open = reply.tool_calls
        said = Reply.model_construct(output=reply.text, tokens=Tokens(**dict(reply.usage)))
        if reply.ending is not Ending.FINISHED:
            raise AgentFailed(reply.ending, reply.reason, said)
        actions = tuple(Call(name=call.function_name, arguments=call.arguments) for call in reply.tool_calls)
        return said.model_copy(update={"actions": actions})
