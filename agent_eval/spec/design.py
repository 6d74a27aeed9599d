"""The choices that are fixed before a run starts."""

from typing import Annotated, Literal

from pydantic import Field

from agent_eval.core.model import Model

CONTROL = "control"
WITHOUT = "without "
"""How the name of an ablation's arm starts."""
MOST_TRIALS = 100_000

Trials = Annotated[int, Field(ge=1, le=MOST_TRIALS, strict=True)]


class Gate(Model):
    """A part of the experiment that gets a verdict of its own."""

    scenario: str | None = None
    capability: str | None = None


class Design(Model):
    trials: Trials | Literal["auto"] = 10
    """For each scenario, agent and arm."""
    max_trials: Trials | None = None
    """The budget of `trials: auto`, in the same unit. By default it follows from the margin."""
    futility: bool = False
    baseline: str = CONTROL
    margin: Annotated[float, Field(ge=0.001, lt=1)] = 0.15
    gates: tuple[Gate, ...] = ()
    ablate: str | None = None
    """A treatment to take apart: one more arm for each section of its text, with that section left out."""


class Selection(Model):
    """What a caller asks for on top of the files."""

    trials: int | str | None = None
    tags: tuple[str, ...] = ()
    suites: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    adapter: str | None = None
    """The agent under test, in place of any that the files name."""
    agents: tuple[str, ...] = ()
    """Each NAME or NAME:MODEL, in place of the agents that the files name."""
    timeout: float | None = None
    retries: int | None = None
