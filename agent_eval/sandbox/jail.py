"""The harness's side of a local sandbox: what it may see of this machine, and the streams of its shell."""

import glob
import marshal
import os
import select
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from agent_eval.core.errors import TransientError
from agent_eval.core.settings import cache_folder
from agent_eval.sandbox.base import Ports
from agent_eval.sandbox.protocol import HOSTNAME, TOOLS, WORKSPACE, Limits
from agent_eval.sandbox.relay import MAX_CONNECTIONS
from agent_eval.sandbox.shell import CHUNK, PATIENCE, STDERR, STDOUT, Channel

HOME = "/home/agent"
VENV = "/opt/venv"
FOLDERS = {"workspace": WORKSPACE, "home": HOME, "opt": str(Path(TOOLS).parent)}
"""The parts of a prepared state, and where a sandbox has them."""

_USER, _NOBODY = 1000, 65534
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
_ETC = (
    "alternatives ca-certificates crypto-policies fonts java* ld.so.cache mime.types os-release pki/ca-trust "
    "pki/tls/cert.pem pki/tls/certs protocols services ssl/cert.pem ssl/certs ssl/openssl.cnf"
)
_FILES = {
    "/etc/passwd": f"agent:x:{_USER}:{_USER}::{HOME}:/bin/sh\nnobody:x:{_NOBODY}:{_NOBODY}::/:/bin/false\n",
    "/etc/group": f"agent:x:{_USER}:\nnogroup:x:{_NOBODY}:\n",
    "/etc/hosts": f"127.0.0.1 localhost {HOSTNAME}\n::1 localhost\n",
    "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}
_DEVICE_LINKS = {
    "/dev/fd": "/proc/self/fd",
    "/dev/stdin": "fd/0",
    "/dev/stdout": "fd/1",
    "/dev/stderr": "fd/2",
    "/dev/ptmx": "pts/ptmx",
}
_ENV = {"HOME": HOME, "LANG": "C.UTF-8", "PATH": f"{VENV}/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"}


def interpreter() -> Path:
    """The Python behind the harness's own virtual environment."""
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


def owner() -> tuple[int, int]:
    """Who a sandbox runs as on the host. The kernel holds root to no limit on processes."""
    return (_NOBODY, _NOBODY) if os.geteuid() == 0 else (os.geteuid(), os.getegid())


def view(hidden: Iterable[Path]) -> dict[str, Any]:
    """What a sandbox shows of this machine."""
    links = {path: os.readlink(path) for path in _SYSTEM if os.path.islink(path)}
    shown = [Path(path) for path in _SYSTEM if path not in links]
    prefix = Path(sys.base_prefix).resolve()
    # Not the whole prefix, which may be a folder such as ~/.local.
    python = [prefix / "lib", prefix / "lib64", prefix / "include", interpreter()]
    shown += [path for path in python if not any(map(path.is_relative_to, shown))]
    shown = [path for path in shown if path.exists()]
    private = {path.resolve() for path in (*hidden, Path.home(), cache_folder(), Path(__file__).parents[1])}
    # A home that is itself a system folder, as some service accounts have, holds nothing of theirs.
    inside = {path for path in private - {*shown} if path.is_dir() and any(map(path.is_relative_to, shown))}
    etc = [path for pattern in _ETC.split() for path in glob.glob(f"/etc/{pattern}") if os.path.exists(path)]
    return {
        "shown": [*map(str, shown), *etc],
        "masked": sorted(str(path) for path in inside if inside.isdisjoint(path.parents)),
        "links": links | _DEVICE_LINKS,
    }


class Jail(Channel):
    """A confined shell on a prepared state. With `writable` it changes that state, and otherwise a passing copy."""

    def __init__(
        self, seen: Mapping[str, Any], state: Path, limits: Limits, *, writable: bool, open_network: bool, ports: Ports
    ) -> None:
        plan = {
            **seen,
            "stage": str(cache_folder("stage")),
            "state": str(state),
            "writable": writable,
            "folders": FOLDERS,
            "files": _FILES | (_network_files() if open_network else {}),
            "env": _ENV,
            "hostname": HOSTNAME,
            "user": _USER,
            "root": os.geteuid() == 0,
            "memory": limits.memory_mb << 20,
            "processes": limits.processes,
            "open_network": open_network,
            "ports": list(ports),
        }
        self._servers: list[socket.socket] = []
        message = marshal.dumps(plan)
        self._spawn(len(message))
        try:
            self._greet(message, len(ports))
        except (OSError, EOFError) as error:
            self.cut()
            complaint = self._process.communicate()[1].decode(errors="replace").strip()
            self.dispose()
            raise TransientError(f"a local sandbox could not start: {complaint or error}") from error
        self.ports = {port: server.getsockname()[1] for port, server in zip(ports, self._servers, strict=True)}
        for server, callback in zip(self._servers, ports.values(), strict=True):
            threading.Thread(target=_accept, args=(server, callback), daemon=True).start()

    def _spawn(self, size: int) -> None:
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(PATIENCE)
        command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("confine.py")), str(size)]
        with theirs:
            self._process = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
                start_new_session=True,
            )
        assert self._process.stdout and self._process.stderr
        self._pipes = {STDOUT: self._process.stdout, STDERR: self._process.stderr}
        self._events = select.poll()
        for pipe in self._pipes.values():
            self._events.register(pipe, select.POLLIN)

    def _greet(self, plan: bytes, ports: int) -> None:
        self._socket.sendall(plan)
        if not self._socket.recv(1):
            raise EOFError
        _map_users(self._process.pid)
        for pipe in self._pipes.values():
            # Or /dev/stdout could not be opened.
            os.fchown(pipe.fileno(), *owner())
        self._socket.sendall(b"M")
        answer, descriptors, _, _ = socket.recv_fds(self._socket, 1, ports)
        self._servers = [socket.socket(fileno=descriptor) for descriptor in descriptors]
        if not answer:
            raise EOFError
        self.layered = answer == b"L"

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def receive(self, timeout: float) -> list[tuple[int, bytes]]:
        ready = dict(self._events.poll(timeout * 1000))
        pieces = [(n, os.read(pipe.fileno(), CHUNK)) for n, pipe in self._pipes.items() if pipe.fileno() in ready]
        if pieces and not any(data for _, data in pieces):
            raise EOFError
        return pieces

    def hang_up(self) -> None:
        for sock in (self._socket, *self._servers):
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)

    def dispose(self) -> None:
        self._process.wait()
        for sock in (self._socket, *self._servers):
            sock.close()
        for pipe in self._pipes.values():
            pipe.close()


def _network_files() -> dict[str, str]:
    paths = (Path("/etc/resolv.conf"), Path("/etc/hosts"))
    return {str(path): _FILES.get(str(path), "") + path.read_text(errors="replace") for path in paths if path.exists()}


def _map_users(pid: int) -> None:
    root = os.geteuid() == 0
    if not root:
        Path(f"/proc/{pid}/setgroups").write_text("deny")
    for name, outside in zip(("uid_map", "gid_map"), owner(), strict=True):
        # Root stays mapped so that the launcher can reach the cache and the interpreter before it gives root up.
        Path(f"/proc/{pid}/{name}").write_text(f"{_USER} {outside} 1\n" + "0 0 1\n" * root)


def _accept(server: socket.socket, callback: Callable[[socket.socket], None]) -> None:
    connections: list[socket.socket] = []
    with suppress(OSError):
        while True:
            connection = server.accept()[0]
            connections = [other for other in connections if other.fileno() >= 0]
            if len(connections) >= MAX_CONNECTIONS:
                connection.close()
                continue
            connections.append(connection)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=callback, args=(connection,), daemon=True).start()
