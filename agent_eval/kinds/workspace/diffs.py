"""A readable patch of an agent's changes, against the state that its arm started in."""

import difflib
import posixpath
import re
from itertools import pairwise
from typing import IO

from agent_eval.core.text import counted
from agent_eval.sandbox.changes import read_changes
from agent_eval.sandbox.protocol import Sandbox

LARGEST_FILE = 256 << 10
MOST_FILES = 300
MOST_BYTES = 4 << 20
# Matching reads a file again for each place that was edited. Past this many lines read, it is shown as rewritten.
MOST_MATCHING = 4_000_000

_GENERATED = re.compile(r"(^|/)(\.git|node_modules|__pycache__|\.pytest_cache|\.cache|(site|dist)-packages|\.?venv)/")


def patches(changes: IO[bytes], untouched: Sandbox) -> dict[str, str]:
    """A patch for each path. The empty path has a count of those that are left out."""
    found: dict[str, str] = {}
    after: dict[str, bytes | None] = {}
    left_out, room = 0, MOST_BYTES
    for change in read_changes(changes):
        path, earlier = change.path, untouched.size_at_start(change.path)
        if change.kind == "directory" or (change.kind == "deleted" and earlier is None):
            continue
        if _GENERATED.search(path) or len(found) + len(after) >= MOST_FILES or room <= 0:
            left_out += 1
        elif change.kind == "symlink":
            found[path] = f"{path} is now a link to {change.content.read().decode(errors='replace')}\n"
        elif max(change.size, earlier or 0) > LARGEST_FILE:
            found[path] = f"Large file {path}: {earlier or 0:,} bytes before, {change.size:,} after\n"
        else:
            after[path] = None if change.kind == "deleted" else change.content.read()
            room -= change.size + (earlier or 0)
    top = untouched.layout.tracked
    existing = {posixpath.join(top, path): path for path in after if untouched.size_at_start(path) is not None}
    before = {existing[whole]: data for whole, data in untouched.read(existing, LARGEST_FILE).items()}
    found |= {path: patch(path, before.get(path), new) for path, new in after.items() if before.get(path) != new}
    note = f"Changes to {counted(left_out, 'more file')} are graded, and not shown here.\n"
    return dict(sorted(found.items())) | ({"": note} if left_out else {})


def patch(path: str, before: bytes | None, after: bytes | None) -> str:
    names = ("/dev/null" if before is None else f"a/{path}", "/dev/null" if after is None else f"b/{path}")
    if b"\0" in (before or b"") + (after or b""):
        return f"Binary files {names[0]} and {names[1]} differ\n"
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", (data or b"").decode(errors="replace")) for data in (before, after))
    lines = _hunks(old, new)
    body = "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
    return f"--- {names[0]}\n+++ {names[1]}\n{body}"


def _hunks(old: list[str], new: list[str]) -> list[str]:
    kept, neighbours = set(new), set(pairwise(new))
    edits = sum(pair[0] in kept and pair not in neighbours for pair in pairwise(old))
    if edits * (len(old) + len(new)) > MOST_MATCHING:
        return [f"@@ -1,{len(old)} +1,{len(new)} @@\n", *(f"-{line}" for line in old), *(f"+{line}" for line in new)]
    return list(difflib.unified_diff(old, new))[2:]
