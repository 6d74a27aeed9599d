"""The agent under test in one arm. It has workers of its own, so that arms share no state."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from agent_eval.agents.own import model_agent
from agent_eval.agents.own.code import PinnedCode
from agent_eval.agents.own.exchange import Exchange, Line
from agent_eval.agents.own.protocol import AgentFailed, Call, Json, Reply, read_reply
from agent_eval.agents.own.schema import OwnAgent, OwnTreatment
from agent_eval.agents.workers.pool import MOST_JOBS, Pool
from agent_eval.agents.workers.worker import IMPORT_SECONDS, Setup, Worker
from agent_eval.core.endings import Ending
from agent_eval.core.errors import FatalError, InputError, TransientError
from agent_eval.models.providers import Providers
from agent_eval.spec.experiment import AnyExperiment

HOSTED = "agent_eval.agents.own.hosted"
RATE_LIMIT_WAITS = (1, 2, 4, 8, 15, 30)

# A server may answer one request at a time, and then the queue would count against the timeout.
_JOBS_ON_AN_ENDPOINT = 4


class Subject:
    def __init__(self, experiment: AnyExperiment, agent: OwnAgent, arm: str, providers: Providers, talks: bool) -> None:
        treatment: OwnTreatment = experiment.arms[arm]
        self.agent = treated = treatment.applied_to(agent)
        resources = experiment.resources
        self._treatment, self._providers, self._talks = treatment, providers, talks
        self._closed = threading.Event()
        expand = resources.secrets.expand
        settings = _expanded(treated.settings, expand)
        self._told: Json = {
            "prompt": treated.prompt,
            "model": treated.model,
            "effort": treated.effort,
            "settings": settings,
        }
        # AgenticAssure gives an adapter no context, and some would put ours in their prompt.
        self._bare = experiment.suite and not (any(self._told.values()) or treated.tools or talks)
        self._address = [expand(treated.url or ""), _expanded(treated.headers, expand)]
        self.endpoint = model_agent.endpoint_of(treated) if treated.is_model else None
        python = [treated.run] if treated.run else []
        tools = [] if talks else [tool.run for tool in treated.tools if tool.run]

        def code(load: list[str], build: list[str]) -> PinnedCode:
            assert treated.code
            setup = Setup([f"{HOSTED}:begin", *load], env=_expanded(treated.env, expand), build=build)
            return PinnedCode(resources.store, treated.code, setup, agent.code)

        self._code = code(python, [] if talks else python)
        self._tools = code([], tools) if tools else None

    @property
    def pool(self) -> Pool:
        return self._code.pool()

    @property
    def most_jobs(self) -> int:
        return _JOBS_ON_AN_ENDPOINT if self.agent.url or self.endpoint else MOST_JOBS

    def ready(self) -> None:
        """Refuse Python that cannot run, or that never reads what its treatment changes."""
        if self._tools:
            self._tools.pool().ready()
        if not self.endpoint:
            self.pool.ready()
        if not self.agent.run:
            return
        begun = self.pool.call(f"{HOSTED}:begin", self.agent.run, self._talks, timeout=IMPORT_SECONDS)
        if begun.ending is not Ending.FINISHED:
            remedy = (
                "Name a function of (input) or (input, context), or a class built without arguments whose `run` is one."
            )
            raise InputError(f"cannot use {self.agent.run}: {begun.reason}", remedy)
        for key in self._treatment.changes():
            if key in self._told and not begun.value:
                cause = f"{self.agent.run} never reads its context, so this `{key}` would change nothing"
                raise self._treatment.error(cause, f"Make it take `context`, and use context['{key}'].", key)

    @contextmanager
    def line(self, trial: int, seed: int, *, raw: bool = False) -> Iterator[Line]:
        """`raw` keeps a Python agent's `raw_response`, which only users' own scorers read."""
        if self.endpoint:
            tools = model_agent.tools_of(self.agent, conversation=self._talks)
            yield model_agent.ModelLine(self._providers, self.endpoint, self.agent.prompt, tools, seed)
            return
        with self.pool.lease() as worker:
            if self._talks and self.agent.run:
                begun = worker.call(f"{HOSTED}:begin", self.agent.run, True, timeout=IMPORT_SECONDS)
                if begun.ending is not Ending.FINISHED:
                    raise AgentFailed(begun.ending, begun.reason)
            yield functools.partial(self._send, worker, trial, raw)

    def use_tool(self, call: Call, timeout: float) -> Json:
        tool = next((tool for tool in self.agent.tools if tool.name == call.name), None)
        if not (tool and tool.run and self._tools):
            return {"response": tool.result} if tool else {"error": f"there is no tool '{call.name}'"}
        result = self._tools.pool().call(f"{HOSTED}:tool", tool.run, call.arguments, timeout=timeout)
        if result.ending in (Ending.TIMEOUT, Ending.CRASHED):
            raise AgentFailed(result.ending, f"the tool {call.name}: {result.reason}")
        return {"response": result.value, "error": result.reason or None}

    def close(self) -> None:
        self._closed.set()
        for code in filter(None, (self._code, self._tools)):
            code.close()

    def _send(self, worker: Worker, trial: int, raw: bool, request: Json, timeout: float, to: Exchange) -> Reply:
        name, *arguments = self._call(request | self._told, trial, raw)
        for pause in (*RATE_LIMIT_WAITS, None):
            result = worker.call(name, *arguments, timeout=timeout, answer=lambda early: to.heed(read_reply(early)))
            if pause is None or "wait" not in (result.value or ()):
                break
            asked = result.value["wait"]
            if self._closed.wait(min(int(asked), 120) if asked.isdecimal() else pause):
                break
        to.seconds += result.seconds
        to.printed.append(result.printed)
        if result.ending is not Ending.FINISHED:
            raise AgentFailed(result.ending, result.reason)
        reply = _reply(result.value, result.printed)
        if reply.tokens and reply.tokens.cost_usd:
            self._providers.charge(reply.tokens.cost_usd)
        return reply

    def _call(self, request: Json, trial: int, raw: bool) -> tuple[Any, ...]:
        if self.agent.run:
            return f"{HOSTED}:python", self.agent.run, request, trial, raw, self._bare
        if self.agent.command:
            return f"{HOSTED}:command", self.agent.command, request | {"trial": trial}, trial
        return f"{HOSTED}:post", *self._address, request | {"trial": trial}


def _reply(outcome: Json, printed: str) -> Reply:
    if "reply" in outcome:
        return read_reply(outcome["reply"])
    fault, reason = next(iter(outcome.items()))
    reason = ": ".join([reason, *printed.strip().splitlines()[-1:]])
    if fault in ("transient", "fatal"):
        raise (TransientError if fault == "transient" else FatalError)(reason)
    raise AgentFailed(Ending(fault), reason)


def _expanded(value: Any, expand: Any) -> Any:
    if isinstance(value, dict):
        return {key: _expanded(item, expand) for key, item in value.items()}
    if isinstance(value, list):
        return [_expanded(item, expand) for item in value]
    return expand(value) if isinstance(value, str) else value
