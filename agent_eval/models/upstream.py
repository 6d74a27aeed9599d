"""Sending a request to a provider, and waiting out what is worth waiting for."""

import asyncio
import io
import re
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import aiohttp
from yarl import URL

from agent_eval.core.secrets import SHORTEST
from agent_eval.models import waiting
from agent_eval.models.endpoint import Route, Wire
from agent_eval.models.faults import Fault, Kind
from agent_eval.models.network import Network
from agent_eval.models.prices import Budget

LARGEST_BODY = 64 << 20
OUTAGE_DELAYS = (0.5, 2.0, 5.0)

_MODEL_LISTS = {"messages": "/v1/models", "gemini": "/v1beta/models"}
_BAD_KEY = re.compile(r"(invalid|incorrect) (x-)?api.key|api.key (not valid|expired|is invalid)", re.IGNORECASE)


@dataclass
class Call:
    route: Route
    url: str
    headers: Mapping[str, str]
    body: bytes
    waits: waiting.Waits
    first: bool
    """Whether the trial has paid for nothing yet, so that starting it again loses nothing."""
    timeout: float | None = None
    """Seconds for the answer, apart from waiting."""
    held_by: Fault | None = field(default=None, init=False)
    """The fault that is being waited out just now."""


class Upstream:
    def __init__(self, budget: Budget, say: Callable[[str], None]) -> None:
        self.network = Network()
        self.budget = budget
        self._say = say
        self._pauses: defaultdict[tuple[str, str], waiting.Pause] = defaultdict(waiting.Pause)

    async def send(self, call: Call) -> aiohttp.ClientResponse:
        """The start of a good answer, which the caller closes. Raises Fault, BudgetSpent or TimeoutError."""
        pause = self._pauses[call.route.base, call.route.model]
        delays = iter(() if call.first else OUTAGE_DELAYS)
        started = time.monotonic()
        while True:
            while seconds := pause.remaining():
                await self._hold(call, Fault(Kind.RATE, "HTTP 429"), seconds)
            self.budget.check()
            sent = time.monotonic()
            try:
                response = await self._post(call)
            except Fault as fault:
                if fault.kind is Kind.OUTAGE and (delay := next(delays, None)) is not None:
                    await self._hold(call, fault, delay)
                elif not (fault.kind is Kind.RATE and self._waits_out(call, fault, pause, sent - started)):
                    raise
            else:
                pause.answered()
                return response

    async def try_key(self, route: Route, wire: Wire) -> None:
        """Ask for the list of models. A server may have none, and a good key may lack the right to read it."""
        url = URL(route.url(wire, _MODEL_LISTS.get(wire, "/models")))
        headers, timeout = {"anthropic-version": "2023-06-01", **route.credentials(wire)}, aiohttp.ClientTimeout(3)
        with suppress(aiohttp.ClientError, OSError):
            asking = self.network.client.get(url, headers=headers, timeout=timeout, **self.network.options(url))
            async with asking as response:
                fault = Fault.read(response.status, masked(await response.content.read(20_000), route))
                if not response.ok and fault.kind is Kind.KEY and _BAD_KEY.search(fault.detail):
                    raise fault.error(route)

    def _waits_out(self, call: Call, fault: Fault, pause: waiting.Pause, so_far: float) -> bool:
        # The run's first 429 ends an attempt that has cost nothing, which puts the limit on record.
        on_record = call.first and not pause.known
        # A large request can starve while smaller ones get through.
        lasting = pause.limited_for() > waiting.PATIENCE or so_far > 6 * waiting.PATIENCE
        news = not pause.limited_for()
        pause.begin(fault.retry_after)
        if news:
            self._say(f"{call.route.name} is rate limited: pausing {call.route.model} for {pause.remaining():.0f} s")
        return not (on_record or lasting)

    async def _hold(self, call: Call, fault: Fault, seconds: float) -> None:
        call.held_by = fault
        with call.waits.waiting():
            await asyncio.sleep(seconds)
        call.held_by = None

    async def _post(self, call: Call) -> aiohttp.ClientResponse:
        url = URL(call.url)
        headers = {**call.headers, "content-type": "application/json", "accept-encoding": "identity"}
        timeout = aiohttp.ClientTimeout(total=call.timeout, connect=self.network.client.timeout.connect)
        try:
            response = await self.network.client.post(
                url, data=io.BytesIO(call.body), headers=headers, timeout=timeout, **self.network.options(url)
            )
        except (aiohttp.ClientError, OSError) as error:
            if type(error) is TimeoutError:
                raise
            raise _lost(error) from error
        if response.status == 200:
            return response
        async with response:
            body = b"".join([chunk async for chunk in read(response, call.route)])
        raise Fault.read(response.status, body, waiting.retry_after(response.headers, body))


async def read(response: aiohttp.ClientResponse, route: Route) -> AsyncIterator[bytes]:
    """The body as it arrives, with the key masked. Only bytes that could be the start of the key are held back."""
    key = _key(route)
    held, size = b"", 0
    try:
        async for chunk in response.content.iter_any():
            if (size := size + len(chunk)) > LARGEST_BODY:
                raise Fault(Kind.OUTAGE, f"the answer is larger than {LARGEST_BODY >> 20} MB")
            data = masked(held + chunk, route)
            starts = range(max(0, len(data) - len(key) + 1), len(data))
            cut = next((at for at in starts if data[at] == key[0] and key.startswith(data[at:])), len(data))
            held = data[cut:]
            yield data[:cut]
    except aiohttp.ClientError as error:
        raise _lost(error) from error
    yield held


def masked(data: bytes, route: Route) -> bytes:
    key = _key(route)
    return data.replace(key, b"*" * len(key)) if key else data


def _key(route: Route) -> bytes:
    return route.key.encode() if route.key and len(route.key) >= SHORTEST else b""


def _lost(error: Exception) -> Fault:
    # The library's own message would spell out an address that was taken from the environment.
    cause = getattr(error, "os_error", None)
    reason = getattr(cause, "verify_message", None) or type(cause or error).__name__
    return Fault(Kind.OUTAGE, f"no answer: {reason}")
