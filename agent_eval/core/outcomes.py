"""What attempting and grading a trial give back, for every kind of scenario."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import JsonValue

from agent_eval.core.endings import Ending
from agent_eval.core.model import Model


class Usage(Model):
    """Tokens on one definition: input includes cached, output includes reasoning. Unknown is None, never 0."""

    input_tokens: int | None = None
    cached_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None

    @classmethod
    def total(cls, usages: Iterable["Usage"]) -> Self:
        """A sum with an unknown part is unknown."""
        parts = list(usages)
        columns = {name: [getattr(part, name) for part in parts] for name in cls.model_fields}
        return cls(**{name: sum(values) for name, values in columns.items() if values and None not in values})


class Attempt(Model):
    """How the agent's part of a trial went. Anything bulky belongs in the evidence."""

    ending: Ending = Ending.FINISHED
    reason: str = ""
    seconds: float | None = None
    model: str | None = None
    """The model that ran, which a treatment may have changed."""
    usage: Usage = Usage()
    delivered: bool | None = None
    """Whether the arm's treatment was seen in a model request. None where unknowable."""
    used: bool | None = None
    """Whether its skill was loaded, or its tool or sub-agent called. None where unknowable."""
    saw: tuple[str, ...] = ()
    """The other arms whose treatment was seen in a model request, although this arm lacks it."""


class Capability(Model):
    name: str
    status: Literal["passed", "failed", "skipped"]
    message: str = ""
    score: float | None = None
    """From 0 to 1, where the grader gives more than pass or fail."""
    steps: tuple[int, ...] = ()
    """The transcript steps that the result rests on."""
    quotes: tuple[str, ...] = ()
    """Other evidence that the result rests on, such as a judge's quotations."""


class Grade(Model):
    capabilities: tuple[Capability, ...] = ()
    score: float | None = None
    """From 0 to 1. None means the share of capabilities passed."""
    details: dict[str, JsonValue] = {}
    """Small facts of the kind's own, which reports show as they are."""
    usage: Usage | None = None
    """What judging cost. It counts towards the run's budget, not as the agent's."""
