"""The conditions of `can_call`: a small part of Python's syntax, read as a tree and never run as code."""

import ast
import functools
import json
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from agent_eval.core.errors import InputError
from agent_eval.core.text import clip
from agent_eval.core.values import same

LONGEST = 1000
MOST_NESTING = 40

_REMEDY = "Use fields (a, a.b, a[0]), plain values, [lists], len(), == != < <= > >=, in, and, or, not."
_WORDS = {"true": True, "false": False, "null": None}
_MISSING = object()


def _among(item: Any, group: Any) -> bool:
    return any(same(item, other) for other in group) if isinstance(group, list) else item in group


_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Eq: same,
    ast.NotEq: lambda a, b: not same(a, b),
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: _among,
    ast.NotIn: lambda a, b: not _among(a, b),
}

Path = tuple[str | int, ...]


class Condition:
    def __init__(self, text: str) -> None:
        self.text = text
        if len(text) > LONGEST:
            raise InputError(f"the condition is longer than {LONGEST} characters", "Decide in a programmatic agent.")
        try:
            self._tree = ast.parse(f"({text}\n)", mode="eval").body
        except (SyntaxError, ValueError, MemoryError, RecursionError):
            raise InputError(f"the condition {clip(text, 80)!r} cannot be read", _REMEDY) from None
        self.fields = list(dict.fromkeys(_fields(self._tree, 0)))

    def holds(self, output: Mapping[str, Any]) -> bool:
        """False when a field is missing, or has a type that cannot be compared."""
        if any(_follow(output, path) is _MISSING for path in self.fields):
            return False
        try:
            return bool(_value(self._tree, output))
        except TypeError:
            return False

    def met(self, output: Mapping[str, Any]) -> str:
        """The values that it was given, in words."""
        found = {".".join(map(str, path)): _follow(output, path) for path in self.fields}
        return ", ".join(
            f"{name} is {'missing' if value is _MISSING else clip(json.dumps(value, ensure_ascii=False), 80)}"
            for name, value in found.items()
        )


@functools.lru_cache(maxsize=4096)
def condition(text: str) -> Condition:
    return Condition(text)


def _path(node: ast.expr) -> Path | None:
    match node:
        case ast.Name(id=name) if name not in _WORDS:
            return (name,)
        case ast.Attribute(value=parent, attr=key) | ast.Subscript(value=parent, slice=ast.Constant(str(key))):
            return (*above, key) if (above := _path(parent)) else None
        case ast.Subscript(value=parent, slice=ast.Constant(int(index))):
            return (*above, index) if (above := _path(parent)) else None
    return None


def _fields(node: ast.expr, depth: int) -> Iterator[Path]:
    """Refuses whatever `_value` does not know."""
    if depth > MOST_NESTING:
        raise InputError(f"the condition is nested more than {MOST_NESTING} deep", "Simplify it.")
    if path := _path(node):
        yield path
        return
    match node:
        case ast.Name() | ast.Constant(str() | int() | float() | None):
            parts = []
        case ast.UnaryOp(op=ast.Not() | ast.USub(), operand=part) | ast.Call(ast.Name("len"), [part], []):
            parts = [part]
        case ast.BoolOp(values=parts) | ast.List(elts=parts) | ast.Tuple(elts=parts):
            pass
        case ast.Compare(left, ops, rest) if all(type(op) in _COMPARISONS for op in ops):
            parts = [left, *rest]
        case _:
            raise InputError(f"a condition cannot hold {clip(ast.unparse(node), 80)!r}", _REMEDY)
    for part in parts:
        yield from _fields(part, depth + 1)


def _follow(value: Any, path: Path) -> Any:
    for key in path:
        in_list = isinstance(value, list) and isinstance(key, int) and key < len(value)
        if not (in_list or (isinstance(value, Mapping) and key in value)):
            return _MISSING
        value = value[key]
    return value


def _value(node: ast.expr, output: Mapping[str, Any]) -> Any:
    if path := _path(node):
        return _follow(output, path)
    match node:
        case ast.Name(id=word):
            return _WORDS[word]
        case ast.UnaryOp(op, operand):
            return not _value(operand, output) if isinstance(op, ast.Not) else -_value(operand, output)
        case ast.Call(args=[argument]):
            return len(_value(argument, output))
        case ast.BoolOp(op, values):
            return (all if isinstance(op, ast.And) else any)(_value(part, output) for part in values)
        case ast.List(elts=parts) | ast.Tuple(elts=parts):
            return [_value(part, output) for part in parts]
        case ast.Compare(left, ops, rest):
            sides = [_value(part, output) for part in (left, *rest)]
            return all(_COMPARISONS[type(op)](a, b) for op, a, b in zip(ops, sides, sides[1:], strict=False))
    return ast.literal_eval(node)
