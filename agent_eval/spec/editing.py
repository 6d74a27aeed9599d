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
from agent_eval.core.values import same
from agent_eval.spec.document import shown
from agent_eval.spec.yaml_file import Keys, read_start, read_yaml

_BOM = "\ufeff"
_ABSENT = object()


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


def save(path: Path, text: str | None, expected: str | None) -> None:
    """Write a file whole or not at all, if it still has the expected revision. None stands for no file, in both."""
    target = Path(os.path.realpath(path))
    with FileLock(cache_folder("locks") / digest(str(target))):
        require_unchanged(path, expected)
        if text is None:
            path.unlink(missing_ok=True)
            return
        with replacing(target) as partial:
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

    wanted = saved = read_yaml(text.encode(), name)[0]
    editor, result = YAML(), io.StringIO()
    editor.preserve_quotes, editor.width, editor.explicit_start = True, 1 << 20, text.lstrip(_BOM).startswith("---")
    editor.indent(*_indentation(text))
    for keys, value in changes.items():
        wanted = _with(wanted, keys, value)
    root = [editor.load(text.removeprefix(_BOM).replace("\r\n", "\n"))]
    _set(root, 0, saved, wanted)
    editor.dump(root[0], result)
    new = (_BOM if text.startswith(_BOM) else "") + result.getvalue().replace("\n", "\r\n" if "\r\n" in text else "\n")
    if read_yaml(new.encode(), name)[0] != wanted:
        cause = "the change cannot be made without changing other values, such as those that are merged in with <<"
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


def _set(parent: Any, key: str | int, was: Any, value: Any) -> None:
    """Change as little as possible, since a comment belongs to the value beside it.

    `was` is the old value as our reader takes it. The editor's own reading differs, as it does for a bare `yes`.
    """
    if same(was, value):
        return
    old: Any = parent.get(key) if isinstance(parent, dict) else parent[key]
    # A value with an anchor is replaced whole, so that the places that shared it keep the old one.
    own = not (getattr(old, "anchor", None) and old.anchor.value)
    if own and all(isinstance(each, dict) for each in (old, was, value)):
        for gone in old.keys() - value.keys():
            del old[gone]
        for inner, item in value.items():
            _set(old, inner, was.get(inner, _ABSENT) if inner in old else _ABSENT, item)
    elif own and all(isinstance(each, list) for each in (old, was, value)):
        was = list(was)
        for index, item in enumerate(value):
            while len(was) > len(value) and was[index] != item and item in was[index:]:
                del old[index], was[index]
            if index == len(was) or (len(was) < len(value) and was[index] != item and was[index] in value[index:]):
                old.insert(index, None)
                was.insert(index, _ABSENT)
            _set(old, index, was[index], item)
        while len(old) > len(value):
            old.pop()
    else:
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
