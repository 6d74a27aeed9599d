"""Many connections over one stream, between a sandbox's loopback and the harness.

The same code runs at both ends. Inside, it is given to whatever Python 3.7 or later the image has, so it imports
nothing of ours. Each connection has a window of its own, so one that is not read holds up no other.
"""

from __future__ import annotations

import os
import selectors
import socket
import struct
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

OPEN, DATA, END, CREDIT, CLOSE = range(5)
HEADER = struct.Struct("!BII")
"""Kind, connection, and a number: the port, the length of the data that follows, or the bytes credited."""
WINDOW = 1 << 18
MAX_CONNECTIONS = 256


class Link:
    def __init__(self, sock: socket.socket) -> None:
        sock.setblocking(False)
        self.sock = sock
        self.unwritten = bytearray()
        self.credit = WINDOW
        self.reading = True
        self.peer_ended = False
        self.writing = True


class Relay:
    def __init__(self, connect: Callable[[int], socket.socket] | None = None) -> None:
        self._unsent = bytearray()
        self._connect = connect
        self._received = bytearray()
        self._links: dict[int, Link] = {}
        self._count = 0
        self._selector = selectors.DefaultSelector()

    def run(self, source: int, target: int, read: Callable[[], bytes], write: Callable[[bytearray], int]) -> None:
        """Serve two non-blocking descriptors until `read` raises."""
        try:
            self._watch(source, selectors.EVENT_READ, lambda _: self._feed(read()))
            while True:
                for key, events in self._selector.select():
                    key.data(events)
                if self._unsent:
                    del self._unsent[: write(self._unsent)]
                self._watch(target, selectors.EVENT_WRITE if self._unsent else 0, lambda _: None)
        finally:
            self._selector.close()
            for link in self._links.values():
                link.sock.close()

    def listen(self, port: int) -> int:
        """Accept connections for a port, and give the number that it got."""
        server = socket.socket()
        try:
            server.bind(("127.0.0.1", port))
        except OSError:
            server.bind(("127.0.0.1", 0))
        server.listen(MAX_CONNECTIONS)
        self._watch(server.fileno(), selectors.EVENT_READ, lambda _: self._accept(server, port))
        return int(server.getsockname()[1])

    def _accept(self, server: socket.socket, port: int) -> None:
        sock = server.accept()[0]
        if len(self._links) >= MAX_CONNECTIONS:
            sock.close()
            return
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._count += 1
        self._links[self._count] = Link(sock)
        self._unsent += HEADER.pack(OPEN, self._count, port)
        self._serve(self._count, 0)

    def _feed(self, data: bytes) -> None:
        self._received += data
        while len(self._received) >= HEADER.size:
            kind, number, amount = HEADER.unpack_from(self._received)
            end = HEADER.size + (amount if kind == DATA else 0)
            if len(self._received) < end:
                return
            self._handle(kind, number, amount, self._received[HEADER.size : end])
            del self._received[:end]

    def _handle(self, kind: int, number: int, amount: int, data: bytearray) -> None:
        if kind == OPEN and self._connect:
            self._links[number] = Link(self._connect(amount))
        link = self._links.get(number)
        if link is None:
            return
        link.unwritten += data
        link.credit += amount if kind == CREDIT else 0
        link.peer_ended |= kind == END
        if kind == CLOSE:
            link.reading = False
        self._serve(number, 0)

    def _serve(self, number: int, events: int) -> None:
        link = self._links.get(number)
        if link is None:
            return
        if events & selectors.EVENT_READ and link.reading and link.credit:
            self._read(number, link)
        self._write(number, link)
        wanted = selectors.EVENT_READ if link.reading and link.credit else 0
        wanted |= selectors.EVENT_WRITE if link.unwritten else 0
        self._watch(link.sock.fileno(), wanted, lambda ready: self._serve(number, ready))
        if not link.reading and not link.writing:
            self._links.pop(number).sock.close()

    def _read(self, number: int, link: Link) -> None:
        try:
            data = link.sock.recv(link.credit)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        link.credit -= len(data)
        link.reading = bool(data)
        self._unsent += HEADER.pack(DATA if data else END, number, len(data)) + data

    def _write(self, number: int, link: Link) -> None:
        try:
            if link.unwritten:
                sent = link.sock.send(link.unwritten)
                del link.unwritten[:sent]
                self._unsent += HEADER.pack(CREDIT, number, sent)
            if link.peer_ended and link.writing and not link.unwritten:
                link.writing = False
                link.sock.shutdown(socket.SHUT_WR)
        except BlockingIOError:
            pass
        except OSError:
            # Nobody listens any more, but what they wrote before they left is still passed on.
            link.unwritten.clear()
            link.writing = False
            self._unsent += HEADER.pack(CLOSE, number, 0)

    def _watch(self, descriptor: int, events: int, callback: Callable[[int], None]) -> None:
        key = self._selector.get_map().get(descriptor)
        if key and key.events != events:
            self._selector.unregister(descriptor)
        if events and not (key and key.events == events):
            self._selector.register(descriptor, events, callback)


def _read_input() -> bytes:
    return os.read(0, WINDOW) or sys.exit()


def _write_output(data: bytearray) -> int:
    try:
        return os.write(1, data)
    except BlockingIOError:
        return 0


if __name__ == "__main__":
    relay = Relay()
    print(*[relay.listen(int(port)) for port in sys.argv[1:]], flush=True)
    os.set_blocking(1, False)
    relay.run(0, 1, _read_input, _write_output)
