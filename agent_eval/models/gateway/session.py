"""One attempt's use of the gateway."""

import asyncio
import socket
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from aiohttp import web
from yarl import URL

from agent_eval.core.endings import Ending
from agent_eval.core.errors import FatalError, InfrastructureError
from agent_eval.core.outcomes import Usage
from agent_eval.core.transcript import AgentInfo, Transcript
from agent_eval.models.endpoint import Route
from agent_eval.models.gateway.admission import Denied, admit
from agent_eval.models.gateway.connections import Connections
from agent_eval.models.gateway.ledger import Ledger
from agent_eval.models.gateway.proxy import Proxy
from agent_eval.models.gateway.recorder import Recorder
from agent_eval.models.gateway.relay import Relay
from agent_eval.models.hosts import Service
from agent_eval.models.network import LOOPBACK
from agent_eval.models.upstream import LARGEST_BODY, Upstream
from agent_eval.models.waiting import Waits
from agent_eval.models.watch import Watch

_MOST_REQUESTS = 64
"""At once, from one sandbox. Each is held in memory, so further ones wait their turn."""


@dataclass(frozen=True)
class Rules:
    max_turns: int | None
    max_cost: float | None
    open_network: bool
    allowed_hosts: Sequence[str]
    services: Mapping[str, Service]
    watch: Mapping[str, Sequence[str]]


class Session:
    """`accept` and `waited` are for use while the agent runs. The rest is final once the session is closed."""

    def __init__(self, upstream: Upstream, route: Route | None, rules: Rules, on_stop: Callable[[], None]) -> None:
        self._network = upstream.network
        self._open_network = rules.open_network
        self._services = rules.services
        # Ending a sandbox takes time, which the loop cannot spare.
        self._stopper = threading.Thread(target=on_stop, name="stop-agent", daemon=True)
        self._ledger = Ledger(rules.max_turns, rules.max_cost, self._stopper.start)
        self._recorder, self._watch, self._waits = Recorder(), Watch(rules.watch), Waits()
        self._relay = route and Relay(upstream, route, self._ledger, self._recorder, self._watch, self._waits)
        self._proxy = Proxy(self._network, rules.allowed_hosts)
        self._connections = Connections(self._handle, self._proxy.tunnel)
        self._slots = asyncio.Semaphore(_MOST_REQUESTS)

    def accept(self, connection: socket.socket) -> None:
        """Take over a connected socket, and return at once."""
        try:
            self._network.loop.call_soon_threadsafe(self._connections.add, connection)
        except RuntimeError:
            connection.close()

    def waited(self) -> float:
        """Seconds so far spent waiting out the provider's faults."""
        return self._waits.seconds()

    @property
    def error(self) -> InfrastructureError | None:
        """Set when the provider failed and the agent did not recover. Raise it, whatever the agent's exit code."""
        return self._ledger.error

    @property
    def ending(self) -> Ending | None:
        """Set when the agent met a limit, or its last turn was refused or rejected. It outranks the exit code."""
        return self._ledger.ending

    @property
    def reason(self) -> str:
        return self._ledger.reason

    @property
    def usage(self) -> Usage:
        return Usage.total(self._ledger.usages)

    @property
    def requests(self) -> int:
        """How many model requests were answered. With none, `seen` says nothing."""
        return len(self._ledger.usages)

    @property
    def seen(self) -> frozenset[str]:
        """The watched names that had a passage in a model request."""
        return frozenset(self._watch.seen)

    @property
    def tools(self) -> frozenset[str]:
        """Every tool offered to the model. One inside a namespace is NAMESPACE.NAME."""
        return frozenset(self._ledger.tools)

    @property
    def denied_hosts(self) -> frozenset[str]:
        return frozenset(self._proxy.denied)

    def transcript(self, agent: AgentInfo) -> Transcript:
        """A sub-agent's steps have `extra["subagent"]`. The whole has `extra["cut_short"]` if steps were dropped."""
        return self._recorder.transcript(agent, self.usage)

    def close(self) -> None:
        try:
            self._network.run(self._connections.close())
        except FatalError as error:
            self._ledger.error = error
        if self._stopper.is_alive():
            self._stopper.join()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            if request.headers.get("expect", "").lower() == "100-continue" and request.transport:
                request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            target = request.raw_path
            if not target.startswith("/"):
                url = URL(target, encoded=True)
                # An agent that sends everything through its proxy asks for our own port in this form too.
                if self._proxy.allows(url) or url.host not in LOOPBACK:
                    return await self._proxy.forward(request, url)
                target = url.raw_path_qs
            if service := self._services.get(target):
                return await self._proxy.serve(request, service)
            async with self._slots:
                return await self._to_model(request, target)
        except Denied as denial:
            error = {"type": "invalid_request_error", "code": denial.status, "message": f"gateway: {denial}"}
            return web.json_response({"type": "error", "error": error}, status=denial.status)

    async def _to_model(self, request: web.BaseRequest, target: str) -> web.StreamResponse:
        if not self._relay or request.method != "POST":
            raise Denied(404, "only the model's endpoints can be reached")
        try:
            body = await request.clone(client_max_size=LARGEST_BODY).read()
        except web.HTTPRequestEntityTooLarge:
            raise Denied(413, f"the request is larger than {LARGEST_BODY >> 20} MB") from None
        admitted = admit(self._relay.route, target, request.headers, body, self._open_network)
        return await self._relay.carry(request, admitted)
