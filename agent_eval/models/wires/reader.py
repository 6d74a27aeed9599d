"""Reading a response as it arrives."""

import json

from agent_eval.models.faults import Fault, Kind
from agent_eval.models.prices import Tokens
from agent_eval.models.wires.base import MALFORMED, Answer, Format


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
