"""A transcript made of what crossed the wire, so that it is the same for every agent."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Literal

from pydantic import JsonValue

from agent_eval.core.outcomes import Usage
from agent_eval.core.text import clip
from agent_eval.core.transcript import AgentInfo, FinalMetrics, Observation, Step, ToolCall, ToolResult, Transcript
from agent_eval.models.watch import strings
from agent_eval.models.wires.base import Answer, Item

LONGEST_TEXT = 50_000
CAPACITY = 8_000_000
"""Characters kept of a trial. Past it only the latest answer is kept, and the transcript is marked as cut short."""
_OVERHEAD = 200


@dataclass
class Thread:
    """One conversation with the model."""

    role: Literal["main", "subagent", "aside"]
    tools: frozenset[str]
    heard: int | None = None
    """A hash of the last request, by which a retry is known."""
    open_calls: list[tuple["_Entry", ToolCall]] = field(default_factory=list)


@dataclass
class _Entry:
    thread: Thread
    source: Literal["system", "user", "agent"]
    text: str
    calls: list[ToolCall] = field(default_factory=list)
    results: list[ToolResult] = field(default_factory=list)


class Recorder:
    """Each request repeats its conversation. Only what follows the model's last turn in it is new."""

    def __init__(self) -> None:
        self._threads: dict[int, Thread] = {}
        self._main: Thread | None = None
        self._entries: list[_Entry] = []
        self._latest: _Entry | None = None
        self._arguments: set[int] = set()
        self._call_ids: set[str] = set()
        self._room = CAPACITY

    def hear(self, items: Sequence[Item], tools: Sequence[str], subagent: str | None) -> Thread:
        opening = list(takewhile(lambda item: item.source in ("system", "user"), items))
        news = list(takewhile(lambda item: item.source != "agent", reversed(items)))[::-1]
        thread = self._thread([item.text for item in opening if item.source == "user"], frozenset(tools), subagent)
        heard = hash((len(items), *(item.text for item in news if item.source != "system")))
        if heard != thread.heard:
            if thread.heard is None and len(news) < len(items):
                news = [*opening, *news]
            thread.heard = heard
            for item in news:
                self._take(thread, item)
        return thread

    def answer(self, thread: Thread, answer: Answer) -> None:
        entry = _Entry(thread, "agent", self._keep(answer.text))
        if thread.role == "main" or self._main is None:
            self._latest = entry
        for call in answer.calls.values():
            arguments = call.arguments
            if self._room < 0:
                break
            self._arguments.update(hash(text.strip()) for text in strings(arguments) if text.strip())
            call_id = call.id if call.id and call.id not in self._call_ids else f"{call.id}#{len(self._call_ids) + 1}"
            self._call_ids.add(call_id)
            made = ToolCall(tool_call_id=call_id, function_name=self._keep(call.name), arguments=self._kept(arguments))
            entry.calls.append(made)
            thread.open_calls.append((entry, made))
        self._add(entry)

    def transcript(self, agent: AgentInfo, usage: Usage) -> Transcript:
        """Side calls, such as one for a title, are left out, unless the agent never offered the model a tool."""
        entries = [entry for entry in self._entries if entry.thread.role != "aside" or self._main is None]
        if self._latest:
            # The final message is the main agent's, even where a sub-agent in the background spoke later.
            entries = [entry for entry in entries if entry is not self._latest] + [self._latest]
        subagents = [id(thread) for thread in self._threads.values() if thread.role == "subagent"]
        numbers = {identity: number for number, identity in enumerate(subagents, 1)}
        steps = [
            Step(
                step_id=step_id,
                source=entry.source,
                message=entry.text,
                tool_calls=entry.calls or None,
                observation=Observation(results=entry.results) if entry.results else None,
                extra={"subagent": numbers[id(entry.thread)]} if id(entry.thread) in numbers else None,
            )
            for step_id, entry in enumerate(entries, 1)
        ]
        metrics = FinalMetrics(
            total_prompt_tokens=usage.input_tokens,
            total_completion_tokens=usage.output_tokens,
            total_cached_tokens=usage.cached_tokens,
            total_cost_usd=usage.cost_usd,
        )
        extra: dict[str, JsonValue] | None = {"cut_short": True} if self._room < 0 else None
        return Transcript(agent=agent, steps=steps, final_metrics=metrics, extra=extra)

    def _thread(self, opening: list[str], tools: frozenset[str], subagent: str | None) -> Thread:
        """A conversation is known by the user's messages that open it. With none, the provider holds the history."""
        key = hash(subagent or (bool(tools), *opening))
        if thread := self._threads.get(key) or (None if opening or subagent else self._main):
            return thread
        main = self._main
        if subagent or any(hash(text.strip()) in self._arguments for text in opening):
            thread = Thread("subagent", tools)
        elif not tools:
            thread = Thread("aside", tools)
        elif main and (main.open_calls or not tools >= main.tools):
            thread = Thread("subagent", tools)
        else:
            # The first conversation, or its sequel after the agent has compacted its history.
            thread = self._main = Thread("main", tools)
        if self._room >= 0:
            self._threads[key] = thread
        return thread

    def _take(self, thread: Thread, item: Item) -> None:
        if item.source != "result":
            self._add(_Entry(thread, item.source, self._keep(item.text)))
            return
        # Where the provider gives calls no id, results come in their order.
        same_id = (pair for pair in thread.open_calls if pair[1].tool_call_id.partition("#")[0] == item.call_id)
        same_tool = (pair for pair in thread.open_calls if pair[1].function_name == item.tool)
        if pair := next(same_id, None) or next(same_tool, None):
            thread.open_calls = [other for other in thread.open_calls if other is not pair]
            pair[0].results.append(ToolResult(source_call_id=pair[1].tool_call_id, content=self._keep(item.text)))

    def _add(self, entry: _Entry) -> None:
        if self._room >= 0:
            self._entries.append(entry)

    def _keep(self, text: str) -> str:
        # JSON can carry half of a surrogate pair, which could not be saved.
        kept = clip(text, LONGEST_TEXT).encode(errors="replace").decode()
        self._room -= len(kept) + _OVERHEAD
        return kept

    def _kept(self, value: Any, depth: int = 0) -> Any:
        if depth > 32:
            return self._keep("[nested too deeply]")
        if isinstance(value, dict):
            return {self._keep(key): self._kept(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            return [self._kept(item, depth + 1) for item in value]
        return self._keep(value) if isinstance(value, str) else value
