"""Serving HTTP on sockets that are already connected."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress

from aiohttp import web

MOST_CONNECTIONS = 256

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]
Tunnel = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


class Connections:
    """All of its methods run on the loop."""

    def __init__(self, handler: Handler, tunnel: Tunnel) -> None:
        self._handler = handler
        self._tunnel = tunnel
        self._open: dict[asyncio.Task[None], socket.socket] = {}
        self._closed = False

    def add(self, connection: socket.socket) -> None:
        if self._closed or len(self._open) >= MOST_CONNECTIONS:
            connection.close()
            return
        task = asyncio.create_task(self._serve(connection))
        self._open[task] = connection
        task.add_done_callback(lambda done: self._open.pop(done).close())

    async def close(self) -> None:
        self._closed = True
        for task in self._open:
            task.cancel()
        await asyncio.gather(*self._open, return_exceptions=True)

    async def _serve(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        with suppress(OSError):
            # Of the methods that we serve, only CONNECT starts so.
            if await _peek(connection) == b"C":
                reader, writer = await asyncio.open_connection(sock=connection)
                try:
                    await self._tunnel(reader, writer)
                    await writer.wait_closed()
                finally:
                    writer.transport.abort()
            else:
                await self._speak_http(connection)

    async def _speak_http(self, connection: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        server = _Server(self._handler)
        transport, _ = await loop.connect_accepted_socket(server, connection)
        try:
            await server.lost.wait()
        finally:
            transport.abort()
            await server.lost.wait()
            # The request in flight has been cancelled, and books what it used as it ends.
            await server.idle.wait()


class _Server(web.Server):
    """Serves one connection, and tells when it is over."""

    def __init__(self, handler: Handler) -> None:
        # What a sandbox sends, however malformed, is not for the harness's terminal.
        quiet = logging.Logger("gateway", logging.CRITICAL)
        super().__init__(self._handle, handler_cancellation=True, access_log=None, logger=quiet, read_bufsize=1 << 20)
        self._handler = handler
        self.lost = asyncio.Event()
        self.idle = asyncio.Event()
        self.idle.set()

    def connection_lost(self, handler: web.RequestHandler, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        self.lost.set()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        self.idle.clear()
        try:
            return await self._handler(request)
        finally:
            self.idle.set()


async def _peek(connection: socket.socket) -> bytes:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(connection)
    return connection.recv(1, socket.MSG_PEEK)
