"""What a program's exit and output say of its trial."""

import json
import re
from collections.abc import Callable
from contextlib import suppress

from agent_eval.agents.coding.driver import Task
from agent_eval.agents.coding.program import Event, Told
from agent_eval.core.endings import Ending
from agent_eval.sandbox.protocol import Exit

TRY_AGAIN = 75
LONGEST_NOTICE = 400

_SCRIPT = re.compile(r"\s*(?:\S*/)?(?:(?:ba|da)?sh|python[\d.]*|node|ruby|perl)\s+([^\s;&|<>-][^\s;&|<>]*)")
_MISSING = re.compile(r"No such file|can(?:not|'t) open|Cannot find module", re.IGNORECASE)
_NOT_RUNNABLE = re.compile(r"([^\s:]+): (?:(?:command )?not found|Permission denied|No such file or directory)$")
_QUOTA = re.compile(
    r"(hit|reached|exceeded) your [\w -]{0,20}(limit|quota)|(usage limit|quota) (is |has been )?(reached|exceeded|"
    r"exhausted|spent)|credit balance is too low|insufficient_quota|you have no quota",
    re.IGNORECASE,
)


def told_by(output: str, read: Callable[[Event, Told], Told]) -> Told:
    """Lines that are not events of the expected form are passed over: a program's children can print too."""
    told = Told()
    for line in output.split("\n"):
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            if line.startswith("{"):
                told = Told(*map(str, read(json.loads(line), told)))
    return told


def ending_of_exit(ended: Exit, command: str, errors: str, told: Told, task: Task) -> tuple[Ending, str]:
    last = told.error or errors.strip().rpartition("\n")[2]
    if ended.timed_out:
        return Ending.TIMEOUT, f"the agent timed out after {task.timeout:g} s"
    if ended.code == 0:
        return (Ending.CRASHED, f"the agent reported an error: {last}") if told.error else (Ending.FINISHED, "")
    if ended.out_of_memory:
        return Ending.LIMIT, f"the agent ran out of memory: its limit is {task.limits.memory_mb:,} MB"
    if ended.code == TRY_AGAIN:
        return Ending.TRANSIENT, f"the agent asked to be tried again (exit {TRY_AGAIN}): {last}"
    if missing := _not_started(ended.code, command, errors):
        return Ending.BROKEN, f"the agent's command could not be started: the sandbox cannot run '{missing}'"
    return Ending.CRASHED, f"the agent exited with code {ended.code}" + (f": {last}" if last else "")


def is_quota_notice(text: str) -> bool:
    return len(text) <= LONGEST_NOTICE and bool(_QUOTA.search(text))


def _not_started(code: int, command: str, errors: str) -> str | None:
    """What the command itself names and the sandbox lacks. A program that the agent chose to call is its own fault."""
    if code in (126, 127) and (named := _NOT_RUNNABLE.search(errors.strip()[-1000:])) and named[1] in command:
        return named[1]
    if script := _SCRIPT.match(command):
        name = script[1].strip("'\"").removeprefix("./")
        absent = re.compile(rf"(?:open(?: file)?|module|^\S+:) '?\S*{re.escape(name)}'?(?::(?! line| \d)|$)")
        if any(_MISSING.search(line) and absent.search(line) for line in errors[:1000].splitlines()[:6]):
            return name
    return None
