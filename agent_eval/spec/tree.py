"""Which files of a folder count as its content."""

import os
import stat
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from agent_eval.core.errors import InputError

MOST_FILES = 500_000
MOST_BYTES = 4 << 30

HISTORY = frozenset({".git", ".hg", ".svn"})
CACHES = frozenset({"__pycache__", ".pytest_cache", ".DS_Store"})


class Item(NamedTuple):
    name: str
    """The path inside the content."""
    path: str
    mode: int
    size: int
    link: str = ""
    stamp: tuple[int, int, int] = (0, 0, 0)
    """When a file or its inode last changed, in nanoseconds, then its device and inode."""


def items(root: Path, skip: Collection[str]) -> list[Item]:
    """Everything in a folder in a fixed order, or one file. History is left out, and so is any name in `skip`.

    A name in `skip` that starts with a slash is skipped at the top only.
    """
    found, size = [], 0
    top = os.path.realpath(root)
    for item in _walk(top, {*HISTORY, *skip}) if root.is_dir() else [_item(root.name, top, top)]:
        found.append(item)
        size += item.size
        if len(found) > MOST_FILES or size > MOST_BYTES:
            raise InputError(
                f"{root} holds more than {MOST_FILES:,} files or {MOST_BYTES >> 30} GB",
                "Leave dependencies and data out of it, and install them with `setup` or in the image.",
            )
    return sorted(found)


def _walk(top: str, skip: Collection[str]) -> Iterator[Item]:
    folders = [""]
    while folders:
        folder = folders.pop()
        for name in os.listdir(f"{top}/{folder}"):
            if name not in skip and f"/{folder}{name}" not in skip:
                item = _item(folder + name, f"{top}/{folder}{name}", top)
                if stat.S_ISDIR(item.mode):
                    folders.append(f"{item.name}/")
                yield item


def _item(name: str, path: str, top: str) -> Item:
    status = os.lstat(path)
    if stat.S_ISLNK(status.st_mode):
        link = os.readlink(path)
        leaves = os.path.normpath(os.path.join(os.path.dirname(name), link)).split("/")[0] in ("", "..")
        if leaves or not Path(os.path.realpath(path)).is_relative_to(top):
            remedy = "Copy what it points to, or make it a relative link that stays inside."
            raise InputError(f"the link {path} points to {link}, which a copy of the folder would not have", remedy)
        return Item(name, path, stat.S_IFLNK | 0o777, 0, link)
    if stat.S_ISDIR(status.st_mode):
        return Item(name, path, stat.S_IFDIR | 0o755, 0)
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path} is a socket, pipe or device", "Remove it: only files, folders and links are copied.")
    # As in git, only the executable bit counts, so that the hash does not depend on anyone's umask.
    mode = stat.S_IFREG | (0o755 if status.st_mode & stat.S_IXUSR else 0o644)
    return Item(
        name,
        path,
        mode,
        status.st_size,
        "",
        (max(status.st_ctime_ns, status.st_mtime_ns), status.st_dev, status.st_ino),
    )
