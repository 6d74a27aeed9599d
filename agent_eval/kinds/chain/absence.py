"""Why an agent took no part in a run."""

from collections.abc import Iterator
from typing import NamedTuple

from agent_eval.core.endings import Ending
from agent_eval.kinds.chain.breakdown import Absence
from agent_eval.kinds.chain.conditions import condition
from agent_eval.kinds.chain.definition import Chain, Edge
from agent_eval.kinds.chain.trace import Call, Trace


class Why(NamedTuple):
    absence: Absence
    upstream: str | None
    words: str


# With several ways to an agent, one that was cut short says more than one that was closed.
_TELLING: tuple[Absence, ...] = ("deadline", "upstream_error", "routing")


class Absences:
    def __init__(self, chain: Chain, trace: Trace) -> None:
        self._chain = chain
        self._trace = trace
        self._last = {call.agent: call for call in trace.calls}
        self._callers: dict[str, list[tuple[str, Edge]]] = {}
        for name in chain.reachable(trace.entry_point):
            for edge in chain.agents[name].can_call or ():
                self._callers.setdefault(edge.agent, []).append((name, edge))

    def of(self, agent: str) -> Why:
        if agent in self._last or self._chain.in_python:
            return self._cut_short() or Why("not_called", None, "the chain's code ended without a reply from it")
        found = min(self._upstream(agent), key=lambda why: _TELLING.index(why.absence), default=None)
        return found or Why("not_called", None, f"no `can_call` leads to it from {self._trace.entry_point}")

    def _upstream(self, agent: str) -> Iterator[Why]:
        """What became of each way to the agent, at the last agent on it that was called."""
        waiting, seen = [agent], {agent}
        for name in waiting:
            for caller, edge in self._callers.get(name, ()):
                if caller in self._last:
                    if why := self._stopped_at(self._last[caller], edge):
                        yield why
                elif caller not in seen:
                    seen.add(caller)
                    waiting.append(caller)

    def _stopped_at(self, call: Call, edge: Edge) -> Why | None:
        if call.error:
            return _failed(call)
        if call.ended and not isinstance(call.output, dict):
            return Why("upstream_error", call.agent, f"the reply of {call.agent} was not a mapping")
        if call.ended and edge.condition and not edge.fires(call.output):
            met = condition(edge.condition).met(call.output)
            return Why("routing", call.agent, f"{call.agent} calls {edge.agent} only if {edge.condition}, and {met}")
        return self._cut_short()

    def _cut_short(self) -> Why | None:
        calls = self._trace.calls[::-1]
        if self._trace.ending is Ending.TIMEOUT:
            running = next((call.agent for call in calls if not call.ended), None)
            words = "no response captured before deadline" + (f", with {running} still running" if running else "")
            return Why("deadline", running, words)
        # An exception passes through the steps that enclose its source, and those began earlier.
        if failed := next((call for call in calls if call.error), None):
            return _failed(failed)
        finished = self._trace.ending is Ending.FINISHED
        return None if finished else Why("upstream_error", None, f"the chain stopped: {self._trace.reason}")


def _failed(call: Call) -> Why:
    return Why("upstream_error", call.agent, f"{call.agent} failed: {call.error[:300]}")
