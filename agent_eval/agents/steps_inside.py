"""What the harness calls in a worker to run a chain's Python. Only the standard library is imported."""

import inspect
import os
from collections.abc import Mapping
from typing import Any, get_origin

from agent_eval.agents.recordings import IN_TRIAL
from agent_eval.agents.steps import STEPS, Json, Session, has_fields, signature_of, watched
from agent_eval.agents.workers.inside import ask, built, settled


def declarations() -> Json:
    return {name: marked.declared for name, marked in STEPS.items()}


def refused_keywords(changes: Json) -> list[tuple[str, str]]:
    """Each agent whose function would not take one of its keywords, with that keyword."""
    refused = []
    for name, change in changes.items():
        if change["keywords"] and (change["run"] or name in STEPS):
            function = _function(change["run"], None) if change["run"] else STEPS[name].function
            parameters = inspect.signature(function).parameters
            if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters.values()):
                refused += [(name, key) for key in change["keywords"] if key not in parameters]
    return refused


def call_function(name: str, trial: int | None, given: Json, keywords: Json) -> Any:
    return settled(_function(name, trial)(given, **keywords))


def call_entry_point(name: str, trial: int | None, given: Json, stubs: Json, changes: Json) -> None:
    with watched(Session(ask, stubs, changes), trial=True):
        settled(_call_with(_function(name, trial), given))


def _function(name: str, trial: int | None) -> Any:
    if trial:
        os.environ[IN_TRIAL] = str(trial)
    target = built(name)
    return getattr(target, "run", target)


def _call_with(function: Any, given: Json) -> Any:
    """The reverse of how a call's input is recorded: as a model, as a mapping, or as arguments by name."""
    first = next(iter(signature_of(function).parameters.values()), None)
    if first is None or first.kind is first.VAR_KEYWORD:
        return function(**given)
    kind = get_origin(first.annotation) or first.annotation
    if has_fields(kind):
        return function(kind(**given))
    whole = isinstance(kind, type) and issubclass(kind, Mapping)
    return function(**given) if first.name in given and not whole else function(given)
