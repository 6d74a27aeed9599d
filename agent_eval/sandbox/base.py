"""What both backends do alike: cache prepared images, run their steps, and keep track of sandboxes."""

import hashlib
import json
import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TypeVar

from filelock import FileLock

from agent_eval.core.errors import InfrastructureError, InputError, TransientError
from agent_eval.core.secrets import Secrets
from agent_eval.core.settings import cache_folder
from agent_eval.core.text import Capture, clip, printable
from agent_eval.sandbox import settings, tree
from agent_eval.sandbox.lease import Lease
from agent_eval.sandbox.protocol import Damaged, Image, Limits, Sandbox, Setup, Unpack
from agent_eval.sandbox.session import Session
from agent_eval.sandbox.shell import Channel

SETUP_SECONDS = 1800
_ENDING_AT_ONCE = 8
_FORMAT = 1
"""Raise it when the same steps come to make a different image."""

Steps = Sequence[Unpack | Setup]
Ports = Mapping[int, Callable[[socket.socket], None]]
C = TypeVar("C", bound=Channel)


class BaseBackend(ABC):
    name: str
    description: str

    def __init__(self) -> None:
        self.lease = Lease()
        self._starts: dict[Image, tree.Tree] = {}
        self._changed = threading.Condition()
        self._running: set[Channel] = set()
        self._unfinished = 0
        self._ending = 0
        self._closed = False

    @abstractmethod
    def _launch(
        self, stack: ExitStack, image: Image, limits: Limits, open_network: bool, ports: Ports
    ) -> tuple[Session, bool]:
        """A new sandbox, and whether its files are the image's own rather than copies with new inodes."""

    @contextmanager
    def start(
        self, image: Image, limits: Limits, *, open_network: bool = False, ports: Ports | None = None
    ) -> Iterator[Sandbox]:
        with ExitStack() as stack:
            session, layered = self._launch(stack, image, limits, open_network, ports or {})
            session.layered = layered
            start = self._starts.get(image) if layered else None
            session.start = _scan_start(session) if start is None else start
            if layered:
                self._starts[image] = session.start
            yield session

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for channel in list(self._running):
                self._end(channel)
            self._changed.wait_for(lambda: not self._unfinished)
            self.lease.release()

    @contextmanager
    def tracked(self, launch: Callable[[], C]) -> Iterator[C]:
        """A channel that ends with the block or with the backend. Its removal goes on in the background."""
        with self._changed:
            self._changed.wait_for(lambda: self._ending < _ENDING_AT_ONCE)
            self._require_open()
            self._unfinished += 1
        try:
            channel = launch()
        except BaseException:
            self._finish()
            raise
        try:
            with self._changed:
                self._running.add(channel)
                self._require_open()
            yield channel
        finally:
            self._end(channel)

    def claim(self, key: str) -> AbstractContextManager[object]:
        """The sole right, among threads and processes, to look for a cached image and to make it."""
        with self._changed:
            self._require_open()
            self.lease.use(key)
        return FileLock(cache_folder("locks") / key)

    def _require_open(self) -> None:
        if self._closed:
            raise TransientError("the sandboxes are being shut down")

    def _end(self, channel: Channel) -> None:
        with self._changed:
            if channel in self._running:
                self._running.remove(channel)
                channel.cut()
                self._ending += 1
                threading.Thread(target=self._dispose, args=(channel,), daemon=True).start()

    def _dispose(self, channel: Channel) -> None:
        try:
            channel.dispose()
        finally:
            with self._changed:
                self._ending -= 1
                self._finish()

    def _finish(self) -> None:
        with self._changed:
            self._unfinished -= 1
            self._changed.notify_all()


def _scan_start(session: Session) -> tree.Tree:
    try:
        return tree.scan(session.shell, session.layout.tracked)
    except Damaged as error:
        raise InfrastructureError(f"the sandbox is unusable before anything has run in it: {error}") from error


def cache_key(origin: object, steps: Steps = ()) -> str:
    recipe = [
        [step.archive.name, step.into] if isinstance(step, Unpack) else [step.command, dict(step.env)] for step in steps
    ]
    return hashlib.sha256(json.dumps([_FORMAT, origin, recipe], sort_keys=True).encode()).hexdigest()[:32]


def run_steps(session: Session, steps: Steps, env: Mapping[str, str], *, derived: bool) -> None:
    """Files keep their archive's times until something has run that may have compiled them."""
    touch = derived
    try:
        for step in steps:
            if isinstance(step, Unpack):
                with step.archive.open("rb") as archive:
                    session.unpack(archive, step.into, touch=touch)
            else:
                _set_up(session, step, env)
                touch = True
    except Damaged as error:
        raise InputError(
            f"the sandbox's image could not be prepared: {error}",
            "Check that no file is laid over a folder, that the disk has room, and that set-up keeps sh and tar.",
        ) from error


def lend_certificates(sandbox: Sandbox) -> dict[str, str]:
    """For a command of the user's that downloads things: the variables with which it trusts what the user does."""
    if not (certificates := settings.ca_bundle()):
        return {}
    sandbox.write({settings.CA_PATH: certificates})
    return dict.fromkeys(settings.CA_VARIABLES, settings.CA_PATH)


def _set_up(session: Session, step: Setup, env: Mapping[str, str]) -> None:
    env = {**env, **lend_certificates(session)}
    output = Capture(6000)
    ending = session.run(
        step.command, timeout=SETUP_SECONDS, env={**env, **step.env}, stdout=output.write, stderr=output.write
    )
    if ending.code or ending.timed_out:
        how = f"took more than {SETUP_SECONDS:,} seconds" if ending.timed_out else f"exited with code {ending.code}"
        secrets = Secrets()
        for value in step.env.values():
            secrets.mask(value)
        tail = secrets.scrub_text(output.text())[-2000:].rstrip()
        raise InputError(
            printable(f"the set-up command `{clip(step.command, 200)}` {how}:\n{tail}"),
            "Correct the command. If it could not reach the network, see AGENT_EVAL_BUILD_NETWORK and "
            "AGENT_EVAL_CA_BUNDLE in docs/sandboxes.md.",
        )
    session.shell.check(f"rm -f {settings.CA_PATH}", "remove the certificates")
