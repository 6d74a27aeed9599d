"""`agent_eval.load_results` and `agent_eval.run`."""

import dataclasses
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from agent_eval.api.reading import RunName, read_report
from agent_eval.core.errors import InputError, choices
from agent_eval.core.text import printable
from agent_eval.report.frames import Results
from agent_eval.spec.design import Selection

Folder = str | os.PathLike[str]


def load_results(*runs: RunName | Iterable[RunName], results: Folder | None = None) -> Results:
    """Read runs, each by its folder, its id or `latest`. Ids are looked up in `results`, by default the project's."""
    names = [name for each in runs or ["latest"] for name in ([each] if isinstance(each, RunName) else each)]
    return Results([read_report(name, Path(results) if results else None) for name in names])


def run(paths: Folder | list[Folder], **options: Any) -> Results:
    """Run an experiment, or scenario files as a test suite. It may be called while an event loop is running.

    The options are those of `agent-eval run`, such as `trials`, `jobs`, `out`, `seed`, `tags` and `max_cost`.
    A run that stops early, or fails a gate, says why on standard error and still gives its results.
    """
    from agent_eval.api.options import Observer, Options
    from agent_eval.api.running import load_experiment, run_experiment

    valid = {*Selection.model_fields, *(field.name for field in dataclasses.fields(Options))}
    if unknown := sorted(options.keys() - valid):
        raise InputError(f"unknown option '{unknown[0]}'", choices(unknown[0], valid, "options"))
    try:
        selection = Selection(**{name: options.pop(name) for name in Selection.model_fields if name in options})
        settings = TypeAdapter(Options).validate_python(options)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"the option '{first['loc'][0]}' cannot be {first['input']!r}", f"{first['msg']}.") from None
    observer = Observer(_say)
    outcome = run_experiment(load_experiment(paths, selection, observer), settings, observer)
    if outcome.problem:
        _say(outcome.problem)
    return Results([outcome.report], outcome.exit_code)


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr)
