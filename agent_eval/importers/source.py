"""Reading a folder that somebody else wrote, and nothing outside it."""

import json
import os
import re
import stat
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from agent_eval.core.errors import InputError, Place
from agent_eval.spec.document import shown
from agent_eval.spec.tree import CACHES, items

LARGEST_TEXT = 4 << 20

Files = Mapping[str, Path | str]
"""By relative path, a file or link to copy, or a text to write."""
T = TypeVar("T", bound=BaseModel)


class Table(BaseModel):
    """A part of an outside file. These formats change often, so an unknown key is kept, to be reported."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True)

    def unread(self) -> Iterator[str]:
        yield from (key for key, value in (self.model_extra or {}).items() if value)
        for name in type(self).model_fields:
            if isinstance(inner := getattr(self, name), Table):
                yield from (f"{name}.{key}" for key in inner.unread())


def refusal(path: Path, cause: str, remedy: str = "Correct it, and import it again.") -> InputError:
    return InputError(cause, remedy, Place(shown(path)))


def folders_with(root: Path, markers: Collection[str]) -> Iterator[Path]:
    """The topmost folders that hold one of some files."""
    for parent, names, _ in os.walk(root):
        found = any(os.path.lexists(os.path.join(parent, marker)) for marker in markers)
        names[:] = [] if found else sorted(name for name in names if name[0] != "." and name != "node_modules")
        if found:
            yield Path(parent)


def inside(folder: Path, name: str) -> Path:
    if not name.isprintable():
        raise refusal(folder, f"{name!r} is not a file's name")
    path = Path(os.path.abspath(folder / name))
    if not (path.is_relative_to(folder) and Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))):
        raise refusal(folder, f"{name} leads out of this folder", "Put a copy of it inside.")
    return path


def text_of(folder: Path, name: str) -> str:
    path = inside(folder, name)
    if not path.is_file():
        raise refusal(path, "there is no such file")
    if path.stat().st_size > LARGEST_TEXT:
        raise refusal(path, f"the file is larger than {LARGEST_TEXT >> 20} MB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise refusal(path, "this is not UTF-8 text", "Save it as UTF-8.") from None


def parsed(model: type[T], folder: Path, name: str, parse: Callable[[str], Any] = json.loads) -> T:
    text = text_of(folder, name)
    try:
        return model.model_validate(parse(text))
    except ValidationError as failure:
        first = failure.errors()[0]
        raise refusal(folder / name, f"{'.'.join(map(str, first['loc'])) or 'the file'}: {first['msg']}") from None
    except (ValueError, RecursionError) as error:
        raise refusal(folder / name, f"this cannot be read: {error}") from None


def files_of(folder: Path, name: str = ".", skip: Collection[str] = ()) -> dict[str, Path]:
    """A file under its own name, or what is in a folder. `skip` is as for pinned content."""
    path = inside(folder, name)
    if not path.exists():
        raise refusal(path, "there is no such file or folder")
    return {item.name: Path(item.path) for item in items(path, {*CACHES, *skip}) if not stat.S_ISDIR(item.mode)}


def at_their_paths(folder: Path, names: Collection[str]) -> dict[str, Path]:
    """Some files and folders of a folder, under their paths in it."""
    found: dict[str, Path] = {}
    for name in names:
        path = inside(folder, name)
        base = (path if path.is_dir() else path.parent).relative_to(folder)
        found |= {(base / relative).as_posix(): file for relative, file in files_of(folder, name).items()}
    return found


def below(folder: str, files: Files) -> dict[str, Path | str]:
    return {f"{folder}/{name}": content for name, content in files.items()}


def slug(text: str) -> str:
    """A name that suits a file, and that no experiment takes for a pattern or a path."""
    return re.sub(r"[^\w.-]+", "-", text).strip(".-")[:100] or "unnamed"
