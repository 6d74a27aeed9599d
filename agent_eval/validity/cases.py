"""Faults that response and conversation cases can both have."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from agent_eval.core.findings import Finding
from agent_eval.kinds.suites import Case


def finding(
    case: Case,
    rule: str,
    message: str,
    remedy: str,
    *keys: str | int,
    severity: Literal["fails", "warns"] = "warns",
) -> Finding:
    message = f"{case.name}: {message}"
    return Finding(
        rule=rule, message=message, remedy=remedy, place=case.place(*keys), severity=severity, scenario=case.name
    )


def duplicate_names(cases: Sequence[Case]) -> Iterator[Finding]:
    """Loading has numbered them. Two suites may each have a case of one name."""
    named = {(case.suite, case.name) for case in cases}
    for case in cases:
        if (numbered := re.fullmatch(r"(.+) \(\d+\)", case.name)) and (case.suite, numbered[1]) in named:
            message = f"the name '{numbered[1]}' stands more than once in the suite"
            remedy = "Rename it: runs are compared by name, and a number moves when cases are added."
            yield finding(case, "duplicate-name", message, remedy, "name")
