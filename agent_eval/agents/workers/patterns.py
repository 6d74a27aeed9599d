"""Python's `re.search` with a time limit. It holds the interpreter while it runs, so it runs in a worker."""

import re

from agent_eval.agents.workers.pool import Pool
from agent_eval.agents.workers.worker import Setup
from agent_eval.core.endings import Ending

SECONDS = 2


class PatternError(ValueError):
    """The pattern is invalid, or took too long."""


def pattern_fault(pattern: str) -> str | None:
    """Why a pattern cannot be used, if it cannot."""
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        return str(error)
    return None


class Patterns(Pool):
    """Starts no process before the first search. Close it as any pool."""

    def __init__(self) -> None:
        super().__init__(Setup())

    def search(self, pattern: str, text: str) -> str | None:
        """The first match, which may be empty. None when there is none."""
        result = self.call("agent_eval.agents.workers.inside:first_match", pattern, text, timeout=SECONDS)
        if result.ending is not Ending.FINISHED:
            cause = "is invalid" if result.ending is Ending.RAISED else "was stopped"
            raise PatternError(f"the pattern {pattern!r} {cause}: {result.reason}")
        return None if result.value is None else str(result.value)
