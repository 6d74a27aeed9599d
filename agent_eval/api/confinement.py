"""Names that come from a request may lead only to the project's own, visible files."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from agent_eval.api.places import project_folder
from agent_eval.core.errors import InputError
from agent_eval.core.text import clip
from agent_eval.spec.document import shown

LONGEST_NAME = 200
LONGEST_PATH = 2000


class Missing(InputError):
    """There is no such thing, or none that may be shown."""


def is_inside(path: Path) -> bool:
    """Whether a path, with its links followed, is in the project and in nothing hidden, such as .env or .git."""
    project, real = project_folder(), Path(os.path.realpath(path))
    return real.is_relative_to(project) and not any(part[0] == "." for part in real.relative_to(project).parts)


def inside(name: str | Path) -> Path:
    """The path that a name stands for, from the project's folder. It need not exist."""
    path, text = project_folder() / name, name if isinstance(name, str) else shown(name)
    legal = text.isprintable() and len(text) < LONGEST_PATH and all(len(p.encode()) < LONGEST_NAME for p in path.parts)
    if not (legal and ".." not in path.parts and is_inside(path)):
        remedy = "Hidden files are never served, nor is anything outside the project, even through a link."
        raise Missing(f"'{clip(text, 200)}' is not a part of this project", remedy)
    return path


def those_inside(paths: Iterable[Path]) -> Iterator[Path]:
    return filter(is_inside, paths)


def require_no_way_out(folder: str | Path) -> None:
    """Refuse a folder that is, or has at its top, a link out of the project."""
    with contextlib.suppress(FileNotFoundError), os.scandir(inside(folder)) as entries:
        for entry in entries:
            if entry.is_symlink():
                inside(Path(entry.path))
