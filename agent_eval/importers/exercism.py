"""Exercism's Python exercises, also as Aider's polyglot benchmark has them."""

from pathlib import Path

from pydantic import AliasChoices, Field

from agent_eval.importers.bundle import UNSEEN_GRADER, Bundle, Task
from agent_eval.importers.source import Table, at_their_paths, below, folders_with, parsed, refusal, slug, text_of

_CONFIG = ".meta/config.json"
_PROMPT = (".docs/introduction.md", ".docs/instructions.md", ".docs/instructions.append.md")


class _Files(Table):
    solution: list[str] = Field(min_length=1)
    test: list[str] = Field(min_length=1)
    example: list[str] = Field([], validation_alias=AliasChoices("example", "exemplar"))
    editor: list[str] = []


class _Config(Table):
    files: _Files
    authors: list[str] = []


def convert(source: Path, bundle: Bundle) -> None:
    for folder in folders_with(source, [_CONFIG]):
        with bundle.trying(folder.relative_to(source.parent).as_posix()):
            bundle.add(_task(folder))
    bundle.add_experiment(source.name, bundle.scenarios)


def _task(folder: Path) -> Task:
    name, config = slug(folder.name), parsed(_Config, folder, _CONFIG)
    stubs, tests = (at_their_paths(folder, names) for names in (config.files.solution, config.files.test))
    if not all(test.endswith(".py") for test in tests):
        raise refusal(folder, "this is not a Python exercise", "Name the Python track's folder.")
    examples, notes = at_their_paths(folder, config.files.example), []
    if len(examples) != len(stubs):
        examples, notes = {}, ["There is no reference solution: the examples do not match the stubs one for one."]
    parts = [text_of(folder, part).strip() for part in _PROMPT if part == _PROMPT[1] or (folder / part).exists()]
    parts.append(f"Write your solution in {', '.join(stubs)}, and keep the names that are defined there.\n")
    files = below(f"fixtures/{name}", at_their_paths(folder, config.files.editor) | stubs)
    files |= below(f"graders/{name}", tests)
    files |= below(f"graders/{name}/solutions/reference", dict(zip(stubs, examples.values(), strict=False)))
    keys = {"prompt": "\n\n".join(parts), "fixture": name, "grader": name, "tags": ["exercism", "python"]}
    credit = f"By {', '.join(config.authors)}." if config.authors else ""
    return Task(name, keys | {"waive": UNSEEN_GRADER}, files, notes, credit)
