"""One worker process, as the harness sees it."""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from agent_eval.core.endings import Ending
from agent_eval.core.text import Capture

LONGEST_REPLY = 64 << 20
IMPORT_SECONDS = 300

_START = (
    f"import sys; sys.path.append({str(Path(__file__).parents[3])!r}); "
    "from agent_eval.agents.workers.child import main; sys.path.pop(); main()"
)

Answer = Callable[[Any], object]


@dataclass(frozen=True)
class Setup:
    load: Sequence[str] = ()
    """Names to import before any call's time starts, as `module:name` or `module.Class`."""
    path: Sequence[Path] = ()
    """Put in front of the import path."""
    env: Mapping[str, str] = field(default_factory=dict)
    """Added to our own environment."""
    cwd: Path | None = None
    build: Sequence[str] = ()
    """As `load`, and classes among them are built then too."""


class Result(NamedTuple):
    ending: Ending
    """FINISHED, RAISED, CRASHED or TIMEOUT."""
    value: Any = None
    reason: str = ""
    seconds: float = 0
    printed: str = ""
    """Standard output and error, with the traceback of an exception."""


class _Ended(Exception):
    pass


class Worker:
    """Used by one thread at a time, but any thread may `kill` it."""

    def __init__(self, setup: Setup, template: "Worker | None" = None, *, as_template: bool = False) -> None:
        (self._channel, channel), (self._lifeline, lifeline) = socket.socketpair(), socket.socketpair()
        self._output, output = socket.socketpair()
        self._process = None
        self._poll = select.poll()
        self._poll.register(self._channel, select.POLLIN)
        self._poll.register(self._output, select.POLLIN)
        self.alive = True
        self.last_seconds = 0.0
        self.facts: dict[str, Any] = {}
        """What it said of itself once it had loaded."""
        with channel, lifeline, output:
            passed = [channel.fileno(), lifeline.fileno()]
            if template:
                socket.send_fds(template._channel, [b"+"], [*passed, output.fileno()])
                return
            # In a session of its own, Ctrl-C reaches only the harness, which decides what becomes of the trial.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-c", _START, *map(str, passed)],
                stdin=subprocess.DEVNULL,
                stdout=output.fileno(),
                stderr=output.fileno(),
                pass_fds=passed,
                cwd=setup.cwd,
                env={**os.environ, **setup.env},
                start_new_session=True,
            )
        names = {"load": [*setup.load], "build": [*setup.build]}
        self._send({**names, "path": [*map(str, setup.path)], "template": as_template})

    def loaded(self) -> Result:
        """Wait for its imports. Call this once, before anything else."""
        return self._result(IMPORT_SECONDS, None)

    def call(self, name: str, *arguments: object, timeout: float, answer: Answer | None = None) -> Result:
        """Call a function, or a class's `run`, sync or async, with JSON data.

        `answer` is called on this thread for each `inside.ask`, and its time does not count.
        After a crash, a timeout or an exception from `answer`, the worker is dead.
        """
        self._send([name, arguments])
        result = self._result(timeout, answer)
        self.last_seconds = result.seconds
        return result

    def kill(self) -> None:
        """End it, with all that it started. The same happens when our own process dies."""
        self.alive = False
        with contextlib.suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    def dismiss(self) -> None:
        """Let an idle worker end by itself. `close` gives it a moment."""
        with contextlib.suppress(OSError):
            self._channel.shutdown(socket.SHUT_WR)

    def close(self, patience: float = 0) -> None:
        self._lifeline.settimeout(patience)
        with contextlib.suppress(OSError):
            self._lifeline.recv(1, socket.MSG_PEEK)
        self._lifeline.settimeout(None)
        self._exit_code()
        for end in (self._channel, self._lifeline, self._output):
            end.close()
        if self._process:
            self._process.wait()

    def _send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # It has died, which reading will tell.
            self._channel.sendall(json.dumps(message).encode() + b"\n")

    def _result(self, timeout: float, answer: Answer | None) -> Result:
        printed, clock = Capture(1 << 18), _Clock(timeout, self.facts.get("pid"))
        try:
            while "ask" in (message := self._receive(clock, printed)):
                asked = time.monotonic()
                self._send(answer(message["ask"]) if answer else None)
                clock.start += time.monotonic() - asked
        except BaseException as error:
            self.kill()
            if not isinstance(error, _Ended):
                raise
            return Result(error.args[0], None, error.args[1], clock.spent(), printed.text())
        self.facts = self.facts or message
        ending = Ending.RAISED if "raised" in message else Ending.FINISHED
        return Result(ending, message.get("value"), message.get("raised", ""), message["seconds"], printed.text())

    def _receive(self, clock: "_Clock", printed: Capture) -> dict[str, Any]:
        line = bytearray()
        while not line.endswith(b"\n"):
            if (left := clock.left()) <= 0:
                raise _Ended(Ending.TIMEOUT, f"timed out after {clock.limit:g} s")
            ready = dict(self._poll.poll(min(left, _Clock.TICK) * 1000))
            # Output is read first, so that all of it is counted to the call that wrote it.
            if self._output.fileno() in ready:
                if chunk := self._output.recv(1 << 16):
                    printed.write(chunk)
                else:
                    self._poll.unregister(self._output)
            elif ready:
                line += self._read()
                if len(line) > LONGEST_REPLY:
                    raise _Ended(Ending.CRASHED, f"the reply is larger than {LONGEST_REPLY >> 20} MB")
        try:
            return dict(json.loads(line))
        except (ValueError, TypeError):
            raise _Ended(Ending.CRASHED, "the process wrote over its line to the harness") from None

    def _read(self) -> bytes:
        with contextlib.suppress(ConnectionError):
            if chunk := self._channel.recv(1 << 16):
                return chunk
        raise _Ended(Ending.CRASHED, f"the process {_exit_words(self._exit_code())}")

    def _exit_code(self) -> int:
        self.kill()
        said = b""
        with contextlib.suppress(ConnectionError):
            while chunk := self._lifeline.recv(16):
                said += chunk
        return int(said or -signal.SIGKILL)


def _exit_words(code: int) -> str:
    return f"exited with code {code}" if code >= 0 else f"was ended by signal {-code} ({signal.strsignal(-code)})"


class _Clock:
    """A call's time, less what it spent queueing for a processor: trials at once must not time each other out."""

    TICK = 0.05

    def __init__(self, limit: float, pid: int | None) -> None:
        self.limit = limit
        self.start = self._looked = time.monotonic()
        self._pid = pid
        self._queued: float | None = None

    def spent(self) -> float:
        return time.monotonic() - self.start

    def left(self) -> float:
        if self._pid and time.monotonic() - self._looked >= self.TICK:
            self._looked = time.monotonic()
            with contextlib.suppress(OSError, IndexError):  # Only Linux tells.
                queued = int(Path(f"/proc/{self._pid}/schedstat").read_bytes().split()[1]) / 1e9
                self.start += queued - (queued if self._queued is None else self._queued)
                self._queued = queued
        return self.limit - self.spent()
