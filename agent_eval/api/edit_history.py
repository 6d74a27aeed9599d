"""What a scenario's file has held: its commits, and whatever the editor has replaced or written."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby, zip_longest
from pathlib import Path
from typing import NamedTuple

from agent_eval.api.confinement import Missing, inside, those_inside
from agent_eval.api.places import results_folder
from agent_eval.core.files import replace_file
from agent_eval.core.git import ask_git
from agent_eval.core.model import digest
from agent_eval.spec import editing
from agent_eval.spec.document import shown

MOST_SHOWN = 30
_ON_DISK = "changed outside the editor"
_SAVED = "saved in the editor"


class _State(NamedTuple):
    at: datetime
    how: str
    text: str


@dataclass(frozen=True)
class Revision:
    id: str
    at: datetime
    how: str
    diff: str
    """From the revision before it."""


def save(path: Path, text: str, expected: str | None) -> None:
    """As `editing.save`, and both what the file held and what it now holds are remembered."""
    kept = _kept(path)
    if expected and path.is_file() and (before := _on_disk(path)).text not in [state.text for state in kept[-1:]]:
        _keep(path, before, "disk")
    editing.save(path, text, expected)
    _keep(path, _on_disk(path), "editor")


def revisions(path: Path) -> list[Revision]:
    """Newest first. The first is what the file holds now."""
    states = _states(path)
    pairs = list(zip_longest(states, states[1:]))[:MOST_SHOWN]
    return [
        Revision(digest(new.text), new.at, new.how, difference(old.text if old else "", new.text)) for new, old in pairs
    ]


def text_of(path: Path, revision: str) -> str:
    if found := [state.text for state in _states(path) if digest(state.text) == revision]:
        return found[0]
    raise Missing("the file has no such revision", "Choose one from its history.")


def difference(before: str, after: str) -> str:
    return "\n".join(list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm=""))[2:])


def _states(path: Path) -> list[_State]:
    """Of equal neighbours the oldest stands, unless a later one has a commit's message to show."""
    states = [*sorted([*_committed(path), *_kept(path)], key=lambda state: state.at), _on_disk(path)]
    alike = (list(group) for _, group in groupby(states, key=lambda state: state.text.splitlines()))
    return [min(group, key=lambda state: state.how in (_ON_DISK, _SAVED)) for group in alike][::-1]


def _on_disk(path: Path) -> _State:
    return _State(datetime.fromtimestamp(path.stat().st_mtime, UTC), _ON_DISK, editing.snapshot(path).text)


def _folder(path: Path) -> Path:
    return inside(results_folder() / "edits" / digest(shown(path)))


def _keep(path: Path, state: _State, source: str) -> None:
    replace_file(_folder(path) / f"{state.at.timestamp():.6f}-{source}.txt", state.text.encode())


def _kept(path: Path) -> list[_State]:
    states = []
    for file in sorted(those_inside(_folder(path).glob("[0-9]*-*.txt")))[-MOST_SHOWN - 1 :]:
        time, source = file.stem.split("-")
        how = _SAVED if source == "editor" else _ON_DISK
        states.append(_State(datetime.fromtimestamp(float(time), UTC), how, editing.snapshot(file).text))
    return states


def _committed(path: Path) -> Iterator[_State]:
    log = ask_git(path.parent, "log", f"-{MOST_SHOWN + 1}", "--format=%h %ct %an: %s", "--", path.name)
    for commit, time, words in (line.split(" ", 2) for line in reversed(log.split("\n")) if line):
        if text := ask_git(path.parent, "cat-file", "blob", f"{commit}:./{path.name}"):
            yield _State(datetime.fromtimestamp(int(time), UTC), f"commit {commit} by {words}", text)
