"""The one table that decides what the end of a trial means."""

from enum import StrEnum
from typing import Literal, NamedTuple

from agent_eval.core.errors import FatalError, InfrastructureError, TransientError

Status = Literal["passed", "failed", "error"]


class Ending(StrEnum):
    FINISHED = "finished"
    TIMEOUT = "timeout"
    CRASHED = "crashed"
    RAISED = "raised"
    REFUSED = "refused"
    LIMIT = "limit"
    TRANSIENT = "transient"
    BROKEN = "broken"
    FATAL = "fatal"


class Policy(NamedTuple):
    scored: bool
    """Whether the trial is graded and counts in the pass rate."""
    can_pass: bool = False
    retries: int | None = 0
    """None leaves the number to the scenario."""
    stops_run: bool = False


POLICY = {
    Ending.FINISHED: Policy(scored=True, can_pass=True),
    # Whatever a treatment could have caused is a failure. A retry would give the worse arm extra attempts.
    Ending.TIMEOUT: Policy(scored=True),
    Ending.CRASHED: Policy(scored=True),
    Ending.RAISED: Policy(scored=True, retries=None),
    Ending.REFUSED: Policy(scored=True),
    Ending.LIMIT: Policy(scored=True),
    Ending.TRANSIENT: Policy(scored=False, retries=2),
    Ending.BROKEN: Policy(scored=False),
    Ending.FATAL: Policy(scored=False, stops_run=True),
}


def ending_of(error: InfrastructureError) -> Ending:
    if isinstance(error, FatalError):
        return Ending.FATAL
    return Ending.TRANSIENT if isinstance(error, TransientError) else Ending.BROKEN
