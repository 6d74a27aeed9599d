"""What a chat with a model takes and gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from agent_eval.core.endings import Ending
from agent_eval.core.outcomes import Usage
from agent_eval.core.transcript import ToolCall
from agent_eval.models.wires.base import Answer

Message = Mapping[str, Any]
"""As Chat Completions spells it: `role`, `content` and, for a tool's result, `tool_call_id`."""

Shape = Mapping[str, Any] | str | None
"""A JSON Schema, or a regular expression."""

REASONS = {
    Ending.LIMIT: "the reply reached the model's limit on output tokens",
    Ending.REFUSED: "the model refused",
    Ending.TIMEOUT: "the model did not finish in time",
}


@dataclass(frozen=True)
class Tool:
    name: str
    description: str = ""
    parameters: Mapping[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})
    """A JSON Schema."""

    def declaration(self) -> dict[str, Any]:
        return {"type": "function", "function": vars(self)}


@dataclass(frozen=True)
class Question:
    messages: Sequence[Message]
    tools: Sequence[Tool]
    timeout: float
    seed: int | None
    first: bool
    shape: Shape


@dataclass(frozen=True)
class Reply:
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    usage: Usage = field(default_factory=Usage)
    ending: Ending = Ending.FINISHED
    """Otherwise TIMEOUT, LIMIT or REFUSED, with whatever text had arrived."""
    reason: str = ""
    waited: float = 0
    """Seconds spent on rate limits and in queues, which did not count against the timeout."""
    message: Message = field(default_factory=dict)
    """The reply as the next request's history needs it, with any signatures of the provider's."""

    @classmethod
    def of(cls, answer: Answer, usage: Usage, waited: float, message: Message | None = None) -> "Reply":
        calls = tuple(
            ToolCall(tool_call_id=call.id, function_name=call.name, arguments=call.arguments)
            for call in answer.calls.values()
        )
        said = {"role": "assistant", "content": answer.text, **(message or {})}
        return cls(answer.text, calls, usage, answer.ending, REASONS.get(answer.ending, ""), waited, said)
