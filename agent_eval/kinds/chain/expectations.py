"""What a scenario expects of one key: a plain value, or one of the `~` operators."""

import json
import math
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from agent_eval.agents.workers.patterns import pattern_fault
from agent_eval.core.errors import InputError, choices
from agent_eval.core.values import same

Search = Callable[[str, str], str | None]
"""The first match of a pattern in a text, found within a time limit."""

_ORDERS = {"gte": operator.ge, "gt": operator.gt, "lte": operator.le, "lt": operator.lt}
_BARE = ("truthy", "falsy")
_OPERATORS = (*_BARE, "contains", "regex", "in", *_ORDERS)
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_MEMBER = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)')\s*(?:,|$)|([^,]*)(?:,|$)""")


class Expectation(NamedTuple):
    operator: str
    """`equal` for a plain value."""
    operand: Any = None

    def holds(self, reply: Mapping[str, Any], key: str, search: Search) -> bool:
        if key not in reply:
            return self.operator == "falsy"
        actual = reply[key]
        match self.operator:
            case "equal":
                return same(actual, self.operand)
            case "truthy" | "falsy":
                return bool(actual) == (self.operator == "truthy")
            case "contains":
                return actual is not None and self.operand.casefold() in as_text(actual).casefold()
            case "regex":
                return actual is not None and search(self.operand, as_text(actual)) is not None
            case "in":
                return any(_is_member(actual, member) for member in self.operand)
        size = len(actual) if isinstance(actual, list) else _number(actual)
        return size is not None and bool(_ORDERS[self.operator](size, self.operand))


def expectation(written: Any) -> Expectation:
    """Raises InputError for an operator that is unknown or incomplete."""
    if not (isinstance(written, str) and written.startswith("~")):
        return Expectation("equal", written)
    if written.startswith("~~"):
        return Expectation("equal", written[1:])
    name, colon, operand = written[1:].partition(":")
    if name not in _OPERATORS:
        known = choices(f"~{name}", (f"~{word}" for word in _OPERATORS), "operators")
        raise InputError(f"unknown operator '~{name}'", f"{known} For text that starts with ~, write ~~.")
    if name in _BARE:
        if colon:
            raise InputError(f"~{name} takes no value", f"Write ~{name} alone.")
        return Expectation(name)
    if not operand:
        raise InputError(f"~{name} needs a value", f"Write it as ~{name}:VALUE.")
    return Expectation(name, _operand(name, operand))


def _operand(name: str, text: str) -> Any:
    if name == "regex" and (fault := pattern_fault(text)):
        raise InputError(f"the pattern is invalid: {fault}", "Correct it. In double quotes, YAML needs \\\\ for \\.")
    if name == "in":
        listed = text.strip()
        if not (listed.startswith("[") and listed.endswith("]") and listed[1:-1].strip()):
            raise InputError(f"~in needs a list, found '{text}'", "Write it as ~in:[first,second].")
        found = [match for match in _MEMBER.finditer(listed[1:-1]) if match[0].strip(", ")]
        return tuple(match[3].strip() if match[3] else match[1] or match[2] or "" for match in found)
    if name in _ORDERS:
        if (number := _number(text)) is None:
            raise InputError(f"~{name} needs a number, found '{text}'", f"Write it as ~{name}:1.")
        return number
    return text


def _number(value: Any) -> float | None:
    if isinstance(value, str) and _NUMBER.fullmatch(text := value.strip()):
        # Whole numbers stay exact: a long id does not fit a float.
        return int(text) if len(text) < 100 and text.lstrip("+-").isdigit() else float(text)
    return value if type(value) is int or (type(value) is float and not math.isnan(value)) else None


def _is_member(actual: Any, member: str) -> bool:
    number = _number(actual)
    return as_text(actual) == member or (number is not None and number == _number(member))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def escaped(value: Any) -> Any:
    """The expectation that is met by exactly this value."""
    return f"~{value}" if isinstance(value, str) and value.startswith("~") else value


def visible(reply: Any) -> Any:
    """A reply without the keys that start with `_`, which frameworks add for themselves."""
    return {key: value for key, value in reply.items() if key[:1] != "_"} if isinstance(reply, dict) else reply


def is_prose(value: Any) -> bool:
    """Whether a value reads as a sentence, as against a label or a code."""
    return isinstance(value, str) and (len(value.split()) > 3 or value.rstrip().endswith((".", "!", "?")))
