"""An HTTP proxy to the allowed hosts and to a treatment's services, and to nothing else."""

import asyncio
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress

from aiohttp import ClientError, ClientResponse, web
from yarl import URL

from agent_eval.models.gateway.admission import Denied
from agent_eval.models.hosts import Service, allows
from agent_eval.models.network import CONNECT_SECONDS, Network
from agent_eval.models.upstream import LARGEST_BODY

_HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "proxy-connection", "proxy-authorization", "proxy-authenticate"}
    | {"te", "trailer", "transfer-encoding", "upgrade", "host", "expect"}
)
_BROKEN = (OSError, ValueError, EOFError, asyncio.LimitOverrunError)

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Proxy:
    def __init__(self, network: Network, rules: Sequence[str]) -> None:
        self.denied: set[str] = set()
        self._network = network
        self._rules = rules

    def allows(self, url: URL) -> bool:
        return allows(self._rules, url.raw_host or "", url.port or 0)

    async def forward(self, request: web.BaseRequest, url: URL) -> web.StreamResponse:
        """A request with an absolute address, as clients send for plain HTTP."""
        self._check(url)
        data = request.content if request.body_exists else None
        return await _pass_on(await self._send(request.method, url, _end_to_end(request.headers), data), request)

    async def serve(self, request: web.BaseRequest, service: Service) -> web.StreamResponse:
        """A request for the path that stands for a service."""
        own = {"accept-encoding": "identity"} | {name.lower(): value for name, value in service.headers.items()}
        headers = [*(pair for pair in _end_to_end(request.headers) if pair[0].lower() not in own), *own.items()]
        url, data = URL(service.url), await request.clone(client_max_size=LARGEST_BODY).read()
        response = await self._send(request.method, url, headers, data or None)
        # Many servers add or drop a final slash in this way. The sandbox could not follow.
        moved = url.join(URL(response.headers.get("location", "")))
        if response.status in (307, 308) and moved.origin() == url.origin():
            response.release()
            response = await self._send(request.method, moved, headers, data or None)
        return await _pass_on(response, request, service.mask)

    async def _send(self, method: str, url: URL, headers: list[tuple[str, str]], data: object) -> ClientResponse:
        try:
            return await self._network.client.request(
                method,
                url,
                headers=headers,
                data=data,
                skip_auto_headers=("accept-encoding", "content-type", "user-agent"),
                auto_decompress=False,
                **self._network.options(url),
            )
        except (ClientError, OSError):
            raise Denied(502, "the host cannot be reached") from None

    async def tunnel(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """A connection that starts with CONNECT."""
        with closing(writer), suppress(*_BROKEN):
            authority = (await reader.readuntil(b"\r\n\r\n")).partition(b" ")[2].partition(b" ")[0].decode()
            try:
                far_reader, far_writer = await self._connect(URL(f"https://{authority}"))
            except Denied as denial:
                writer.write(f"HTTP/1.1 {denial.status} Not connected\r\nconnection: close\r\n\r\n{denial}\n".encode())
                return
            with closing(far_writer):
                writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
                await asyncio.gather(_pipe(reader, far_writer), _pipe(far_reader, writer))

    def _check(self, url: URL) -> None:
        if not self.allows(url):
            if len(self.denied) < 100:
                self.denied.add(f"{url.raw_host}:{url.port}"[:300])
            raise Denied(403, f"{url.raw_host}:{url.port} is not among the scenario's allowed hosts")

    async def _connect(self, url: URL) -> Streams:
        self._check(url)
        proxy = self._network.proxy(url)
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                return await (self._through(proxy, url) if proxy else asyncio.open_connection(url.raw_host, url.port))
        except _BROKEN:
            raise Denied(502, f"{url.host} cannot be reached") from None

    async def _through(self, proxy: URL, url: URL) -> Streams:
        tls = self._network.tls if proxy.scheme == "https" else None
        reader, writer = await asyncio.open_connection(proxy.raw_host, proxy.port, ssl=tls)
        authority = f"{url.raw_host}:{url.port}"
        login = b64encode(f"{proxy.user}:{proxy.password or ''}".encode()).decode()
        credentials = f"proxy-authorization: Basic {login}\r\n" if proxy.user else ""
        writer.write(f"CONNECT {authority} HTTP/1.1\r\nhost: {authority}\r\n{credentials}\r\n".encode())
        if (await reader.readuntil(b"\r\n\r\n")).split()[1:2] != [b"200"]:
            writer.close()
            raise ConnectionRefusedError
        return reader, writer


async def _pass_on(
    response: ClientResponse, request: web.BaseRequest, mask: Callable[[bytes], bytes] = bytes
) -> web.StreamResponse:
    async with response:
        headers = [(name, mask(text.encode(errors="replace")).decode()) for name, text in _end_to_end(response.headers)]
        out = web.StreamResponse(status=response.status, headers=headers)
        await out.prepare(request)
        async for chunk in response.content.iter_any():
            await out.write(mask(chunk))
    return out


def _end_to_end(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers.items() if name.lower() not in _HOP_BY_HOP]


async def _pipe(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while chunk := await reader.read(1 << 16):
        writer.write(chunk)
        await writer.drain()
    if writer.can_write_eof():
        writer.write_eof()
    else:
        writer.close()
