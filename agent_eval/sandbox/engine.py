"""The Docker Engine API: reaching a daemon, and containers whose standard streams we hold."""

import os
import socket
import ssl
import struct
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any

import docker
from docker.errors import APIError, DockerException, NotFound
from urllib3.exceptions import HTTPError

from agent_eval.core.errors import TransientError
from agent_eval.core.text import clip, printable
from agent_eval.sandbox import settings
from agent_eval.sandbox.base import Ports
from agent_eval.sandbox.relay import Relay
from agent_eval.sandbox.shell import CHUNK, PATIENCE, STDOUT, Channel

CACHE_LABEL, LEASE_LABEL, OWNER_LABEL = "agent-eval.cache", "agent-eval.lease", "agent-eval.owner"
_FRAME = struct.Struct("!B3xI")
# The errors of `requests` are OSErrors.
_FAULTS = (DockerException, HTTPError, OSError)


class Refused(TransientError):
    """The daemon is well, but finds fault with a request."""


class Engine:
    """Raises TransientError if no daemon answers."""

    def __init__(self) -> None:
        self._environment = dict(os.environ)
        self._version = "auto"
        with self.api(timeout=10) as api:
            self._version = api.api_version
            self.info: dict[str, Any] = api.info()
            self.network = "bridge" if any(net["Name"] in ("bridge", "podman") for net in api.networks()) else "host"
            """The one that leads outside."""
            self.build_network = settings.build_network() or self.network
            path = getattr(getattr(api, "_custom_adapter", None), "socket_path", None)
            self.description = f"Docker {self.info['ServerVersion']} at {f'unix://{path}' if path else api.base_url}"

    def connect(self, timeout: int = PATIENCE) -> docker.APIClient:
        """A client for one job: its pools of connections are not safe to share among many threads."""
        client = docker.from_env(version=self._version, timeout=timeout, environment=self._environment)
        # A web proxy cannot carry an attached stream.
        client.api.trust_env = False
        return client.api

    @contextmanager
    def api(self, timeout: int = PATIENCE) -> Iterator[docker.APIClient]:
        with translated(), closing(self.connect(timeout)) as api:
            yield api


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except APIError as error:
        kind = Refused if error.is_client_error() else TransientError
        raise kind(f"Docker refused: {explain(error)}") from error
    except _FAULTS as error:
        raise TransientError(f"Docker does not answer: {explain(error)}", "Check that `docker info` works.") from error


def explain(error: BaseException) -> str:
    if isinstance(error, APIError):
        return printable(clip(str(error.explanation or error), 500))
    cause = error.__cause__ or error.__context__
    return explain(cause) if cause else printable(clip(str(error), 500))


def remove_container(api: docker.APIClient, container: str) -> None:
    """Remove a container and its anonymous volumes, and wait until it is gone."""
    with suppress(NotFound):
        try:
            api.remove_container(container, v=True, force=True)
        except APIError as error:
            if error.status_code != 409:  # The daemon is removing it already.
                raise
            api.wait(container, timeout=60, condition="removed")


class Container(Channel):
    """A started container that ends, and is removed by the daemon, when its standard input closes."""

    def __init__(self, engine: Engine, config: Mapping[str, Any], host: Mapping[str, Any]) -> None:
        self.id = ""
        self._header = b""
        self._stream = self._owed = 0
        with translated():
            self._api = engine.connect(timeout=120)
            try:
                self._start(config, host)
            except BaseException:
                with suppress(*_FAULTS), closing(self._api):
                    if self.id:
                        remove_container(self._api, self.id)
                raise

    def _start(self, config: Mapping[str, Any], host: Mapping[str, Any]) -> None:
        streams = dict.fromkeys(("OpenStdin", "StdinOnce", "AttachStdin", "AttachStdout", "AttachStderr"), True)
        fixed = {"Tty": False, "Healthcheck": {"Test": ["NONE"]}, "StopSignal": "SIGKILL", "WorkingDir": "/"}
        host = {"AutoRemove": True, "Init": False, "LogConfig": {"Type": "none"}, **host}
        config = {**streams, **fixed, **config, "HostConfig": host}
        self.id = self._api.create_container_from_config(config)["Id"]  # type: ignore[no-untyped-call]
        # Attaching first means that no output can arrive with the response's headers, where the client would drop it.
        self._attached = self._api.attach_socket(self.id, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
        self.socket: socket.socket = getattr(self._attached, "_sock", self._attached)
        self._api.start(self.id)

    def send(self, data: bytes) -> None:
        self.socket.settimeout(PATIENCE)
        self.socket.sendall(data)

    def receive(self, timeout: float) -> list[tuple[int, bytes]]:
        self.socket.settimeout(timeout)
        try:
            data = self.socket.recv(CHUNK)
        except (TimeoutError, BlockingIOError, ssl.SSLWantReadError):
            return []
        if not data:
            raise EOFError
        return list(self._unframe(data))

    def _unframe(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        data, at = self._header + data, 0
        while len(data) - at >= (1 if self._owed else _FRAME.size):
            if self._owed:
                piece = data[at : at + self._owed]
                self._owed -= len(piece)
                at += len(piece)
                yield self._stream, piece
            else:
                self._stream, self._owed = _FRAME.unpack_from(data, at)
                at += _FRAME.size
        self._header = data[at:]

    def hang_up(self) -> None:
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def dispose(self) -> None:
        # If the daemon is gone, the container's labels let a later clean-up find it.
        with suppress(*_FAULTS), closing(self._api), closing(self._attached), closing(self.socket):
            try:
                self._api.wait(self.id, timeout=2, condition="removed")
            except NotFound:
                pass
            except _FAULTS:
                remove_container(self._api, self.id)


def serve_ports(sidecar: Container, ports: Ports) -> dict[int, int]:
    """Hand on the connections that the relay in a container accepts. Gives the number that each port got."""

    def read(timeout: float = 0) -> bytes:
        return b"".join(data for stream, data in sidecar.receive(timeout) if stream == STDOUT)

    def write(data: bytearray) -> int:
        try:
            return sidecar.socket.send(data)
        except (BlockingIOError, ssl.SSLWantWriteError):
            return 0

    def connect(port: int) -> socket.socket:
        ours, theirs = socket.socketpair()
        threading.Thread(target=ports[port], args=(theirs,), daemon=True).start()
        return ours

    def serve(source: int, target: int) -> None:
        with suppress(OSError, EOFError, ValueError):
            Relay(connect).run(source, target, read, write)
        os.close(target)

    try:
        numbers = read(60).split()
    except (OSError, EOFError):
        numbers = []
    if len(numbers) != len(ports):
        raise TransientError("the relay between the sandbox and the harness did not start")
    sidecar.socket.setblocking(False)
    descriptor = sidecar.socket.fileno()
    threading.Thread(target=serve, args=(descriptor, os.dup(descriptor)), daemon=True).start()
    return dict(zip(ports, map(int, numbers), strict=True))
