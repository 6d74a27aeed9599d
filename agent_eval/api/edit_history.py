"""What a scenario's file has held: its commits, and whatever the editor has replaced or written."""

import difflib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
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
_DELETED = "deleted in the editor"
_FORMER_PATH = "deleted"


class _State(NamedTuple):
    at: datetime
    how: str
    text: str
    """Empty where there was no file."""


@dataclass(frozen=True)
class Revision:
    id: str
    at: datetime
    how: str
    diff: str
    """From the revision before it."""


def save(path: Path, text: str, expected: str | None) -> None:
    """As `editing.save`, and what the file held before and after is remembered. Empty text deletes it."""
    if (before := _on_disk(path)).text not in ["", *(state.text for state in _kept(path)[-1:])]:
        _keep(path, before, "disk")
    editing.save(path, text or None, expected)
    _keep(path, _on_disk(path), "editor")
    if not text:
        replace_file(_folder(path) / _FORMER_PATH, shown(path).encode())


def deleted_files() -> list[str]:
    """Those that the editor deleted, and that are still gone."""
    names = (
        file.read_text("utf-8", "replace") for file in those_inside(results_folder().glob(f"edits/*/{_FORMER_PATH}"))
    )
    return sorted(name for name in names if not os.path.exists(name))


def revisions(path: Path) -> list[Revision]:
    """Newest first. The first is what the file holds now."""
    states = _states(path)[: MOST_SHOWN + 1]
    pairs = zip(states[:MOST_SHOWN], [*(state.text for state in states[1:]), ""], strict=False)
    return [Revision(digest(new.text), new.at, new.how, difference(old, new.text)) for new, old in pairs]


def text_of(path: Path, revision: str) -> str:
    if found := [state.text for state in _states(path) if digest(state.text) == revision]:
        return found[0]
    raise Missing("the file has no such revision", "Choose one from its history.")


def difference(before: str, after: str) -> str:
    return "\n".join(list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm=""))[2:])


def _states(path: Path) -> list[_State]:
    """Of equal neighbours the oldest stands, unless a later one has a commit's message to show."""
    states = [*sorted([*_committed(path), *_kept(path)], key=lambda state: state.at), _on_disk(path)]
    if not (path.is_file() or states[1:]):
        raise Missing(f"there is no file '{shown(path)}', and no history of one", "Choose one from the scenarios.")
    alike = (list(group) for _, group in groupby(states, key=lambda state: state.text.splitlines()))
    return [min(group, key=lambda state: state.how in (_ON_DISK, _SAVED)) for group in alike][::-1]


def _on_disk(path: Path) -> _State:
    if not path.is_file():
        return _State(datetime.now(UTC), _ON_DISK, "")
    return _State(datetime.fromtimestamp(path.stat().st_mtime, UTC), _ON_DISK, editing.snapshot(path).text)


def _folder(path: Path) -> Path:
    return inside(results_folder() / "edits" / digest(shown(path)))


def _keep(path: Path, state: _State, source: str) -> None:
    replace_file(_folder(path) / f"{state.at.timestamp():.6f}-{source}.txt", state.text.encode())


def _kept(path: Path) -> list[_State]:
    states = []
    for file in sorted(those_inside(_folder(path).glob("[0-9]*-*.txt")))[-MOST_SHOWN - 1 :]:
        (time, source), text = file.stem.split("-"), editing.snapshot(file).text
        how = _ON_DISK if source == "disk" else _SAVED if text else _DELETED
        states.append(_State(datetime.fromtimestamp(float(time), UTC), how, text))
    return states


def _committed(path: Path) -> Iterator[_State]:
    log = ask_git(path.parent, "log", f"-{MOST_SHOWN + 1}", "--format=%h %ct %an: %s", "--", path.name)
    for commit, time, words in (line.split(" ", 2) for line in reversed(log.split("\n")) if line):
        if text := ask_git(path.parent, "cat-file", "blob", f"{commit}:./{path.name}"):
            yield _State(datetime.fromtimestamp(int(time), UTC), f"commit {commit} by {words}", text)
