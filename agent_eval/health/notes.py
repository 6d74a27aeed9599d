"""The investigation note in a job's folder. It is drafted once, and belongs to its readers from then on."""

import contextlib
import re
from pathlib import Path

from agent_eval.core.errors import InputError
from agent_eval.core.files import replace_file

NOTE = "note.txt"
LONGEST = 1 << 20
BLANK_SECTIONS = ("Root cause", "Action taken", "If this happens again")

_ROOT_CAUSE = re.compile(r"^Root cause:(.*?)(?=^(?:Action taken|If this happens again):|\Z)", re.MULTILINE | re.DOTALL)


def read(folder: Path) -> str | None:
    try:
        return (folder / NOTE).read_text(encoding="utf-8-sig", errors="replace")
    except FileNotFoundError:
        return None


def save(folder: Path, text: str) -> None:
    if len(text) > LONGEST:
        raise InputError(f"the note is longer than {LONGEST:,} characters", "Shorten it, and link to the rest.")
    replace_file(folder / NOTE, text.encode(errors="replace"))


def save_draft(folder: Path, text: str) -> None:
    with contextlib.suppress(FileExistsError), (folder / NOTE).open("x", encoding="utf-8") as file:
        file.write(text)


def root_cause(folder: Path) -> str:
    """What someone wrote under `Root cause:`, on one line."""
    found = _ROOT_CAUSE.search(read(folder) or "")
    return " ".join(found[1].split()).strip("- ") if found else ""
