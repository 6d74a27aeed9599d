"""The `inputs` and `yields` of an agent: a type for each key."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator

from agent_eval.core.errors import InputError, choices


class _Type(NamedTuple):
    classes: tuple[type, ...]
    json: str | None


_TYPES = {
    "string": _Type((str,), "string"),
    "number": _Type((int, float), "number"),
    "integer": _Type((int,), "integer"),
    "boolean": _Type((bool,), "boolean"),
    "list": _Type((list,), "array"),
    "object": _Type((dict,), "object"),
    "any": _Type((str, int, float, bool, list, dict, type(None)), None),
}
_ALIASES = {"str": "string", "float": "number", "int": "integer", "bool": "boolean", "array": "list", "dict": "object"}

Declared = str | tuple[str, ...]
"""The name of a type, or the texts that the value may be."""


def _known(declared: Declared) -> Declared:
    if isinstance(declared, tuple):
        if not declared:
            raise InputError("the list of allowed values is empty", "List them, or write `list` for any list.")
        return declared
    name = _ALIASES.get(declared.lower(), declared.lower())
    if name not in _TYPES:
        raise InputError(f"unknown type '{declared}'", choices(declared, _TYPES, "types"))
    return name


Schema = dict[str, Annotated[Declared, AfterValidator(_known)]]


class Mismatch(NamedTuple):
    key: str
    problem: Literal["missing", "type"]
    declared: str
    found: str | None

    def __str__(self) -> str:
        return f"{self.key} is missing" if self.found is None else f"{self.key} is {self.found}, not {self.declared}"


def worded(declared: Declared) -> str:
    return declared if isinstance(declared, str) else f"one of {', '.join(declared)}"


def mismatches(schema: Mapping[str, Declared], values: Mapping[str, Any]) -> Iterator[Mismatch]:
    for key, declared in schema.items():
        if key not in values:
            yield Mismatch(key, "missing", worded(declared), None)
        elif not _fits(values[key], declared):
            yield Mismatch(key, "type", worded(declared), _found(values[key], declared))


def _fits(value: Any, declared: Declared) -> bool:
    if isinstance(declared, tuple):
        return value in declared
    whole = declared == "integer" and type(value) is float and value.is_integer()
    return whole or type(value) in _TYPES[declared].classes


def _found(value: Any, declared: Declared) -> str:
    if isinstance(declared, tuple) and isinstance(value, str):
        return repr(value[:80])
    return "null" if value is None else next(name for name, kind in _TYPES.items() if type(value) in kind.classes)


def seeded(schema: Mapping[str, Declared]) -> dict[str, Any]:
    """An empty value of the right type for each key, for an editor to start from."""

    def seed(declared: Declared) -> Any:
        if isinstance(declared, tuple):
            return declared[0]
        return None if declared == "any" else _TYPES[declared].classes[0]()

    return {key: seed(declared) for key, declared in schema.items()}


def json_schema(schema: Mapping[str, Declared]) -> dict[str, Any]:
    def one(declared: Declared) -> dict[str, Any]:
        if isinstance(declared, tuple):
            return {"enum": list(declared)}
        return {"type": kind} if (kind := _TYPES[declared].json) else {}

    properties = {key: one(declared) for key, declared in schema.items()}
    return {"type": "object", "properties": properties, "required": list(schema), "additionalProperties": not schema}
