"""The saved form of what an agent changed: one uncompressed tar archive, deletions first.

Names and link targets stand only in PAX records, which no checksum covers, so that a secret in one can be masked.
A deletion is a character device, as in an overlay file system.
"""

import io
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO, Literal

from agent_eval.sandbox.protocol import Damaged
from agent_eval.sandbox.shell import CHUNK, decode, encode

MAX_BYTES = 1 << 30
MAX_CHANGES = 200_000

Kind = Literal["file", "symlink", "directory", "deleted"]
_TYPES: dict[Kind, bytes] = {
    "file": tarfile.REGTYPE,
    "symlink": tarfile.SYMTYPE,
    "directory": tarfile.DIRTYPE,
    "deleted": tarfile.CHRTYPE,
}
_END = bytes(2 * tarfile.BLOCKSIZE)
_KINDS = {code: kind for kind, code in _TYPES.items()}


@dataclass(frozen=True)
class Change:
    path: str
    """Relative to the tracked folder. Bytes that are not UTF-8 are surrogate escapes."""
    kind: Kind
    mode: int = 0
    size: int = 0
    content: IO[bytes] = field(default_factory=io.BytesIO)
    """A file's bytes or a link's target. Read it before taking the next change."""


def check_limits(count: int, size: int) -> None:
    if count > MAX_CHANGES:
        raise Damaged(f"the agent changed more than {MAX_CHANGES:,} files")
    if size > MAX_BYTES:
        raise Damaged(f"the agent's changes come to {size >> 20:,} MB; the limit is {MAX_BYTES >> 20:,} MB")


def write_changes(target: IO[bytes], changes: Iterable[Change], *, maskable: bool = True) -> None:
    """Without `maskable`, names stand in ordinary headers, which every `tar` program reads."""
    for change in changes:
        member = tarfile.TarInfo(change.path)
        member.type, member.mode = _TYPES[change.kind], change.mode
        if change.kind == "file":
            member.size = change.size
        elif change.kind == "symlink":
            member.linkname = decode(change.content.read(change.size))
        if maskable:
            member.pax_headers = {"path": member.name} | ({"linkpath": member.linkname} if member.linkname else {})
            member.name, member.linkname = "_", ""
        target.write(member.tobuf(tarfile.PAX_FORMAT if maskable else tarfile.GNU_FORMAT, "utf-8"))
        for done in range(0, member.size, CHUNK):
            target.write(change.content.read(min(CHUNK, member.size - done)))
        target.write(bytes(-member.size % tarfile.BLOCKSIZE))
    target.write(_END)


def read_changes(source: IO[bytes]) -> Iterator[Change]:
    """Every change in a seekable file, extracting nothing. Raises Damaged on anything that `save_changes` never writes.

    Each file below a deleted folder has a deletion of its own. A path that only changed its kind has none.
    """
    size, start = 0, source.tell()
    end = source.seek(0, io.SEEK_END)
    source.seek(start)
    try:
        with tarfile.open(fileobj=source, mode="r:", encoding="utf-8") as archive:
            for count, member in enumerate(iter(archive.next, None), 1):
                # The archive would otherwise remember every header.
                archive.members.clear()  # type: ignore[attr-defined]
                size += member.size
                check_limits(count, size)
                if archive.offset > end:
                    break
                yield _change(archive, member)
            # The library takes a broken header, or none, for the end of the archive.
            source.seek(archive.offset)
            if source.read(len(_END)) != _END:
                raise tarfile.ReadError("they are cut short")
    except tarfile.TarError as error:
        raise Damaged(f"the saved changes cannot be read: {error}") from error


def _change(archive: tarfile.TarFile, member: tarfile.TarInfo) -> Change:
    kind = _KINDS.get(member.type)
    if kind is None or "\0" in member.name or {"", ".", ".."} & set(member.name.split("/")):
        raise Damaged(f"the saved changes hold {member.name!r}, which is not a file of the workspace")
    mode = member.mode & 0o777
    if kind == "file":
        return Change(member.name, kind, mode, member.size, archive.extractfile(member) or io.BytesIO())
    link = encode(member.linkname) if kind == "symlink" else b""
    return Change(member.name, kind, mode, len(link), io.BytesIO(link))
