"""Python's `re.search` with a time limit. It cannot be interrupted, so what might be slow runs in a worker."""

import math
import re

from agent_eval.agents.workers.inside import first_match
from agent_eval.agents.workers.pool import Pool
from agent_eval.agents.workers.worker import Setup
from agent_eval.core.endings import Ending

SECONDS = 2

_QUICK_STEPS = 1e7


class PatternError(ValueError):
    """The pattern is invalid, or took too long."""


def pattern_fault(pattern: str) -> str | None:
    """Why a pattern cannot be used, if it cannot."""
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        return str(error)
    return None


def _surely_quick(pattern: str, length: int) -> bool:
    """While no group repeats, each repeat multiplies the work by at most the text's length, and each choice by two."""
    if re.search(r"\)[*+{]", pattern) or re.compile(pattern).flags & re.VERBOSE:
        return False
    repeats, choices = sum(map(pattern.count, "*+{")), sum(map(pattern.count, "?|"))
    steps = (repeats + 1) * math.log(length + 1) + choices * math.log(2) + math.log(len(pattern) + 1)
    return steps < math.log(_QUICK_STEPS)


class Patterns(Pool):
    """Starts no process before it needs one. Close it as any pool."""

    def __init__(self) -> None:
        super().__init__(Setup())

    def search(self, pattern: str, text: str) -> str | None:
        """The first match, which may be empty. None when there is none."""
        if not pattern_fault(pattern) and _surely_quick(pattern, len(text)):
            return first_match(pattern, text)
        result = self.call("agent_eval.agents.workers.inside:first_match", pattern, text, timeout=SECONDS)
        if result.ending is not Ending.FINISHED:
            cause = "is invalid" if result.ending is Ending.RAISED else "was stopped"
            raise PatternError(f"the pattern {pattern!r} {cause}: {result.reason}")
        return None if result.value is None else str(result.value)
