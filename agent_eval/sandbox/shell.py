"""Talking to the shell that is a sandbox's first process.

A script goes in on standard input. Its output comes back on the two output streams, each ended by a random marker and
a short note. That costs a millisecond where `docker exec` costs dozens, and needs nothing in the image but `sh`.
"""

import math
import os
import secrets
import shlex
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import IO

from agent_eval.core.errors import TransientError
from agent_eval.core.text import Capture, printable
from agent_eval.sandbox.protocol import HOSTNAME, Damaged, Sink

STDOUT, STDERR = 1, 2
PATIENCE = 600
"""Seconds for one step of our own, such as unpacking an archive."""
GRACE = 15
"""Seconds that a sandbox has to end its processes once told to."""
CHUNK = 1 << 18
_NOTE = 16
_TICK = 0.1

# Descriptor 3 is the script's source and 4 the real standard error; the shell's own remarks ("Killed") are dropped.
# `kill -9 -1` is safe only in a PID namespace of our own, hence the first line. BusyBox reaps orphans only while
# it waits for a child of its own, hence the subshell in the sweep; it is rare, since a fork loop may have left no room.
_PRELUDE = f"""
[ $$ = 1 ] || exit
exec 3<&0 4>&2 2>/dev/null
umask 022
trap : HUP INT TERM
[ -s /etc/hosts ] || printf '127.0.0.1 localhost {HOSTNAME}\\n::1 localhost\\n' >/etc/hosts
_enter() {{ cd "$1" 2>/dev/null || {{ chmod u+rwx "$1" && cd "$1"; }}; }}
_watch() {{ {{ read -r _line <&3; kill -9 -1; }} & }}
_sweep() {{
    _status=$?
    kill -9 -1; wait
    _turns=0
    while kill -9 -1; do jobs >/dev/null; _turns=$((_turns + 1)); [ $((_turns % 2000)) != 0 ] || ( : ); done
    [ $_status = 0 ] || for _file in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
        while read -r _key _value; do [ "$_key" != oom_kill ] || _kills=$_value; done <$_file
    done
    return $_status
}}
_kills=0
"""


class Channel(ABC):
    """The standard streams of a sandbox's first process."""

    was_cut = False

    @abstractmethod
    def send(self, data: bytes) -> None: ...

    @abstractmethod
    def receive(self, timeout: float) -> Iterable[tuple[int, bytes]]:
        """Pieces of output, each with its stream's number; none if the time passes. Raises EOFError at the end."""

    @abstractmethod
    def hang_up(self) -> None: ...

    @abstractmethod
    def dispose(self) -> None:
        """After `cut`, wait until the sandbox is gone."""

    def cut(self) -> None:
        """End the sandbox without waiting. May be called from any thread, and again."""
        self.was_cut = True
        self.hang_up()


@dataclass(frozen=True)
class Reply:
    code: int
    memory_kills: int
    """How many processes the memory limit has ended in this sandbox so far."""
    stopped: bool


class Marked:
    """Passes a stream on to a sink, taking out the notes that follow a marker."""

    def __init__(self, marker: bytes, sink: Sink | None) -> None:
        self._marker = marker
        self._sink = sink
        self._held = b""

    def feed(self, data: bytes) -> Iterator[list[bytes]]:
        data, size = self._held + data, len(self._marker) + _NOTE
        while 0 <= (at := data.find(self._marker)) <= len(data) - size:
            self._pass(data[:at])
            yield data[at + len(self._marker) : at + size].split()
            data = data[at + size :]
        if at < 0:
            # The marker's first byte occurs in it only once, so only the last such byte can begin one.
            at = data.rfind(self._marker[:1], -len(self._marker))
            if at < 0 or not self._marker.startswith(data[at:]):
                at = len(data)
        self._pass(data[:at])
        self._held = data[at:]

    def _pass(self, data: bytes) -> None:
        if data and self._sink:
            self._sink(data)


class Upload:
    """The rest of a seekable file, on its way into a sandbox."""

    def __init__(self, source: IO[bytes]) -> None:
        self.source = source
        start = source.tell()
        size = source.seek(0, os.SEEK_END) - start
        source.seek(start)
        self.command = f"head -c {size}"
        """Prints it. A script must run this once, after `_note ready`, or the shell would take it for commands."""


class Shell:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._prelude = _PRELUDE
        self._failure: Exception | None = None

    def check(self, script: str, purpose: str, *, upload: Upload | None = None, stdout: Sink | None = None) -> None:
        """Run a script of our own in a subshell. Raises Damaged if it fails."""
        errors = Capture(1000)
        ends = time.monotonic() + PATIENCE
        sinks = {STDOUT: stdout, STDERR: errors.write}
        reply = self.call(f"( {script}\n) 2>&4", sinks, lambda: time.monotonic() > ends, upload)
        if reply.code:
            raise Damaged(f"could not {purpose}: {printable(errors.text()).strip() or f'exit code {reply.code}'}")

    def call(
        self, script: str, sinks: Mapping[int, Sink | None], overdue: Callable[[], bool], upload: Upload | None = None
    ) -> Reply:
        """Run a script. Once it is overdue and has said `_note running`, send the line that `_watch` waits for."""
        if self._failure:
            raise self._failure
        try:
            return self._await(self._begin(script, sinks), overdue, upload)
        except BaseException as error:
            # Unread output or unsent input would be taken for part of the next exchange.
            self._failure = error if isinstance(error, Damaged) else _lost()
            self._channel.cut()
            raise

    def _begin(self, script: str, sinks: Mapping[int, Sink | None]) -> dict[int, Marked]:
        word = secrets.token_hex(12)
        # One compound command, so that the shell has read all of it before anything else reads its input.
        self._send(
            encode(
                f"{self._prelude}{{ _note() {{ printf '\\036{word}%-{_NOTE}s' \"$*\"; }}; trap '_note broken' EXIT\n"
                f"{script}\n_note $? $_kills; _note >&4; trap - EXIT; }}\n"
            )
        )
        self._prelude = ""
        return {number: Marked(b"\x1e" + word.encode(), sink) for number, sink in sinks.items()}

    def _await(self, streams: Mapping[int, Marked], overdue: Callable[[], bool], upload: Upload | None) -> Reply:
        endings: dict[int, list[bytes]] = {}
        give_up = math.inf
        stoppable = False
        while len(endings) < len(streams):
            if give_up == math.inf and overdue():
                give_up = time.monotonic() + GRACE
            if time.monotonic() > give_up:
                raise Unresponsive("the sandbox stopped answering")
            if stoppable and give_up < math.inf:
                self._send(b"\n")
                stoppable = False
            for number, note in self._notes(streams):
                if note == [b"ready"] and upload:
                    while chunk := upload.source.read(CHUNK):
                        self._send(chunk)
                elif note == [b"running"]:
                    stoppable = True
                elif number == STDOUT and not (len(note) == 2 and b"".join(note).isdigit()):
                    raise Damaged("the sandbox's shell was broken from inside")
                else:
                    endings[number] = note
        code, kills = map(int, endings[STDOUT])
        return Reply(code, kills, stopped=give_up < math.inf)

    def _send(self, data: bytes) -> None:
        try:
            self._channel.send(data)
        except OSError as error:
            raise _lost() from error

    def _notes(self, streams: Mapping[int, Marked]) -> list[tuple[int, list[bytes]]]:
        """Pass on the output that comes within a tick, and give the notes in it."""
        try:
            pieces = self._channel.receive(_TICK)
        except (OSError, EOFError, ValueError) as error:  # The last, from a stream that was closed under us.
            raise _lost() from error
        # Hanging up kills the command, which must not pass for a crash of its own.
        if self._channel.was_cut:
            raise _lost()
        return [(number, note) for number, data in pieces for note in streams[number].feed(data)]


class Unresponsive(Damaged):
    """The sandbox did not end its processes when told to, and was ended as a whole."""


def _lost() -> TransientError:
    return TransientError("the sandbox was lost: it was ended from outside, or its engine went away")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def enter(folder: str) -> str:
    """A script line that changes to a folder, opening it if it was closed."""
    return f"_enter {shlex.quote(folder)} || exit\n"


def for_each(command: str, paths: Iterable[str]) -> str:
    """Script lines that give all the paths to a command, in batches that fit a command line, and exit on failure."""
    batches: list[list[str]] = []
    room = 0
    for word in map(shlex.quote, paths):
        if room < len(word):
            batches.append([])
            room = 30_000
        batches[-1].append(word)
        room -= len(word) + 9
    return "".join(f"{command} {' '.join(batch)} || exit\n" for batch in batches)
