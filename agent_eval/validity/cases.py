"""Faults that response and conversation cases can both have."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal

from agent_eval.agents.own.schema import OwnAgent
from agent_eval.core.errors import choices
from agent_eval.core.findings import Finding
from agent_eval.kinds.suites import Case
from agent_eval.spec.yaml_file import Keys

Uses = Iterable[tuple[str, Keys]]
"""Names, each with its place in the case."""


def finding(
    case: Case, rule: str, message: str, remedy: str, *keys: str | int, severity: Literal["fails", "warns"] = "warns"
) -> Finding:
    message = f"{case.name}: {message}"
    return Finding(
        rule=rule, message=message, remedy=remedy, place=case.place(*keys), severity=severity, scenario=case.name
    )


def undeclared(
    case: Case, agent: OwnAgent, rule: str, used: Uses, declared: Sequence[str], built_in: Collection[str] = ()
) -> Iterator[Finding]:
    """Code that declares no names may use any. A model can use only those that it is offered."""
    noun, known = rule.removeprefix("unknown-"), [*declared, *built_in]
    for name, keys in used if declared or agent.is_model else ():
        if name not in known:
            message, remedy = f"{agent.name} has no {noun} '{name}'", choices(name, known, f"{noun}s")
            yield finding(case, rule, message, remedy, *keys, severity="fails")


def duplicate_names(cases: Sequence[Case]) -> Iterator[Finding]:
    """Loading has numbered them. Two suites may each have a case of one name."""
    named = {(case.suite, case.name) for case in cases}
    for case in cases:
        if (numbered := re.fullmatch(r"(.+) \(\d+\)", case.name)) and (case.suite, numbered[1]) in named:
            message = f"the name '{numbered[1]}' stands more than once in the suite"
            remedy = "Rename it: runs are compared by name, and a number moves when cases are added."
            yield finding(case, "duplicate-name", message, remedy, "name")
