"""The one kind of sandbox: a session with a confined shell, however that was launched."""

import dataclasses
import io
import posixpath
import re
import shlex
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby
from typing import IO

from agent_eval.core.errors import InputError
from agent_eval.sandbox import tree
from agent_eval.sandbox.changes import Change, read_changes, write_changes
from agent_eval.sandbox.protocol import Damaged, Exit, Layout, Sink
from agent_eval.sandbox.shell import STDERR, STDOUT, Channel, Shell, Unresponsive, Upload, enter, for_each

_INPUT = "/tmp/.agent-eval-input"

# The command gets descriptors of its own for the output pipes, since Node leaves those it is given non-blocking. It is
# also first in line when memory runs out, so that the shell lives to tell.
_DETACH = """command exec >>/proc/self/fd/1; command exec 4>>/proc/self/fd/4
echo 500 >/proc/self/oom_score_adj
exec <&5 2>&4 3<&- 4>&- 5<&-"""

# Folders are visited level by level from the top, so no link is ever followed on the way to a change.
_CLEAR = """
_make_way() {
    for _path; do
        if [ -L "$_path" ] || { [ -e "$_path" ] && [ ! -d "$_path" ]; }; then rm -f "$_path" || return; fi
    done
    chmod u+rwx "$@" 2>/dev/null || :
}
_remove() {
    rm -rf "$@" 2>/dev/null && return
    for _path; do [ -L "$_path" ] || [ ! -d "$_path" ] || chmod -R u+rwx "$_path"; done
    rm -rf "$@"
}
"""


class Session:
    def __init__(self, channel: Channel, ports: Mapping[int, int] | None = None, layout: Layout | None = None) -> None:
        self.layout = layout or Layout()
        self.ports: Mapping[int, int] = ports or {}
        self.shell = Shell(channel)
        self.start: tree.Tree = {}
        """The tracked folder as the image has it."""
        self.layered = False
        """Whether the files are an overlay on the image's, rather than copies with new inodes."""
        self._memory_kills = 0
        self._interrupted = False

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
        launch = _launch(command, env or {})
        upload = Upload(io.BytesIO(stdin)) if stdin else None
        script = "exec 5</dev/null"
        if upload:
            script = f"_note ready; {upload.command} >{_INPUT} || exit; exec 5<{_INPUT}; rm -f {_INPUT}"
        script += f"\n{enter(self.layout.workspace)}_watch; ( _note running; {_DETACH}\n{launch} ); _sweep"
        began = time.monotonic()

        def seconds() -> float:
            return max(0, time.monotonic() - began - (paused() if paused else 0))

        def overdue() -> bool:
            return self._interrupted or seconds() >= timeout

        try:
            reply = self.shell.call(script, {STDOUT: stdout, STDERR: stderr}, overdue, upload)
        except Unresponsive:
            return Exit(137, seconds(), timed_out=True)
        self._interrupted = False
        starved, self._memory_kills = reply.memory_kills > self._memory_kills, reply.memory_kills
        return Exit(reply.code, seconds(), timed_out=reply.stopped, out_of_memory=starved)

    def interrupt(self) -> None:
        self._interrupted = True

    def size_at_start(self, path: str) -> int | None:
        entry = self.start.get(path)
        return entry.size if entry and entry.kind == "file" else None

    def write(self, files: Mapping[str, bytes]) -> None:
        members = (
            Change(self._absolute(path)[1:], "file", 0o644, len(data), io.BytesIO(data)) for path, data in files.items()
        )
        with tree.spool() as archive:
            write_changes(archive, members, maskable=False)
            archive.seek(0)
            self._extract(archive, "write files", "cd /", touch=True)

    def unpack(self, archive: IO[bytes], into: str, *, touch: bool = True) -> None:
        """With `touch`, files for the workspace get the present time, so that bytecode made earlier counts as stale."""
        folder = self._absolute(into)
        entering = "{{ [ -d {0} ] || mkdir -p {0}; }} && cd {0} || exit".format(shlex.quote(folder))
        in_workspace = f"{folder}/".startswith(f"{self.layout.workspace}/")
        self._extract(archive, f"unpack into {folder}", entering, touch=touch and in_workspace)

    def read(self, paths: Iterable[str], limit: int) -> dict[str, bytes]:
        return tree.read_files(self.shell, self.layout.workspace, paths, limit)

    def listing(self, folder: str = ".") -> dict[str, int]:
        entries = tree.scan(self.shell, self._absolute(folder))
        return {path: entry.size for path, entry in entries.items() if entry.kind == "file"}

    def save_changes(self, target: IO[bytes]) -> None:
        tree.save_changes(self.shell, self.layout.tracked, self.start, target, layered=self.layered)

    def apply_changes(self, source: IO[bytes]) -> None:
        plan = _Plan()
        with tree.spool() as archive:
            write_changes(archive, plan.sift(read_changes(source)), maskable=False)
            archive.seek(0)
            # A program or library that the next steps need must not be gone meanwhile; `tar` can replace a file.
            spared = {path for path in plan.leaves if self.layout.whole and self.size_at_start(path) is not None}
            before = enter(self.layout.tracked) + plan.before(spared)
            if plan.folders or plan.leaves:
                self._extract(archive, "apply the changes", before, tree.set_modes(plan.closed), touch=True)
            elif plan.deleted:
                self.shell.check(before, "apply the changes")

    def _absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.layout.workspace, path))

    def _extract(self, archive: IO[bytes], purpose: str, before: str, after: str = "", *, touch: bool) -> None:
        upload = Upload(archive)
        # Errors are held back and the input is drained, since the host does not listen until it has sent everything.
        extract = f"tar -xop{'m' * touch}f - 2>&1; _status=$?; cat >/dev/null; exit $_status"
        script = (
            f"{before}\n_note ready\n"
            f'_errors=$({upload.command} | {{ {extract}; }}) || {{ printf %s "$_errors" >&2; exit 1; }}\n{after}'
        )
        self.shell.check(script, purpose, upload=upload)


class _Plan:
    """What must be done around the extraction of saved changes."""

    def __init__(self) -> None:
        self.deleted: set[str] = set()
        self.leaves: set[str] = set()
        self.folders: set[str] = set()
        self.closed: dict[str, int] = {}

    def sift(self, changes: Iterable[Change]) -> Iterator[Change]:
        """Note each change, and pass on what `tar` is to make."""
        for change in changes:
            if change.kind == "deleted":
                self.deleted.add(change.path)
                continue
            self.folders.update(tree.parents(change.path))
            if change.kind != "directory":
                self.leaves.add(change.path)
                yield change
                continue
            self.folders.add(change.path)
            if change.mode & 0o700 != 0o700:
                self.closed[change.path] = change.mode
            yield dataclasses.replace(change, mode=change.mode | 0o700)

    def before(self, spared: set[str]) -> str:
        if clash := self.leaves & self.folders:
            raise Damaged(f"the saved changes use {min(clash)!r} both as a folder and as something else")
        doomed = self.deleted | self.leaves
        topmost = sorted(path for path in doomed if doomed.isdisjoint(tree.parents(path)))
        folders = sorted(self.folders.union(*map(tree.parents, topmost)), key=_depth)
        removed = (path for path in topmost if path not in spared)
        levels = (for_each("_make_way", map("./{}".format, level)) for _, level in groupby(folders, _depth))
        return _CLEAR + "".join(levels) + for_each("_remove", map("./{}".format, removed))


def _depth(path: str) -> int:
    return path.count("/")


def _launch(command: str, env: Mapping[str, str]) -> str:
    for name in env:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise InputError(f"{name!r} cannot name an environment variable", "Use letters, digits and underscores.")
    if any("\0" in text for text in (command, *env.values())):
        raise InputError("a command or one of its variables holds a NUL character", "Remove it.")
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in env.items())
    return f"{exports}exec /bin/sh -c -- {shlex.quote(command)} sh"
