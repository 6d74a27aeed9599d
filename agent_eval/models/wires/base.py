"""What requests and answers look like, whichever API carried them."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from pydantic import JsonValue

from agent_eval.core.endings import Ending
from agent_eval.models.faults import Fault, Kind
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


class Reader:
    """Builds an answer from a response's bytes, whether they are server-sent events or one JSON document."""

    def __init__(self, wire: Format, streamed: bool) -> None:
        self.answer = Answer()
        self._wire = wire
        self._streamed = streamed
        self._rest = bytearray()

    def feed(self, chunk: bytes) -> None:
        self._rest += chunk
        if self._streamed and b"\n" in chunk:
            *lines, self._rest = self._rest.split(b"\n")
            for line in lines:
                if line.startswith(b"data:"):
                    self._absorb(bytes(line[5:]).strip())

    def finish(self) -> None:
        if self._streamed:
            self.feed(b"\n")
        else:
            self._absorb(bytes(self._rest))
        if not self.answer.complete and not self.answer.fault:
            self.answer.fault = Fault(Kind.OUTAGE, "the answer was cut off, or is not in the API's format")

    def tokens(self) -> Tokens | None:
        try:
            tokens = self._wire.tokens(self.answer.counts)
        except MALFORMED:
            return None
        # No request is empty, so a server that reports no input is not counting.
        return tokens if tokens.input_tokens else None

    def _absorb(self, data: bytes) -> None:
        if data == b"[DONE]":
            self.answer.closed = self.answer.complete = True
            return
        try:
            parsed = json.loads(data)
            for event in parsed if isinstance(parsed, list) else [parsed]:
                if error := event.get("error") or (event.get("type") == "error" and event):
                    self.answer.fault = Fault.read(200, json.dumps(error).encode())
                else:
                    self._wire.absorb(self.answer, event)
        except MALFORMED:
            # Servers send keep-alives and events of their own. Losing one that matters leaves the answer incomplete.
            return


def count(counts: Json, *path: str) -> int | None:
    value: Any = counts
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, int) and value >= 0 else None


def objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text_of(content: object) -> str:
    """The text of a string, or of a list of parts."""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in objects(content) if isinstance(part.get("text"), str))


def spoken(role: object, content: object) -> Iterator[Item]:
    if role in ("assistant", "model"):
        yield Item("agent")
        return
    for part in content if isinstance(content, list) else [content]:
        if text := text_of([part] if isinstance(part, dict) else part):
            yield Item("system" if role in ("system", "developer") else "user", text)


def keep_tools(request: Json, wanted: Callable[[Json], bool]) -> None:
    """Also drops a choice of tool that the provider would now reject."""
    offered = request.get("tools")
    kept = [tool for tool in objects(offered) if wanted(tool)]
    if offered is not None and kept != offered:
        request["tools"] = kept
        if not kept or isinstance(request.get("tool_choice"), dict):
            request.pop("tool_choice", None)


def drop(request: Json, *keys: str) -> None:
    for key in keys:
        request.pop(key, None)
