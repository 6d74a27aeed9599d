"""Editing one chain or conversation scenario, in a file of its own or in a suite."""

import itertools
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from agent_eval.api import edit_history
from agent_eval.api.catalogue import EntryPoint, require_agent
from agent_eval.api.chains import check_text
from agent_eval.api.confinement import Missing, inside
from agent_eval.api.places import project_folder
from agent_eval.core.errors import InputError, Place
from agent_eval.core.findings import Finding
from agent_eval.core.model import Model
from agent_eval.core.values import same
from agent_eval.kinds import recognise
from agent_eval.spec import editing
from agent_eval.spec.design import Selection
from agent_eval.spec.document import SUFFIXES, shown
from agent_eval.spec.yaml_file import MOST_DEPTH, read_yaml

EDITABLE = ("chain", "conversation")

Index = Annotated[int, Field(ge=0, le=1_000_000)]


class Content(Model, defer_build=False):
    scenario: dict[str, Any]
    suite: dict[str, Any] = Field({}, description="What a conversation's file has under `suite`.")

    @field_validator("scenario", "suite")
    @classmethod
    def _fits_a_file(cls, value: dict[str, Any]) -> dict[str, Any]:
        level: list[Any] = [value]
        for _ in range(MOST_DEPTH):
            inner = (
                each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)
            )
            level = list(itertools.chain.from_iterable(inner))
        if level:
            raise ValueError(f"it has more than {MOST_DEPTH} levels")
        return value


class Edit(Content):
    file: str | None = Field(None, description="By default a new file in scenarios/, named for the suite or scenario.")
    index: Index | None = Field(None, description="Its place under the file's `scenarios`. One past the last adds it.")
    revision: str | None = Field(None, description="The file's revision when the edit began. None for a new file.")
    base: Content | None = Field(
        None, description="What the edit began from. If given, only what differs from it is changed in the file."
    )
    against: str | None = Field(None, description="A draft or NAME@VERSION to check it against.")


@dataclass(frozen=True)
class Source:
    kind: str
    file: str | None = None
    index: int | None = None
    revision: str | None = None
    scenario: dict[str, Any] = field(default_factory=dict)
    suite: dict[str, Any] = field(default_factory=dict)
    chain: str | None = None
    """The chain that it names, or that its file names for all its scenarios."""

    def entry_among(self, entries: list[EntryPoint], chain: str = "", name: str = "") -> EntryPoint | None:
        """The entry point that is asked for, or else the scenario's own."""
        name, chain = name or self.scenario.get("entry_point", ""), chain or self.chain or ""
        return next((each for each in entries if each.name == name and chain in (each.chain, "", None)), None)


@dataclass(frozen=True)
class Checked:
    file: str
    text: str
    diff: str
    findings: list[Finding]


def scenario_path(file: str) -> Path:
    path = inside(file)
    if path.suffix not in SUFFIXES or not path.resolve().is_relative_to((project_folder() / "scenarios").resolve()):
        raise Missing(f"'{file}' is not a scenario's file", "Name a YAML file below scenarios/.")
    return path


def revision_of(path: Path) -> str | None:
    return editing.snapshot(path).revision if path.is_file() else None


def open_source(file: str, index: int | None = None) -> Source:
    """With an index one past the last, an empty scenario to add to the file."""
    path, saved = _existing(file)
    kind, data = _editable(saved.text, path)
    content = _content(data, index, path)
    chain = content.scenario.get("chain") or data.get("chain")
    return Source(kind, shown(path), index, saved.revision, content.scenario, content.suite, chain)


def check_edit(edit: Edit) -> Checked:
    """Raises InputError if the file would not load, and Conflict if it has changed since the edit began."""
    path = scenario_path(edit.file or _file_for(edit))
    before = editing.snapshot(path).text if edit.revision and path.is_file() else ""
    if path.is_dir() or any(parent.is_file() for parent in path.parents):
        raise InputError("no file can be written here", "Choose another name.", Place(shown(path)))
    editing.require_unchanged(path, edit.revision)
    new = {"suite": edit.suite, "scenarios": [edit.scenario]} if edit.suite else edit.scenario
    text = _changed(before, edit, path) if edit.revision else editing.dumped(new)
    _editable(text, path)
    _require_own(edit, path)
    findings = check_text(path, text, Selection(adapter=edit.against and require_agent(edit.against)))
    return Checked(shown(path), text, edit_history.difference(before, text), findings)


def save_edit(edit: Edit) -> Source:
    """Only what loads is saved. Findings do not stand in the way."""
    checked = check_edit(edit)
    edit_history.save(scenario_path(checked.file), checked.text, edit.revision)
    return open_source(checked.file, edit.index if edit.revision else 0 if edit.suite else None)


def delete(file: str, index: int | None, revision: str) -> None:
    """A file goes with its last scenario. Its history stays."""
    path, saved = _existing(file)
    data = _editable(saved.text, path)[1]
    if not _content(data, index, path).scenario:
        raise Missing("the file has no such scenario", "Choose one from the list of scenarios.", Place(shown(path)))
    rest = [] if index is None else [case for at, case in enumerate(data["scenarios"]) if at != index]
    edit_history.save(path, editing.edited(saved.text, {("scenarios",): rest}, shown(path)) if rest else "", revision)


def restore(file: str, revision: str | None, to: str) -> None:
    """Put back an earlier content of the whole file, if it still has this revision."""
    path = scenario_path(file)
    edit_history.save(path, edit_history.text_of(path, to), revision)


def _existing(file: str) -> tuple[Path, editing.Snapshot]:
    if not (path := scenario_path(file)).is_file():
        raise Missing(f"there is no file '{file}'", "Choose one from the list of scenarios.")
    return path, editing.snapshot(path)


def _file_for(edit: Edit) -> str:
    name = str((edit.suite or edit.scenario).get("name") or "")
    if not (stem := re.sub(r"\W+", "-", name).strip("-")[:40]):
        raise InputError(f"the {'suite' if edit.suite else 'scenario'} has no name", "Give it one.")
    return f"scenarios/{stem}.yaml"


def _editable(text: str, path: Path) -> tuple[str, dict[str, Any]]:
    """A file's kind, and its data."""
    data = read_yaml(text.encode(), shown(path))[0]
    if (kind := recognise(data)) not in EDITABLE:
        remedy = "A chain scenario has an `entry_point`, and a conversation a `caller`. Edit others as text."
        raise InputError("this is neither a chain scenario nor a conversation", remedy, Place(shown(path)))
    return str(kind), data


def _require_own(edit: Edit, path: Path) -> None:
    """Checking reads the chain and imports the agent that a scenario names."""
    for part in (edit.scenario, edit.suite):
        if isinstance(chain := part.get("chain"), str):
            folder, name = (path.parent, chain) if "/" in chain else (project_folder(), f"chains/{chain}")
            for suffix in (*SUFFIXES, ""):
                inside(os.path.normpath(folder / f"{name}{suffix}"))
        if isinstance(agent := part.get("agent"), str):
            require_agent(agent)


def _content(data: dict[str, Any], index: int | None, path: Path) -> Content:
    listed, suite = data.get("scenarios"), data.get("suite")
    if isinstance(listed, list) != (index is not None) or (index or 0) > len(listed or ()):
        remedy = "Give an index from 0 for a file that lists `scenarios`, and none for any other."
        raise Missing("the file has no such scenario", remedy, Place(shown(path)))
    scenario = data if index is None else [*data["scenarios"], {}][index]
    if not isinstance(scenario, dict):
        raise InputError("this scenario is not a mapping", "Edit the file as text.", Place(shown(path)))
    return Content.model_construct(scenario=scenario, suite=suite if isinstance(suite, dict) else {})


def _changed(text: str, edit: Edit, path: Path) -> str:
    data = _editable(text, path)[1]
    old = _content(data, edit.index, path)
    base = edit.base or old
    scenario = merged(old.scenario, base.scenario, edit.scenario) if old.scenario else edit.scenario
    if edit.index is None:
        wanted = scenario
    else:
        cases, suite = data["scenarios"], merged(old.suite, base.suite, edit.suite or base.suite)
        wanted = data | {"scenarios": [*cases[: edit.index], scenario, *cases[edit.index + 1 :]]}
        wanted |= {"suite": {"name": path.stem} | suite} if suite != old.suite else {}
    return text if same(wanted, data) else editing.edited(text, {(): wanted}, shown(path))


def merged(saved: Any, base: Any, now: Any) -> Any:
    """What is saved, with the change from `base` to `now`.

    A form shows a file in its own way, and not all of it. What was not touched stays exactly as it was written.
    """
    if same(base, now):
        return saved
    if isinstance(saved, dict) and isinstance(base, dict) and isinstance(now, dict):
        result = {}
        for key, value in saved.items():
            if (name := str(key)) in now:
                result[key] = merged(value, base.get(name, value), now[name])
            elif name not in base:
                result[key] = value
        written = set(map(str, saved))
        return result | {k: v for k, v in now.items() if k not in written and not (k in base and same(base[k], v))}
    if isinstance(saved, list) and isinstance(base, list) and isinstance(now, list) and len(saved) == len(base):
        if len(now) == len(base):
            return list(map(merged, saved, base, now))
        return [next((old for old, was in zip(saved, base, strict=True) if same(was, item)), item) for item in now]
    return now
