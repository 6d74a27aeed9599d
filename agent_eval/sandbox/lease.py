"""Telling what a living harness uses from what a dead one left behind.

Each backend holds a lock on a folder of its own, and labels its containers with that folder's name. The kernel drops
the lock however the process ends, and unlike a process id it is never reused.
"""

import hashlib
import os
import secrets
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from agent_eval.core.settings import cache_folder


def cache_id() -> str:
    """Names this machine's cache to a daemon that other people may use too."""
    return hashlib.sha256(os.fsencode(f"{socket.gethostname()}:{cache_folder()}")).hexdigest()[:16]


class Lease:
    def __init__(self) -> None:
        self.name = secrets.token_hex(8)
        self._registry = _registry()
        with self._registry:
            self.folder = cache_folder("leases", self.name)
            """For temporary files."""
            self._lock = FileLock(self.folder / "lock", thread_local=False)
            self._lock.acquire()

    def use(self, key: str) -> None:
        """Keep a cached image from being cleaned away while this lease lasts."""
        with self._registry:
            (self.folder / f"{key}.used").touch()

    def release(self) -> None:
        with self._registry:
            self._lock.release()
            remove_tree(self.folder)


class Survey(NamedTuple):
    living: set[str]
    """The names of the leases that are held."""
    used: set[str]
    """The keys of the images that they use."""
    dead: list[Path]


@contextmanager
def survey() -> Iterator[Survey]:
    """No lease begins or takes up an image during the block."""
    with _registry():
        folders = set(filter(Path.is_dir, cache_folder("leases").iterdir()))
        living = set(filter(_is_held, folders))
        used = {mark.stem for folder in living for mark in folder.glob("*.used")}
        yield Survey({folder.name for folder in living}, used, sorted(folders - living))


def remove_tree(folder: Path) -> None:
    """Remove a folder, though a set-up command may have made parts of it read-only."""
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            if not path.is_symlink():
                with suppress(OSError):
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


def _registry() -> FileLock:
    return FileLock(cache_folder("locks") / "leases")


def _is_held(folder: Path) -> bool:
    try:
        with FileLock(folder / "lock", blocking=False):
            return False
    except Timeout:
        return True
