"""Changing a user's YAML file: its comments stay, and so does whatever someone else saved meanwhile."""

import hashlib
import io
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from filelock import FileLock

from agent_eval.core.errors import InputError, Place
from agent_eval.core.files import replacing
from agent_eval.core.model import digest
from agent_eval.core.settings import cache_folder
from agent_eval.spec.document import shown
from agent_eval.spec.yaml_file import Keys, read_start, read_yaml

_BOM = "\ufeff"


class Conflict(InputError):
    """The file is not as it was when the edit began."""


class Snapshot(NamedTuple):
    text: str
    """As it is saved, with its byte order mark and line ends."""
    revision: str
    """A name for this content, to give to `save` later."""


def snapshot(path: Path) -> Snapshot:
    raw = read_start(path, shown(path))
    try:
        return Snapshot(raw.decode(), _revision(raw))
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text", "Save the file as UTF-8.", Place(shown(path))) from None


def _revision(raw: bytes) -> str:
    return hashlib.sha256(raw).hexdigest()[:32]


def require_unchanged(path: Path, expected: str | None) -> None:
    if (_revision(path.read_bytes()) if path.exists() else None) != expected:
        if expected is None:
            raise Conflict("this file exists already", "Choose another name, or remove it.", Place(shown(path)))
        raise Conflict("the file has changed meanwhile", "Start again from what it holds now.", Place(shown(path)))


def save(path: Path, text: str, expected: str | None) -> None:
    """Write a file whole or not at all, if it still has the expected revision. None expects no file."""
    target = Path(os.path.realpath(path))
    lock = FileLock(cache_folder("locks") / digest(str(target)))
    with lock, replacing(target) as partial:
        require_unchanged(path, expected)
        partial.write_bytes(text.encode())
        if expected:
            shutil.copymode(target, partial)


def dumped(data: Any) -> str:
    """New YAML text that reads back as the same data."""
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def edited(text: str, changes: Mapping[Keys, Any], name: str) -> str:
    """The text with a value set at each path of keys; `()` is the whole. Comments, quotes and line ends stay."""
    from ruamel.yaml import YAML

    wanted = read_yaml(text.encode(), name)[0]
    editor, result = YAML(), io.StringIO()
    editor.preserve_quotes, editor.width, editor.explicit_start = True, 1 << 20, text.lstrip(_BOM).startswith("---")
    editor.indent(*_indentation(text))
    root = [editor.load(text.removeprefix(_BOM).replace("\r\n", "\n"))]
    for keys, value in changes.items():
        wanted = _with(wanted, keys, value)
        parent: Any = root
        path: Keys = (0, *keys)
        for key in path[:-1]:
            if _at(parent, key) is None:
                parent[key] = {}
            parent = _at(parent, key)
        _set(parent, path[-1], value)
    editor.dump(root[0], result)
    new = (_BOM if text.startswith(_BOM) else "") + result.getvalue().replace("\n", "\r\n" if "\r\n" in text else "\n")
    if read_yaml(new.encode(), name)[0] != wanted:
        cause = "the change cannot be made without changing other values, such as those that share an anchor"
        raise InputError(cause, "Make it by hand.", Place(name))
    return _with_comments_of(text, new)


def _indentation(text: str) -> tuple[int, int, int]:
    """Of mappings, of lists and of a list's dash, as the first of each in the text has it."""

    def step(start: str, default: int) -> int:
        found = re.search(rf"^( *)[^\s#-][^\n]*: *(?:#[^\n]*)?\r?\n(?: *#.*\n|\r?\n)*\1{start}", text, re.MULTILINE)
        return len(found[2]) if found else default

    dash = step(r"( *)- ", 2)
    return step(r"( +)[^\s#-]", 2), dash + 2, dash


def _with(data: Any, keys: Keys, value: Any) -> Any:
    if not keys:
        return value
    if isinstance(data, list):
        return [_with(item, keys[1:], value) if index == keys[0] else item for index, item in enumerate(data)]
    return {**(data or {}), keys[0]: _with((data or {}).get(keys[0]), keys[1:], value)}


def _at(parent: Any, key: str | int) -> Any:
    return parent.get(key) if isinstance(parent, dict) else parent[key]


def _set(parent: Any, key: str | int, value: Any) -> None:
    """Change as little as possible, since a comment belongs to the value beside it."""
    old = _at(parent, key)
    if getattr(old, "anchor", None) and old.anchor.value and old != value:
        parent[key] = _styled(value)  # The places that shared it keep the old value.
    elif isinstance(old, dict) and isinstance(value, dict):
        for gone in old.keys() - value.keys():
            del old[gone]
        for inner, item in value.items():
            _set(old, inner, item)
    elif isinstance(old, list) and isinstance(value, list):
        for index, item in enumerate(value):
            while len(old) > len(value) and old[index] != item and item in old[index:]:
                del old[index]
            if index == len(old) or (len(old) < len(value) and old[index] != item and old[index] in value[index:]):
                old.insert(index, None)
            _set(old, index, item)
        while len(old) > len(value):
            old.pop()
    elif old != value or isinstance(old, bool) != isinstance(value, bool) or value is None:
        parent[key] = _styled(value)


def _styled(value: Any) -> Any:
    from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

    if isinstance(value, dict):
        return {_styled(key): _styled(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_styled, value))
    if not isinstance(value, str):
        return value
    if "\n" in value and value.removesuffix("\n") == value.strip() != "" and value.replace("\n", "").isprintable():
        return LiteralScalarString(value)
    # The editor speaks a newer YAML than our reader, which would take a bare `no` for false.
    return value if dumped(value).startswith(f"{value}\n") else DoubleQuotedScalarString(value)


def _with_comments_of(old: str, new: str) -> str:
    """A comment that hung on a value that is gone moves to the end."""
    end = "\r\n" if "\r\n" in old else "\n"
    kept = set(_comments(new))
    return new + "".join(comment + end for comment in _comments(old) if comment not in kept)


def _comments(text: str) -> list[str]:
    text = text.removeprefix(_BOM)
    outside, position = [], 0
    for token in yaml.scan(text, yaml.SafeLoader):
        if isinstance(token, yaml.ScalarToken) and token.start_mark and token.end_mark:
            start = token.start_mark.index
            outside.append(text[position : text.find("\n", start) if token.style in ("|", ">") else start])
            position = token.end_mark.index
    return [found.rstrip() for found in re.findall(r"#.*", "\n".join([*outside, text[position:]]))]
