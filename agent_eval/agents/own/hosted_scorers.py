"""Users' own scorers, inside a worker. They are given what AgenticAssure would give them."""

import sys
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from agent_eval.agents.workers.inside import built, settled


def find(name: str, registered: bool) -> Any:
    scorer = sys.modules["agenticassure.scorers.base"].get_scorer(name) if registered else built(name)
    if not callable(function := getattr(scorer, "score", scorer)):
        raise TypeError(f"{name} is not a function, and has no method score(scenario, result)")
    return function


def score(name: str, registered: bool, scenario: dict[str, Any], result: dict[str, Any]) -> dict[str, Any]:
    given = settled(find(name, registered)(*_arguments(scenario, result)))
    keys = ("passed", "score", "explanation", "details")
    if isinstance(given, Mapping):
        return {key: given.get(key) for key in keys}
    return {key: getattr(given, key, None) for key in keys} if hasattr(given, "passed") else {"passed": given}


def _arguments(scenario: dict[str, Any], result: dict[str, Any]) -> tuple[Any, Any]:
    if theirs := sys.modules.get("agenticassure"):
        return theirs.Scenario(**scenario), theirs.AgentResult(**result)
    calls = [SimpleNamespace(**call) for call in result["tool_calls"]]
    tokens = result["token_usage"] and SimpleNamespace(
        **result["token_usage"], total_tokens=sum(result["token_usage"].values())
    )
    return SimpleNamespace(**scenario), SimpleNamespace(**result | {"tool_calls": calls, "token_usage": tokens})
