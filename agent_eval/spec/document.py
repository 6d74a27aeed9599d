"""A file that a user wrote: its data, the places in it, and what its names refer to."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

import yaml
from pydantic import BaseModel, PrivateAttr, ValidationError, ValidationInfo

from agent_eval.core.errors import InputError, Place, choices
from agent_eval.core.model import Model
from agent_eval.core.secrets import Secrets
from agent_eval.core.text import clip
from agent_eval.spec.problems import explain
from agent_eval.spec.store import Store
from agent_eval.spec.yaml_file import Keys, follow, read_start, read_yaml

M = TypeVar("M", bound=BaseModel)

SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Resources:
    """What loading fills and running draws on."""

    store: Store = field(default_factory=Store)
    secrets: Secrets = field(default_factory=Secrets)


def shown(path: Path) -> str:
    """A path as a user would type it here."""
    path = Path(os.path.abspath(path))
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


@dataclass(frozen=True, eq=False)
class Document:
    path: Path
    name: str
    data: Any
    node: yaml.Node | None
    resources: Resources

    @classmethod
    def read(cls, path: Path, resources: Resources, text: str | None = None) -> Self:
        """`text` stands in for the file's content, for an edit that is not saved yet."""
        name = shown(path)
        data, node = read_yaml(read_start(path, name) if text is None else text.encode(), name)
        return cls(Path(os.path.abspath(path)), name, data, node, resources)

    @property
    def project(self) -> Path:
        return self.path.parent.parent

    def place(self, *keys: str | int) -> Place:
        return Place(self.name, follow(self.node, keys)[0])

    def error(self, cause: str, remedy: str, *keys: str | int) -> InputError:
        line, found = follow(self.node, keys)
        where = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in found).lstrip(".")
        return InputError(f"{where}: {cause}" if where else cause, remedy, Place(self.name, line))

    def parse(self, model: type[M], data: Any, *at: str | int) -> M:
        """Validate data that stands at some keys of this file. Content that it names is pinned on the way."""
        try:
            value = model.model_validate(data, context=self)
        except ValidationError as failure:
            error = explain(failure, model)
            raise (error if error.place else self.error(error.cause, error.remedy, *at, *error.keys)) from None
        if isinstance(value, Spec):
            value._origin = (self, at)
        return value

    def locate(self, name: str, folder: str, suffixes: tuple[str, ...] = ()) -> Path:
        """A bare name is looked up in a folder of the project; anything with a slash is relative to this file."""
        base = self.path.parent if "/" in name else self.project / folder
        for suffix in (*suffixes, ""):
            if name.strip(". ") and os.path.exists(base / f"{name}{suffix}"):
                return Path(os.path.abspath(base / f"{name}{suffix}"))
        if name in (".", "..") or ("/" in name and os.path.exists(self.project / name)):
            meant = f"{name}/" if name in (".", "..") else os.path.relpath(self.project / name, self.path.parent)
            remedy = f"A path has a slash, and starts from this file's folder. Write {meant}"
            raise InputError(f"'{name}' was not found", remedy)
        siblings = (base / name).parent
        names = [p.stem if p.suffix in suffixes else p.name for p in siblings.glob("[!._]*")]
        remedy = f"Create it, or name another. {choices(Path(name).name, names, f'names in {shown(siblings)}')}"
        raise InputError(f"'{clip(name, 80)}' was not found: there is no {clip(shown(base / name), 160)}", remedy)


def document_of(info: ValidationInfo) -> Document | None:
    """The file being read. None when a run's own pinned values are being restored."""
    return info.context if isinstance(info.context, Document) else None


class Spec(Model):
    """A value that remembers where it was written. Its JSON dump must validate back to an equal value."""

    _origin: tuple[Document, Keys] | None = PrivateAttr(None)

    def place(self, *keys: str | int) -> Place | None:
        return self._origin[0].place(*self._origin[1], *keys) if self._origin else None

    def error(self, cause: str, remedy: str, *keys: str | int) -> InputError:
        if self._origin is None:
            return InputError(cause, remedy)
        return self._origin[0].error(cause, remedy, *self._origin[1], *keys)

    @property
    def file(self) -> str:
        return self._origin[0].name if self._origin else ""
