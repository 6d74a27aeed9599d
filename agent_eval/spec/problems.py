"""Turning a failed validation into one message that a person can act on."""

import typing
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from agent_eval.core.errors import InputError, choices
from agent_eval.core.text import clip

_EXPECTED = {
    "model_type": "Input should be a mapping of keys to values",
    "model_attributes_type": "Input should be a mapping of keys to values",
    "dict_type": "Input should be a mapping of keys to values",
    "tuple_type": "Input should be a list",
    "list_type": "Input should be a list",
    "string_type": "Input should be text",
    "too_short": "Input should not be empty",
    "string_too_short": "Input should not be empty",
}
_REMEDIES = {
    "string_type": "Write it as text, in quotes if it looks like a number or like yes or no.",
    "tuple_type": "Write it as [first, second].",
    "list_type": "Write it as [first, second].",
}


def explain(failure: ValidationError, model: type[BaseModel]) -> InputError:
    """The most telling of the problems, with the keys that lead to it."""
    problems = failure.errors(include_url=False)
    # A misspelt key explains a missing one, and the deepest branch of a union is the one that was meant.
    problem = min(problems, key=lambda p: (p["type"] not in ("extra_forbidden", "value_error"), -len(p["loc"])))
    keys, kind = problem["loc"], problem["type"]
    if isinstance(error := problem.get("ctx", {}).get("error"), InputError):
        return InputError(error.cause, error.remedy, error.place, keys=keys + error.keys)
    if kind == "extra_forbidden":
        remedy = choices(str(keys[-1]), _valid_keys(model, keys[:-1]), "keys")
        return InputError(f"unknown key '{keys[-1]}'", remedy, keys=keys)
    if kind == "missing":
        return InputError(f"the key '{keys[-1]}' is missing", f"Add '{keys[-1]}'.", keys=keys[:-1])
    branches = [p for p in problems if p["loc"][:-1] == keys[:-1] and p["input"] is problem["input"]]
    expected = " or ".join(dict.fromkeys(_expectation(p) for p in branches))
    found = "nothing" if problem["input"] is None else clip(repr(problem["input"]), 80)
    return InputError(f"{expected}, found {found}", _REMEDIES.get(kind, "Correct the value."), keys=keys)


def _expectation(problem: ErrorDetails) -> str:
    message = _EXPECTED.get(problem["type"], problem["msg"])
    return message.removeprefix("Value error, ").removeprefix("Input ")


def _valid_keys(model: type[BaseModel], keys: tuple[str | int, ...]) -> set[str]:
    models = [model]
    for key in keys:
        fields = [field for m in models for name, field in m.model_fields.items() if key in (name, field.alias)]
        if fields:
            models = [inner for field in fields for inner in _models_in(field.annotation)]
    return {field.alias or name for m in models for name, field in m.model_fields.items()}


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models_in(argument)
