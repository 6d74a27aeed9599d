"""The contract for reaching the harness from a sandbox."""

import socket
from contextlib import ExitStack

from agent_eval.sandbox.protocol import Limits
from tests.support.sandboxes import output

CLIENT = b"""
import os, socket, threading
from concurrent.futures import ThreadPoolExecutor

# This connection is filled up and never read.
stuck = socket.create_connection(("localhost", 8002), timeout=0.2)
try:
    stuck.sendall(bytes(50_000_000))
except TimeoutError:
    print("held back")

def echo(size):
    data = os.urandom(size)
    with socket.create_connection(("localhost", 8001), timeout=30) as connection:
        def send():
            connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)
        threading.Thread(target=send).start()
        return connection.makefile("rb").read() == data

print(all(ThreadPoolExecutor(32).map(echo, [0, 1, 5_000_000] + [40_000] * 300)))
"""


def echo(connection):
    with connection:
        while data := connection.recv(65536):
            connection.sendall(data)


def greeter(word):
    def greet(connection):
        with connection:
            connection.sendall(word)

    return greet


def hear(sandbox, port):
    program = f"import socket; print(socket.create_connection(('localhost', {port})).makefile().read())"
    return output(sandbox, "python3 - || nc 127.0.0.1 $PORT", stdin=program.encode(), env={"PORT": str(port)}).strip()


def test_connections_are_whole_and_hold_up_no_other(backend, image):
    with ExitStack() as held, backend.start(image, Limits(), ports={8001: echo, 8002: held.enter_context}) as sandbox:
        assert sandbox.ports == {8001: 8001, 8002: 8002}
        assert output(sandbox, "python3 -", stdin=CLIENT) == "held back\nTrue\n"


def test_any_image_reaches_the_harness(anywhere):
    backend, image = anywhere
    with backend.start(image, Limits(), ports={8001: greeter(b"hello")}) as sandbox:
        assert hear(sandbox, 8001) == "hello"


def test_sandboxes_on_an_open_network_keep_their_own_ports(backend, image):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with (
        backend.start(image, Limits(), open_network=True, ports={port: greeter(b"one")}) as one,
        backend.start(image, Limits(), open_network=True, ports={port: greeter(b"two")}) as two,
    ):
        assert (hear(one, one.ports[port]), hear(two, two.ports[port])) == ("one", "two")


def test_a_server_of_the_host_is_out_of_reach(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as server:
        program = f"import socket; print(socket.socket().connect_ex(('localhost', {server.getsockname()[1]})))"
        assert output(sandbox, "python3 -", stdin=program.encode()) == "111\n"
