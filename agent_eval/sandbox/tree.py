"""Reading a sandbox's files through its shell. Whatever comes back is untrusted, and bounded."""

import io
import posixpath
import re
import shlex
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, NamedTuple

from agent_eval.sandbox.changes import Change, Kind, check_limits, write_changes
from agent_eval.sandbox.protocol import TOOLS, Damaged, Sink
from agent_eval.sandbox.shell import Shell, decode, enter, for_each

MAX_ENTRIES = 500_000
_MAX_PATH = 4000
_MAX_LISTING = 100 << 20
_KINDS: dict[str, Kind] = {"-": "file", "l": "symlink", "d": "directory"}

# A record starts with two slashes, which no path holds, so names may hold anything else. The stamp holds the inode
# and its change time, which a process can neither set nor keep. A closed folder is opened once its mode is noted.
# BusyBox's find has no -printf.
_STAT = "stat -c '//%A/%s/%i %Y %z/%n'"
_CLOSED = r"-type d ! -perm -500"
_OPEN = r"-exec chmod u+rx {} \;"
_FIND = (
    rf"find . -printf '//%M/%s/%i %C@/%p\n' {_CLOSED} {_OPEN} 2>/dev/null || "
    rf"find . {_CLOSED} -exec {_STAT} {{}} \; {_OPEN} -o -exec {_STAT} {{}} +"
)
# In an overlay, a change gives each folder above it a new change time, so older folders need not be entered.
_FIND_NEWER = (
    rf"find . -printf '//%M/%s/%i %C@/%p\n' -type d ! -path . ! -newerct @{{}} -prune -o {_CLOSED} {_OPEN} 2>/dev/null"
)
# The kernel, the daemon and we make these anew for each sandbox.
_MADE_ANEW = f"/proc /sys /dev /.dockerenv /etc/hosts /etc/hostname /etc/resolv.conf /etc/mtab {TOOLS}"
_PRUNE = rf"-xdev \( {' -o '.join(f'-path .{path}' for path in _MADE_ANEW.split())} \) -prune -o"
# What the user may not look into, they have not changed either.
_FIND_ALL = (
    rf"if find . -prune -printf '' 2>/dev/null; then find . {_PRUNE} -printf '//%M/%s/%i %C@/%p\n'; "
    rf"else find . {_PRUNE} -exec {_STAT} {{}} +; fi 2>/dev/null; :"
)
_DESCRIBE = f"""_describe() {{
    {_STAT} "$@" 2>/dev/null
    for _path; do [ -f "$_path" ] && true <"$_path" || printf '//?/0//%s\\n' "$_path"; done 2>/dev/null
}}
"""
_READ_LINKS = '_links() { readlink "$@" 2>/dev/null || for _path; do readlink "$_path"; done; }\n'


class Entry(NamedTuple):
    permissions: str
    """As `ls -l` shows them."""
    size: int
    stamp: str

    @property
    def kind(self) -> Kind:
        return _KINDS[self.permissions[0]]

    @property
    def mode(self) -> int:
        return sum(0o400 >> bit for bit, letter in enumerate(self.permissions[1:10]) if letter not in "-ST")


Tree = Mapping[str, Entry]


def spool() -> IO[bytes]:
    return tempfile.SpooledTemporaryFile(1 << 20)


def parents(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def set_modes(modes: Mapping[str, int]) -> str:
    """Script lines for paths below the working folder, children first so that no closed folder is in the way."""
    return "".join(for_each(f"chmod {modes[path]:o}", [f"./{path}"]) for path in sorted(modes, reverse=True))


def scan(shell: Shell, folder: str) -> Tree:
    """Everything below a folder, by relative path; nothing if there is no such folder."""
    with _opened(shell, folder, f"cd {shlex.quote(folder)} 2>/dev/null || exit 0\n") as tree:
        return tree


def read_files(shell: Shell, folder: str, paths: Iterable[str], limit: int) -> dict[str, bytes]:
    full = {path: posixpath.normpath(posixpath.join(folder, path)) for path in paths if "\0" not in path}
    if not full:
        return {}
    found = _records(shell, _DESCRIBE + for_each("_describe", full.values()), "")
    sizes = {
        path: entry.size
        for path, name in full.items()
        if (entry := found.get(name)) and entry.kind == "file" and entry.size <= limit
    }
    with _fetched(shell, for_each("cat", map(full.__getitem__, sizes)), sum(sizes.values())) as content:
        return {path: content.read(size) for path, size in sizes.items()}


def save_changes(shell: Shell, folder: str, start: Tree, target: IO[bytes], *, layered: bool) -> None:
    with _opened(shell, folder, enter(folder), start if layered else None) as now:
        gone = sorted(start.keys() - now.keys())
        changed = {path: entry for path, entry in now.items() if _differs(start.get(path), entry)}
        # Applying a change opens the folders above it; listing those that were closed closes them again.
        above = {parent for path in (*gone, *changed) for parent in parents(path)}
        changed |= {path: now[path] for path in above & now.keys() if now[path].mode & 0o700 != 0o700}
        folders, files, links = (
            sorted(path for path, entry in changed.items() if entry.kind == kind)
            for kind in ("directory", "file", "symlink")
        )
        size = sum(changed[path].size for path in files + links)
        check_limits(len(gone) + len(changed), size)
        unreadable = {path: changed[path].mode for path in files if not changed[path].mode & 0o400}
        script = (
            f"{enter(folder)}{_READ_LINKS}"
            + for_each("chmod u+r", (f"./{path}" for path in unreadable))
            + for_each("cat", (f"./{path}" for path in files))
            + for_each("_links", (f"./{path}" for path in links))
            + set_modes(unreadable)
        )
        with _fetched(shell, script, size + len(links)) as content:
            write_changes(target, _changes(gone, {path: changed[path] for path in folders + files + links}, content))


def _differs(before: Entry | None, after: Entry) -> bool:
    """A folder's stamp moves with what is in it, which is no change of its own."""
    return before != after and not (before and after.kind == "directory" and before.permissions == after.permissions)


def _changes(gone: Iterable[str], changed: Tree, content: IO[bytes]) -> Iterator[Change]:
    yield from (Change(path, "deleted") for path in gone)
    for path, entry in changed.items():
        yield Change(path, entry.kind, entry.mode, entry.size, content)
        if entry.kind == "symlink":
            content.read(1)  # The newline that readlink adds.


@contextmanager
def _opened(shell: Shell, folder: str, entering: str, lower: Tree | None = None) -> Iterator[Tree]:
    """The tree of a folder that a script line enters. But for the root's, its closed folders are open for the while.

    `lower` is the tree of the layer that the folder is an overlay on.
    """
    tree = _from_layer(shell, entering, lower) if lower and folder != "/" else None
    if tree is None:
        tree = _records(shell, entering + (_FIND_ALL if folder == "/" else _FIND), "./")
    tree.pop(".", None)
    yield tree
    if folder != "/":
        _close_again(shell, entering, tree)


def _close_again(shell: Shell, entering: str, tree: Tree) -> None:
    if closed := {path: entry.mode for path, entry in tree.items() if _is_closed(entry)}:
        shell.check(entering + set_modes(closed), "restore the modes of folders")


def _is_closed(entry: Entry) -> bool:
    return entry.permissions[0] == "d" and entry.mode & 0o500 != 0o500


def _changed_at(entry: Entry) -> str:
    """Seconds as GNU find writes them. Until the year 2286, they sort as text."""
    return entry.stamp.partition(" ")[2]


def _from_layer(shell: Shell, entering: str, lower: Tree) -> dict[str, Entry] | None:
    """The tree, without walking the folders that are still the lower layer's. None where that cannot be relied on."""
    folders = [entry for entry in lower.values() if entry.permissions[0] == "d"]
    newest = max(map(_changed_at, folders), default="")
    # On a file system that counts whole seconds, a folder could change and keep its time.
    if not re.fullmatch(r"\d{10}\.0*[1-9]\d*", newest) or any(map(_is_closed, folders)):
        return None
    tree = _records(shell, entering + _FIND_NEWER.replace("@{}", f"@{newest}"), "./")
    tree.pop(".", None)
    skipped = {path for path, entry in tree.items() if entry.permissions[0] == "d" and _changed_at(entry) <= newest}
    # A folder that was moved, or a clock that was set back, shows as an old folder that the layer does not have there.
    if any(lower.get(path) != tree[path] for path in skipped):
        _close_again(shell, entering, tree)
        return None
    for path, entry in lower.items():  # Folders stand before what they hold.
        if path.rpartition("/")[0] in skipped:
            tree[path] = entry
            if entry.permissions[0] == "d":
                skipped.add(path)
    return tree


def _records(shell: Shell, script: str, prefix: str) -> dict[str, Entry]:
    output = io.BytesIO()
    too_many = f"the workspace holds more than {MAX_ENTRIES:,} files, or names of more than {_MAX_LISTING >> 20} MB"
    shell.check(script, "list the files", stdout=_bounded(output, _MAX_LISTING, too_many))
    records = f"\n{decode(output.getvalue())}"[:-1].split("\n//", MAX_ENTRIES + 1)[1:]
    if len(records) > MAX_ENTRIES:
        raise Damaged(too_many)
    tree = {}
    try:
        for record in records:
            permissions, size, stamp, path = record.split("/", 3)
            path = path.removeprefix(prefix)
            if len(path) > _MAX_PATH:
                raise Damaged(f"the workspace holds a path of more than {_MAX_PATH:,} characters")
            if permissions[0] == "d":
                tree[path] = Entry(permissions, 0, stamp)
            elif permissions[0] in _KINDS:
                tree[path] = Entry(permissions, abs(int(size)), stamp)
            else:  # Sockets, pipes and devices cannot be carried over, so they count as absent.
                tree.pop(path, None)
    except (ValueError, IndexError) as error:
        raise Damaged("the sandbox's list of files makes no sense") from error
    return tree


@contextmanager
def _fetched(shell: Shell, script: str, size: int) -> Iterator[IO[bytes]]:
    """The output of a script, which must be exactly `size` bytes."""
    mismatch = "files in the sandbox do not have the sizes that it lists"
    with spool() as content:
        if size:
            shell.check(script, "read the files", stdout=_bounded(content, size, mismatch))
        if content.tell() != size:
            raise Damaged(mismatch)
        content.seek(0)
        yield content


def _bounded(target: IO[bytes], limit: int, complaint: str) -> Sink:
    def write(data: bytes) -> None:
        if target.tell() + len(data) > limit:
            raise Damaged(complaint)
        target.write(data)

    return write
