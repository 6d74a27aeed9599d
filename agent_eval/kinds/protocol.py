"""What a kind of scenario supplies. Everything else is written once, and never asks which kind it has."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import IO, Any, Literal, Protocol, runtime_checkable

from agent_eval.core.evidence import Evidence
from agent_eval.core.outcomes import Attempt, Grade
from agent_eval.core.pins import Pin
from agent_eval.models.providers import Providers
from agent_eval.spec.design import Selection
from agent_eval.spec.document import Document
from agent_eval.spec.experiment import AnyCell, AnyExperiment
from agent_eval.spec.parts import Agent, Scenario, Treatment

SandboxChoice = Literal["auto", "docker", "local"]


@dataclass(frozen=True)
class Context:
    """What one run's trials share, beside the experiment's own resources."""

    providers: Providers
    say: Callable[[str], None]
    """Tell the user what is going on."""
    seed: int = 0
    sandbox: SandboxChoice = "auto"
    jobs: int | None = None
    """The trials at once that the user asked for."""
    repeats: int = 20
    """How often a thorough check grades the same thing again, to see whether the grader is stable."""


class Bench(Protocol):
    """Attempts and grades the cells of one experiment, from many threads at once.

    Opening one is cheap, and `grade` works without `ready`: that is how saved evidence is graded again.
    A fault that no treatment could have caused is raised as an InfrastructureError.
    """

    def ready(self) -> Mapping[str, str]:
        """Do all that can fail before anything is spent. Returns what trials will run on, each under a label."""

    def jobs(self) -> int:
        """How many trials to run at once, unless the user says."""

    def attempt(self, cell: AnyCell, trial: int, evidence: Evidence) -> Attempt: ...

    def grade(self, cell: AnyCell, attempt: Attempt, evidence: Evidence) -> Grade:
        """Called for every scored ending, also when the agent timed out or crashed."""

    def cancel(self) -> None:
        """Make every running call end soon, in any way. Their results are dropped."""


@dataclass(frozen=True)
class Prepared:
    state: Any
    """The bench's own, and fit to be pickled."""
    pins: Sequence[Pin]
    """Content that the bench made, beyond the experiment's own."""


@runtime_checkable
class Portable(Protocol):
    """A bench whose images must be copied to other machines, since making them again could give other ones."""

    def prepared(self) -> Prepared: ...

    def adopt(self, prepared: Prepared) -> list[str]:
        """Use what another machine prepared. Gives the images that this one lacks."""

    def save_images(self, images: Sequence[str], target: IO[bytes]) -> None: ...

    def load_images(self, source: IO[bytes]) -> None: ...


@dataclass(frozen=True)
class Kind:
    scenario: type[Scenario]
    agent: type[Agent]
    treatment: type[Treatment]
    """Kinds with the same agent and treatment can share an experiment."""
    read: Callable[[Document, Selection], Sequence[Scenario]]
    """The scenarios of one file, with the selection's timeout and retries applied."""
    default_agents: Callable[[Sequence[Scenario], Document, Selection], Sequence[Agent]]
    """For an experiment that names no agents, or when the selection has an adapter. Empty when there is none."""
    open: Callable[[AnyExperiment, Context], AbstractContextManager[Bench]]
    """The experiment that it is given holds scenarios of this kind only."""
