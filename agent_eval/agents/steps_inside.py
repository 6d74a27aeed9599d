"""What the harness calls in a worker to run a chain's Python. Only the standard library is imported."""

import contextlib
import inspect
import os
from collections.abc import Mapping
from typing import Any, get_origin

from agent_eval.agents.recordings import IN_TRIAL
from agent_eval.agents.steps import DECLARED, Json, Session, has_fields, watched
from agent_eval.agents.workers.inside import ask, built, settled


def declarations() -> Json:
    return DECLARED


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
    signature = inspect.signature(function)
    with contextlib.suppress(NameError, AttributeError):  # An annotation that only type checkers can read.
        signature = inspect.signature(function, eval_str=True)
    first = next(iter(signature.parameters.values()), None)
    if first is None or first.kind is first.VAR_KEYWORD:
        return function(**given)
    kind = get_origin(first.annotation) or first.annotation
    if has_fields(kind):
        return function(kind(**given))
    whole = isinstance(kind, type) and issubclass(kind, Mapping)
    return function(**given) if first.name in given and not whole else function(given)
