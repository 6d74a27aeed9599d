"""What every sandbox backend offers."""

import socket
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Protocol

WORKSPACE = "/workspace"
TOOLS = "/opt/agent-eval"
"""A folder for what the harness brings along. The image's user owns it."""
HOSTNAME = "sandbox"

Sink = Callable[[bytes], None]


@dataclass(frozen=True)
class Limits:
    memory_mb: int = 4096
    cpus: float = 2
    processes: int = 1024


@dataclass(frozen=True)
class Layout:
    """Anything but the default needs Docker."""

    workspace: str = WORKSPACE
    whole: bool = False
    """Whether changes anywhere in the sandbox count, and not only those in the workspace."""

    @property
    def tracked(self) -> str:
        """The folder to which the paths of changes are relative."""
        return "/" if self.whole else self.workspace


@dataclass(frozen=True)
class Base:
    """What an image starts from. With neither a name nor a Dockerfile, it is our default."""

    name: str | None = None
    dockerfile: str | None = None
    """Its name inside `context`."""
    context: Path | None = None
    """A tar archive, named by its content."""
    layout: Layout = Layout()


@dataclass(frozen=True)
class Unpack:
    """Lay a tar archive over a folder. The archive's file name must change whenever its content does."""

    archive: Path
    into: str


@dataclass(frozen=True)
class Setup:
    """Run a command of the user's in the workspace, on the build network."""

    command: str
    env: Mapping[str, str] = field(default_factory=dict)
    """Seen by this command alone, and kept in no image."""


@dataclass(frozen=True)
class Image:
    """A prepared starting state."""

    id: str
    home: str
    """The home folder of the user that commands run as, who owns it and the workspace."""
    architecture: str
    """As Docker spells it, such as amd64 or arm64."""
    layout: Layout = Layout()


@dataclass(frozen=True)
class Exit:
    code: int
    seconds: float
    timed_out: bool = False
    out_of_memory: bool = False


class Damaged(Exception):
    """What ran inside left the sandbox unusable, or its changes are past a limit. That is the agent's doing."""


class Sandbox(Protocol):
    """Methods raise TransientError when the sandbox is lost from outside, and Damaged when it is broken from inside."""

    layout: Layout
    ports: Mapping[int, int]
    """The number that each port asked for has on the loopback. It differs only if an open network had it taken."""

    def run(
        self,
        command: str,
        *,
        timeout: float,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        stdout: Sink | None = None,
        stderr: Sink | None = None,
        paused: Callable[[], float] | None = None,
    ) -> Exit:
        """Run `sh -c command` in the workspace. On return, every process that it started has ended.

        `paused` gives the seconds so far that count neither against the timeout nor in `Exit.seconds`.
        """

    def interrupt(self) -> None:
        """From any thread, end the running command as at its timeout; if none is running, the next one."""

    def size_at_start(self, path: str) -> int | None:
        """The size of a regular file of the image, by its path as a change has it. Costs no round trip."""

    def write(self, files: Mapping[str, bytes]) -> None:
        """Write files, making their folders. A path is absolute, or relative to the workspace."""

    def unpack(self, archive: IO[bytes], into: str) -> None:
        """Lay a trusted tar archive over a folder, making the folder if need be."""

    def read(self, paths: Iterable[str], limit: int) -> dict[str, bytes]:
        """The regular files among the paths, leaving out any that is larger than `limit` bytes."""

    def listing(self, folder: str = ".") -> dict[str, int]:
        """The size of every regular file below a folder, by relative path."""

    def save_changes(self, target: IO[bytes]) -> None:
        """Write how the tracked folder differs from the image's, in the form that `sandbox.changes` reads."""

    def apply_changes(self, source: IO[bytes]) -> None:
        """Repeat saved changes here. Nothing outside the tracked folder is touched, whatever they hold."""


class Backend(Protocol):
    name: str
    description: str
    """Such as the daemon's address and version."""

    def prepare(self, base: Base | Image, steps: Sequence[Unpack | Setup]) -> Image:
        """Make an image, or find it in the cache. Safe to call from several threads and processes at once."""

    def start(
        self,
        image: Image,
        limits: Limits,
        *,
        open_network: bool = False,
        ports: Mapping[int, Callable[[socket.socket], None]] | None = None,
    ) -> AbstractContextManager[Sandbox]:
        """A fresh sandbox. Each connection to one of `ports` on its loopback is handed to that port's function."""

    def has(self, image: str) -> bool:
        """Whether a prepared image with this id is here."""

    def save(self, prepared: Sequence[str], target: IO[bytes]) -> None:
        """Write prepared images, for a backend of the same name on another machine to `load`."""

    def load(self, source: IO[bytes]) -> None: ...

    def capacity(self, limits: Limits) -> int:
        """How many sandboxes fit at once."""

    def close(self) -> None:
        """End every sandbox that is still running, and wait until they are gone. May be called from any thread."""
