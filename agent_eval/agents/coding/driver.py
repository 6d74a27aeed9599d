"""What the workspace kind needs of a coding agent."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, NamedTuple, Protocol

from agent_eval.agents.coding.agent import CodingAgent
from agent_eval.agents.coding.treatment import CodingTreatment
from agent_eval.core.evidence import Evidence
from agent_eval.core.outcomes import Attempt
from agent_eval.core.pins import Pin
from agent_eval.models.providers import Providers
from agent_eval.sandbox.protocol import Backend, Image, Limits
from agent_eval.spec.document import Resources

Reader = Callable[[str], str | None]
"""A text file, by absolute path or from the workspace, before the treatment is placed, if it is there."""


class Placed(NamedTuple):
    """Content that a treatment puts into a sandbox."""

    content: Pin
    into: str


@dataclass(frozen=True)
class Setting:
    """One agent in one experiment."""

    agent: CodingAgent
    arms: Mapping[str, CodingTreatment]
    resources: Resources
    providers: Providers
    say: Callable[[str], None]


@dataclass(frozen=True)
class Task:
    """One attempt."""

    backend: Backend
    image: Image
    limits: Limits
    prompt: str
    fixture: Pin
    timeout: float
    open_network: bool
    allowed_hosts: Sequence[str]
    arm: str
    trial: int
    seed: int
    evidence: Evidence
    changes: IO[bytes]
    """Where the workspace's changes are to be saved when the agent has ended."""


class Driver(Protocol):
    """Making one refuses, with an InputError, an agent that is badly described or a treatment that it cannot take."""

    def ready(self) -> Mapping[str, str]:
        """Check keys and load models. Returns facts for the run's record, each under a label."""

    def install(self, backend: Backend, image: Image) -> Image:
        """The image with the agent in it."""

    def place(self, arm: str, image: Image, read: Reader) -> list[Placed]:
        """The arm's instructions, skills and so on, where this agent reads them."""

    def launch(self, arm: str, image: Image) -> tuple[str, Mapping[str, str]]:
        """The command and variables that a trial of the arm is started with, references to secrets unexpanded."""

    def attempt(self, task: Task) -> Attempt:
        """Leaves the output and a transcript in the task's evidence."""
