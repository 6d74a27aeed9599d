"""The kinds of scenario. Each is a package that has a `KIND`, imported when a file of that kind is met."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agent_eval.kinds.protocol import Kind

# The first key of each is what marks a scenario. The others let a file with that key misspelt get a useful error.
_KEYS = {
    "chain": ("entry_point", "expected_outcomes", "agent_stubs"),
    "conversation": ("caller", "mocks", "assertions"),
    "workspace": ("fixture", "grader", "prompt"),
    "response": ("input", "expected_output", "expected_tools", "scorers"),
}


def kind_named(name: str) -> "Kind":
    kind: Kind = importlib.import_module(f"{__name__}.{name}").KIND
    return kind


def recognise(data: Any) -> str | None:
    """The kind of the scenarios that a file holds, at its top or listed under `scenarios`."""
    if not isinstance(data, dict):
        return None
    listed = data.get("scenarios")
    cases = [case for case in listed if isinstance(case, dict)] if isinstance(listed, list) else []
    keys = set(data).union(*cases)
    name = next((name for name, marks in _KEYS.items() if not keys.isdisjoint(marks)), None)
    return name or ("response" if cases or "suite" in data else None)
