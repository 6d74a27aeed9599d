"""The evals.json of a skill folder, in its several dialects."""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, Field

from agent_eval.importers.bundle import Bundle, Task, with_fixture
from agent_eval.importers.source import Table, at_their_paths, below, files_of, folders_with, parsed, refusal, slug
from agent_eval.spec.fields import OneOrMore

_FILE = "evals/evals.json"


class _Case(Table):
    id: str | None = None
    prompt: str = Field(validation_alias=AliasChoices("prompt", "question", "query"))
    expected: str | None = Field(None, validation_alias=AliasChoices("expected_output", "ground_truth"))
    statements: Annotated[list[str], OneOrMore] = Field(
        [], validation_alias=AliasChoices("assertions", "expectations", "expected_behavior")
    )
    files: Annotated[list[str], OneOrMore] | None = None
    question: str | None = None
    """Marks the dialect in which a case that names no files gets them all."""


class _Defaults(Table):
    timeout_sec: float | None = Field(None, gt=0)
    judge_model: str | None = None


class _Evals(Table):
    skill_name: str | None = None
    version: Any = None
    defaults: _Defaults = _Defaults.model_construct()
    cases: list[_Case] = Field(validation_alias=AliasChoices("evals", "cases"))


def convert(source: Path, bundle: Bundle) -> None:
    if source.match(_FILE) or (source / "evals.json").exists():
        source = source.parents[source.is_file()]
    for folder in folders_with(source, [_FILE]):
        with bundle.trying(folder.name):
            _skill(folder, bundle)


def _skill(folder: Path, bundle: Bundle) -> None:
    evals = parsed(_Evals, folder, _FILE, lambda text: _as_table(json.loads(text)))
    if not (folder / "SKILL.md").is_file():
        raise refusal(folder, "there is no SKILL.md beside the evals folder", "Name the skill's own folder.")
    skill, earlier = slug(evals.skill_name or folder.name), len(bundle.scenarios)
    treatment = below(f"treatments/{skill}", files_of(folder, skip={"/evals"}))
    for number, case in enumerate(evals.cases, 1):
        name = slug(f"{skill}-{case.id or number}")
        with bundle.trying(name):
            task = _task(name, case, folder)
            task.files = {**task.files, **treatment}
            task.keys = {
                "hypothesis": f"With the {skill} skill, an agent is more likely to meet this request's criteria.",
                **task.keys,
                "judge": evals.defaults.judge_model or bundle.judge,
                "timeout": evals.defaults.timeout_sec,
            }
            bundle.add(task)
    notes = [f"The key {key} has no counterpart." for key in evals.unread()]
    notes.append("The statements are judged by a model, which each scenario names under `judge`.")
    bundle.add_experiment(skill, bundle.scenarios[earlier:], {"treatments": {"skill": {"skills": [skill]}}}, notes)


def _as_table(data: Any) -> Any:
    return {"evals": data} if isinstance(data, list) else data


def _task(name: str, case: _Case, folder: Path) -> Task:
    criteria: list[Any] = [statement for statement in dict.fromkeys(case.statements) if statement.strip()]
    notes = [f"The key {key} has no counterpart." for key in case.unread()]
    if case.expected and criteria:
        notes.append(f"The expected output is not graded, since there are statements: {case.expected}")
    elif case.expected:
        criteria = [{"name": "expected output", "question": f"The result is as described here: {case.expected}"}]
    elif not criteria:
        raise refusal(folder / _FILE, "the case has nothing to grade", "Give it `assertions` or `expected_output`.")
    everything = ["files"] * bool(case.question and (folder / "evals/files").is_dir())
    inputs: dict[str, Path] = {}
    for written in everything if case.files is None else case.files:
        base = folder if (folder / written).exists() else folder / "evals"
        # The format does not say where a file lands, so it goes where the prompt seems to expect it.
        found = (
            at_their_paths(base, [written]) if "/" in written and written in case.prompt else files_of(base, written)
        )
        if clash := inputs.keys() & found.keys():
            raise refusal(folder / _FILE, f"two input files are named {min(clash)}", "Rename one of them.")
        inputs |= found
    if inputs:
        notes.append(f"The input files are in the workspace as: {', '.join(list(inputs)[:10])}.")
    fixture, files = with_fixture(name, inputs)
    return Task(name, {"prompt": case.prompt, "fixture": fixture, "criteria": criteria}, files, notes)
