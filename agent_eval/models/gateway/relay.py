"""Carrying one model request to the provider, and its answer back."""

import asyncio

from aiohttp import ClientResponse, web

from agent_eval.core.errors import InfrastructureError
from agent_eval.models.endpoint import Route
from agent_eval.models.faults import Fault
from agent_eval.models.gateway.admission import Admitted, Denied
from agent_eval.models.gateway.ledger import Ledger
from agent_eval.models.gateway.recorder import Recorder, Thread
from agent_eval.models.upstream import Call, Upstream, masked, read
from agent_eval.models.waiting import Waits
from agent_eval.models.watch import Watch
from agent_eval.models.wires.reader import Reader

_RETURNED = ("content-type", "request-id", "x-request-id", "x-codex-turn-state")


class Relay:
    def __init__(
        self, upstream: Upstream, route: Route, ledger: Ledger, recorder: Recorder, watch: Watch, waits: Waits
    ) -> None:
        self.route = route
        self._upstream = upstream
        self._ledger = ledger
        self._recorder = recorder
        self._watch = watch
        self._waits = waits

    async def carry(self, request: web.BaseRequest, admitted: Admitted) -> web.StreamResponse:
        first = not self._ledger.answered
        call = Call(self.route, admitted.url, admitted.headers, admitted.encode(), self._waits, first)
        try:
            return await (self._generate(request, admitted, call) if admitted.generates else self._count(call))
        except InfrastructureError as error:
            self._ledger.stop(error=error)
            raise Denied(400, "this trial has been stopped") from None
        except Fault as fault:
            if admitted.generates:
                self._ledger.failed(admitted, fault, self.route)
            if not fault.body or fault.status < 400:
                raise Denied(502, fault.detail) from None
            return web.Response(status=fault.status, body=fault.body, content_type="application/json")
        except (Denied, ConnectionError):
            raise
        except Exception as error:
            # Left to the HTTP server, a fault of our own would be a silent 500, and count as the agent's failure.
            self._ledger.stop(error=InfrastructureError(f"the gateway failed: {type(error).__name__}: {error}"))
            raise

    async def _count(self, call: Call) -> web.Response:
        # Agents manage without a count, so its faults are not the trial's, and never end the attempt.
        call.first = False
        async with await self._upstream.send(call) as response:
            body = b"".join([chunk async for chunk in read(response, self.route)])
        return web.Response(body=body, content_type="application/json")

    async def _generate(self, request: web.BaseRequest, admitted: Admitted, call: Call) -> web.StreamResponse:
        thread = self._recorder.hear(admitted.items, admitted.tools, admitted.subagent)
        self._ledger.begin(admitted)
        self._watch.scan(admitted.request)
        try:
            response = await self._upstream.send(call)
        except asyncio.CancelledError:
            if call.held_by:
                self._ledger.interrupted(call.held_by, self.route)
            else:
                self._book(admitted, call, Reader(admitted.wire, streamed=False))
            raise
        async with response:
            return await self._stream(request, response, admitted, call, thread)

    async def _stream(
        self, request: web.BaseRequest, response: ClientResponse, admitted: Admitted, call: Call, thread: Thread
    ) -> web.StreamResponse:
        reader = Reader(admitted.wire, response.content_type == "text/event-stream")
        headers = {name: response.headers[name] for name in _RETURNED if name in response.headers}
        out = web.StreamResponse(
            headers={name: masked(text.encode(errors="replace"), self.route).decode() for name, text in headers.items()}
        )
        settled = False
        try:
            await out.prepare(request)
            async for chunk in read(response, self.route):
                reader.feed(chunk)
                if reader.answer.closed and not settled:
                    # The agent may send its next request as soon as it has this chunk.
                    settled = True
                    self._settle(admitted, call, reader, thread)
                await out.write(chunk)
            reader.finish()
        except Fault as fault:
            reader.answer.fault = reader.answer.fault or fault
            if request.transport:
                request.transport.close()
        finally:
            if not settled:
                self._settle(admitted, call, reader, thread)
        return out

    def _settle(self, admitted: Admitted, call: Call, reader: Reader, thread: Thread) -> None:
        answer = reader.answer
        self._book(admitted, call, reader)
        self._watch.disown([answer.text, *(made.arguments for made in answer.calls.values())])
        if answer.fault:
            self._ledger.failed(admitted, answer.fault, self.route)
        elif answer.complete:
            self._ledger.succeeded(admitted, answer.ending)
            self._recorder.answer(thread, answer)

    def _book(self, admitted: Admitted, call: Call, reader: Reader) -> None:
        answer, tokens = reader.answer, reader.tokens()
        usage, dollars = self._upstream.budget.charge(self.route, admitted.model, tokens, (len(call.body), answer.size))
        self._ledger.dollars += dollars
        # An answer that was cut off before its counts came should not make the whole trial's usage unknown.
        if tokens or (answer.complete and not answer.fault):
            self._ledger.usages.append(usage)
