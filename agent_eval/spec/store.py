"""Pinned content: one tar archive for each hash, which runs share."""

import contextlib
import hashlib
import os
import shutil
import stat
import tarfile
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from agent_eval.core.errors import InputError
from agent_eval.core.files import replacing
from agent_eval.core.pins import Pin
from agent_eval.core.settings import cache_folder, remembered
from agent_eval.spec.tree import CACHES, Item, items

# Every file has this time, so that neither a hash nor an agent can tell when it was written.
MTIME = 1_600_000_000
LARGE = 4 << 20
SETTLED_SECONDS = 3


class _Member(NamedTuple):
    name: str
    regular: bool
    offset: int
    size: int


class Store:
    def __init__(self, say: Callable[[str], None] = lambda _: None) -> None:
        self.say = say
        self._hashes: dict[tuple[Path, frozenset[str]], str] = {}
        self._indexes: dict[str, list[_Member]] = {}

    def pin(self, path: Path, source: str, skip: Collection[str] = CACHES) -> Pin:
        """Keep a file or folder as it is now. A path is read once in the life of a store."""
        key = (path, frozenset(skip))
        if key not in self._hashes:
            try:
                self._hashes[key] = self._keep(items(path, skip))
            except (PermissionError, FileNotFoundError) as error:
                raise InputError(f"{error.filename}: {error.strerror}", "Make it readable, or remove it.") from None
        return Pin(hash=self._hashes[key], name=path.name, source=source)

    def add(self, name: str, files: Mapping[str, bytes], over: Pin | None = None) -> Pin:
        """Keep files that we made ourselves, alone or laid over other content."""
        with tempfile.TemporaryDirectory() as scratch:
            if over:
                self._extract(over, scratch)
            for relative, data in files.items():
                target = Path(scratch, relative)
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(data)
            return Pin(hash=self._keep(items(Path(scratch), ())), name=name, source="generated")

    def archive(self, pin: Pin) -> Path:
        return cache_folder("content") / f"{pin.hash}.tar"

    def folder(self, pin: Pin) -> Path:
        """The content as files on this machine. They are shared: read them, and write nothing there."""
        target = cache_folder("folders") / pin.hash
        if not target.exists():
            with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
                Path(scratch, "content").mkdir()
                self._extract(pin, f"{scratch}/content")
                with contextlib.suppress(OSError):  # Another process got there first.
                    os.rename(f"{scratch}/content", target)
        return target

    def files(self, pin: Pin, limit: int = 1 << 20) -> Iterator[tuple[str, bytes | None]]:
        """Each regular file's path and content. The content is None when it is larger than `limit`."""
        with self.archive(pin).open("rb") as archive:
            for member in self._members(pin):
                if member.regular:
                    archive.seek(member.offset)
                    yield member.name, archive.read(member.size) if member.size <= limit else None

    def names(self, pin: Pin) -> list[str]:
        """The paths of its files and links."""
        return [member.name for member in self._members(pin)]

    def text(self, pin: Pin, name: str | None = None) -> str:
        """A pinned file, or one file of a pinned folder, without byte order mark or carriage returns."""
        try:
            return (self.folder(pin) / (name or pin.name)).read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            where = f"{pin.source}/{name}" if name else pin.source
            raise InputError(f"{where} is not UTF-8 text", "Save it as UTF-8.") from None

    def share(self, pins: Iterable[Pin], folder: Path) -> None:
        """Give a run's folder its own link to each archive, so that it outlives the cache and can be moved."""
        folder.mkdir(exist_ok=True)
        for pin in pins:
            self.link(pin, folder / f"{pin.hash}.tar")

    def link(self, pin: Pin, target: Path) -> None:
        _link(self.archive(pin), target)

    def adopt(self, folder: Path) -> None:
        """Take back what a run's folder holds."""
        for archive in folder.glob("*.tar"):
            _link(archive, cache_folder("content") / archive.name)

    def _members(self, pin: Pin) -> list[_Member]:
        """Parsing an archive's headers takes far longer than reading its files."""
        if pin.hash not in self._indexes:
            with tarfile.open(self.archive(pin)) as archive:
                members = [_Member(m.name, m.isreg(), m.offset_data, m.size) for m in archive if not m.isdir()]
            self._indexes[pin.hash] = members
        return self._indexes[pin.hash]

    def _extract(self, pin: Pin, folder: str) -> None:
        with tarfile.open(self.archive(pin)) as archive:
            archive.extractall(folder, filter="data")

    def _keep(self, content: list[Item]) -> str:
        name = _known_hash(content)
        target = cache_folder("content") / f"{name}.tar"
        if not target.exists():
            with replacing(target) as draft:
                _pack(content, draft)
                if _hash(content) != name:
                    raise InputError("files changed while they were being copied", "Try again when they are at rest.")
        return name


def _known_hash(content: list[Item]) -> str:
    """As git does, large content is not read again while no file of it has been touched."""
    # A file that changed just now could change again within the same tick of its file system's clock.
    settled = time.time_ns() - SETTLED_SECONDS * 10**9
    if sum(item.size for item in content) < LARGE or any(item.stamp[0] > settled for item in content):
        return _hash(content)
    state = hashlib.sha256(ascii(content).encode()).hexdigest()
    return remembered("hashes", state, lambda: _hash(content).encode()).decode()


def _hash(content: list[Item]) -> str:
    total = hashlib.sha256()
    for item in content:
        total.update(os.fsencode(f"{item.name}\0{item.mode}\0{item.size}\0{item.link}\0"))
        if item.size:
            with open(item.path, "rb", buffering=0) as file:
                while chunk := file.read(1 << 20):
                    total.update(chunk)
    return total.hexdigest()[:32]


def _pack(content: list[Item], target: Path) -> None:
    with tarfile.open(target, "w", format=tarfile.GNU_FORMAT) as archive:
        for item in content:
            member = tarfile.TarInfo(item.name)
            member.mode, member.size, member.mtime = stat.S_IMODE(item.mode), item.size, MTIME
            if stat.S_ISREG(item.mode):
                with open(item.path, "rb") as file:
                    archive.addfile(member, file)
            else:
                member.type, member.linkname = (tarfile.SYMTYPE if item.link else tarfile.DIRTYPE), item.link
                archive.addfile(member)


def _link(source: Path, target: Path) -> None:
    if target.exists():
        return
    with replacing(target) as draft:
        try:
            os.link(source, draft)
        except OSError:  # Another file system, or one without hard links.
            shutil.copyfile(source, draft)
