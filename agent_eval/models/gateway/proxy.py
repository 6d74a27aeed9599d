"""An HTTP proxy to the allowed hosts, and to nothing else."""

import asyncio
from base64 import b64encode
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress

from aiohttp import ClientError, web
from yarl import URL

from agent_eval.models.gateway.admission import Denied
from agent_eval.models.hosts import allows
from agent_eval.models.network import CONNECT_SECONDS, Network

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
        try:
            response = await self._network.client.request(
                request.method,
                url,
                headers=_end_to_end(request.headers),
                data=request.content if request.body_exists else None,
                skip_auto_headers=("accept-encoding", "content-type", "user-agent"),
                auto_decompress=False,
                **self._network.options(url),
            )
        except (ClientError, OSError):
            raise Denied(502, f"{url.host} cannot be reached") from None
        async with response:
            out = web.StreamResponse(status=response.status, headers=_end_to_end(response.headers))
            await out.prepare(request)
            async for chunk in response.content.iter_any():
                await out.write(chunk)
        return out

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
