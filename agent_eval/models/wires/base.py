"""What requests and answers look like, whichever API carried them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from pydantic import JsonValue

from agent_eval.core.endings import Ending
from agent_eval.models.faults import Fault
from agent_eval.models.prices import Tokens

Json = dict[str, Any]

MALFORMED = (ValueError, TypeError, AttributeError, LookupError, RecursionError)
"""What reading JSON of the wrong shape can raise."""


class Item(NamedTuple):
    """A message or a tool's result in a request. What the model itself said is read from its answers instead."""

    source: Literal["system", "user", "agent", "result"]
    text: str = ""
    call_id: str | None = None
    tool: str | None = None


@dataclass
class Invocation:
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)

    @property
    def arguments(self) -> dict[str, JsonValue]:
        """Anything but a JSON object, such as a free-form tool's source code, is given as `input`."""
        text = "".join(self.pieces)
        try:
            value = json.loads(text or "{}")
        except (ValueError, RecursionError):
            value = None
        return value if isinstance(value, dict) else {"input": text}


@dataclass
class Answer:
    """A model's answer, as far as it has arrived."""

    pieces: list[str] = field(default_factory=list)
    calls: dict[object, Invocation] = field(default_factory=dict)
    counts: Json = field(default_factory=dict)
    """Usage in the provider's own words."""
    complete: bool = False
    closed: bool = False
    """Whether the event that ends the stream has come. Usage may follow the completion, but not this."""
    ending: Ending = Ending.FINISHED
    fault: Fault | None = None

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    @property
    def size(self) -> int:
        return len(self.text) + sum(len(piece) for call in self.calls.values() for piece in call.pieces)


class Format(Protocol):
    """The functions of a module in this package."""

    def items(self, request: Json) -> Iterator[Item]: ...

    def tools(self, request: Json) -> Iterator[str]: ...

    def confine(self, request: Json) -> None:
        """Keep only tools that the agent runs itself. An unknown kind may be hosted, so it goes too."""

    def absorb(self, answer: Answer, event: Json) -> None:
        """Take in one event of a stream, or a whole answer."""

    def tokens(self, counts: Json) -> Tokens: ...
