"""What an import makes, held until it is known that all of it can be written."""

import os
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from agent_eval.core.errors import InputError
from agent_eval.core.text import printable
from agent_eval.importers.source import Files, below, files_of, refusal, slug
from agent_eval.importers.writing import same, write

_AGENTS_HINT = "# To run it, name an agent:\n# agents:\n#   - {name: claude-code, model: sonnet}\n"
_NO_HYPOTHESIS = "Imported without one. Write it when you add a treatment."

UNSEEN_GRADER = {
    "passes-untouched": "The source does not mark the tests that are meant to pass at the start.",
    "startup-error": "The source's tests may load what the agent must write before any of them runs.",
    "prompt-lists-grader": "The source's prompt is a specification of what its tests check.",
}
"""Where outside tasks differ from our rules by design. A leak between prompt, fixture and treatment is not waived."""


@dataclass
class Task:
    name: str
    keys: dict[str, Any]
    """Of the scenario's file."""
    files: Files
    notes: list[str] = field(default_factory=list)
    """What could not be carried over, or was carried over differently."""
    credit: str = ""


@dataclass
class Bundle:
    format: str
    judge: str
    """The model that judges criteria."""
    scenarios: list[str] = field(default_factory=list)
    experiments: list[str] = field(default_factory=list)
    notes: dict[str, list[str]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    files: dict[str, Path | str] = field(default_factory=dict)

    @contextmanager
    def trying(self, name: str) -> Iterator[None]:
        """One task that cannot be read does not keep the others out."""
        try:
            yield
        except InputError as error:
            self.skipped[name] = str(error)

    def add(self, task: Task) -> None:
        if task.name in self.scenarios:
            raise InputError(f"another task is also named {task.name}", "Rename one of them.")
        keys = {key: value for key, value in task.keys.items() if value or key == "fixture"}
        if not keys.get("prompt", "").strip():
            raise InputError("its prompt is empty", "Write one, and import it again.")
        if "hypothesis" not in keys:
            keys["waive"] = {"no-hypothesis": _NO_HYPOTHESIS} | keys.pop("waive", {})
        self.scenarios.append(task.name)
        self.files |= task.files
        self._document(f"scenarios/{task.name}.yaml", keys, list(dict.fromkeys(task.notes)), task.credit)

    def add_experiment(
        self, name: str, scenarios: list[str], keys: Mapping[str, Any] | None = None, notes: Iterable[str] = ()
    ) -> None:
        if scenarios:
            path = f"experiments/{slug(name)}.yaml"
            if path in self.files:
                raise InputError(f"two experiments would be written to {path}", "Rename one of their sources.")
            self.experiments.append(path)
            self._document(path, {"scenarios": list(scenarios), **(keys or {})}, list(notes), after=_AGENTS_HINT)

    def _document(
        self, path: str, keys: Mapping[str, Any], notes: list[str], credit: str = "", after: str = ""
    ) -> None:
        lines = [f"Imported from the {self.format} format. The source's licence applies. {credit}"]
        if notes:
            self.notes[path] = notes
            lines += ["Not carried over as it was:", *(f"- {note}" for note in notes)]
        wrapped = (part for line in lines for part in textwrap.wrap(printable(" ".join(line.split())), 116))
        body = yaml.dump(dict(keys), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=116)
        self.files[path] = "".join(f"# {line}\n" for line in wrapped) + body + after

    def write(self, project: Path) -> None:
        """All or nothing. What an earlier import of the same source left may stay."""
        for top in {project.joinpath(*Path(name).parts[:2]) for name in self.files}:
            existing = files_of(top).values() if top.is_dir() else [top] * os.path.lexists(top)
            for path in existing:
                relative = (top / path.relative_to(top.resolve()) if top.is_dir() else top).relative_to(project)
                if not same(path, self.files.get(relative.as_posix())):
                    remedy = "Nothing was written. Move it away, or import into another project."
                    raise refusal(project / relative, "this is in the way of the import", remedy)
        write({project / name: content for name, content in self.files.items()})


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)

    def analyze_scalar(self, scalar: str) -> Any:
        analysis = super().analyze_scalar(scalar)
        # The library gives up on a block over a tab or a space at a line's end, which a block keeps well enough.
        analysis.allow_block |= scalar.replace("\n", "").replace("\t", "").isprintable() and scalar[:1].isalnum()
        return analysis

    def ignore_aliases(self, data: Any) -> bool:
        return True


def with_fixture(name: str, files: Files) -> tuple[str | list[str], dict[str, Path | str]]:
    """The scenario's `fixture`, and its files in the project."""
    return name if files else [], below(f"fixtures/{name}", files)
