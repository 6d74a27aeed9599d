"""One trial's turns with the agent, written down as a transcript."""

import json
from collections.abc import Callable

from agent_eval.agents.own.protocol import ENTER_NODE, AgentFailed, Call, Json, Reply
from agent_eval.core.endings import Ending
from agent_eval.core.outcomes import Usage
from agent_eval.core.transcript import Observation, Step, ToolCall, ToolResult

MOST_ACTIONS = 100
MOST_STEPS = 10_000

Act = Callable[[Call], Json]
"""Carries an action out, and gives its `response` or its `error`, with `ends` if nothing is to follow."""

Line = Callable[[Json, float, "Exchange"], Reply]
"""The agent, for one trial, given a request and a timeout. Raises AgentFailed, or an InfrastructureError."""


class Exchange:
    def __init__(self, act: Act, *, conversation: bool) -> None:
        self.steps: list[Step] = []
        self.messages: list[Json] = []
        self.usages: list[Usage] = []
        self.printed: list[str] = []
        self.notes: Json = {}
        """Kept with the transcript, for grading."""
        self.seconds = 0.0
        """The agent's own time so far, to which a line adds."""
        self.ended_by: str | None = None
        """The action that ended the conversation."""
        self.turn = 0
        self._act, self._conversation = act, conversation
        self._state: object = None
        self._actions = 0

    def say(self, line: Line, text: str | None, timeout: float) -> Reply:
        """One turn, with all its actions. None asks the agent to speak first. Raises AgentFailed."""
        if text is not None:
            self.turn += 1
            self._add("user", text)
        self._actions, deadline = 0, self.seconds + timeout
        results: list[Json] = []
        while True:
            request: Json = {"input": "" if results else text or ""}
            if self._conversation or results:
                request |= {"messages": self.messages, "results": results, "state": self._state}
            try:
                reply = line(request, deadline - self.seconds, self)
            except AgentFailed as failure:
                if failure.ending is Ending.TIMEOUT:
                    failure.reason = f"timed out after {timeout:g} s"
                if failure.partial:
                    self.usages.append(failure.partial.usage)
                    self.heed(failure.partial)
                raise
            self.usages.append(reply.usage)
            if "state" in reply.model_fields_set:
                self._state = reply.state
            results = self.heed(reply)
            if self.ended_by or not results:
                return reply

    def heed(self, reply: Reply) -> list[Json]:
        """Note a reply, or a part of one that comes early, and give the results of its actions."""
        self._actions += len(reply.actions)
        if self._actions > MOST_ACTIONS or len(self.steps) > MOST_STEPS:
            excess = f"{MOST_ACTIONS} actions in a turn or {MOST_STEPS:,} steps in all"
            raise AgentFailed(Ending.LIMIT, f"the agent took more than {excess}")
        nodes, results = [*reply.nodes, *filter(None, [reply.node])], []
        done = [(call, call.result) for call in reply.tool_calls]
        for call in reply.actions:
            result = {"name": call.name, "response": None, "error": None}
            if self._conversation and call.name == ENTER_NODE:
                nodes.append(str(call.arguments.get("node")))
                result["response"] = "ok"
            else:
                result |= self._act(call)
                self.ended_by = call.name if result.pop("ends", False) else self.ended_by
                done.append((call, {"error": result["error"]} if result["error"] else result["response"]))
            results.append(result)
        self._add("agent", reply.output, done, nodes)
        return results

    def _add(self, source: str, text: str, done: list[tuple[Call, object]] | None = None, nodes: object = None) -> None:
        number = len(self.steps) + 1
        step: Json = {"step_id": number, "source": source, "message": text}
        if done:
            ids = [f"call-{number}-{index}" for index in range(1, len(done) + 1)]
            step["tool_calls"] = [
                ToolCall(tool_call_id=id, function_name=call.name, arguments=call.arguments)
                for id, (call, _) in zip(ids, done, strict=True)
            ]
            contents = [None if result is None else json.dumps(result, ensure_ascii=False) for _, result in done]
            step["observation"] = Observation(
                results=[ToolResult(source_call_id=id, content=text) for id, text in zip(ids, contents, strict=True)]
            )
        if self._conversation:
            step["extra"] = {"turn": self.turn} | ({"nodes": nodes} if nodes else {})
        self.steps.append(Step(**step))
        if text:
            self.messages.append({"role": "user" if source == "user" else "assistant", "content": text})
