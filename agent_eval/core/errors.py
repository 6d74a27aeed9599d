"""Errors that reach users: each has a cause, a remedy, an exit code and, where known, a place."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Place:
    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class AgentEvalError(Exception):
    exit_code = 1

    def __init__(self, cause: str, remedy: str = "", place: Place | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy
        self.place = place

    def __str__(self) -> str:
        head = f"{self.place}: {self.cause}" if self.place else self.cause
        return f"{head}\n  {self.remedy}" if self.remedy else head


class CheckFailed(AgentEvalError):
    """A check or a gate said no."""


class InputError(AgentEvalError, ValueError):
    """Something the user wrote or asked for cannot be used.

    Raised while a document is validated, it gets its place from the value in hand and the `keys` below that.
    """

    exit_code = 2

    def __init__(
        self, cause: str, remedy: str = "", place: Place | None = None, *, keys: tuple[str | int, ...] = ()
    ) -> None:
        super().__init__(cause, remedy, place)
        self.keys = keys


class InfrastructureError(AgentEvalError):
    """A fault that no treatment could have caused. In a trial it is an error that a retry would not cure."""

    exit_code = 3


class TransientError(InfrastructureError):
    """A fault that may pass, such as a lost sandbox or a provider's outage. The trial is retried."""


class FatalError(InfrastructureError):
    """A fault that every later trial would meet too, such as a bad key. The run stops."""


def choices(word: str, valid: Iterable[str], plural: str) -> str:
    """A remedy that names the nearest valid word, then the others."""
    names = sorted(valid)
    near = difflib.get_close_matches(word, names, n=1)
    guess = f"Did you mean '{near[0]}'? " if near else ""
    listed = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    return f"{guess}Valid {plural}: {listed}." if names else f"There are no {plural}."


def missing_extra(feature: str, extra: str) -> InputError:
    return InputError(
        f"{feature} needs the '{extra}' extra, which is not installed",
        f'In your clone of agent-eval, run: pip install ".[{extra}]"',
    )
