"""An experiment, as written and as loaded."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

from pydantic import Field

from agent_eval.spec.design import Design, Selection
from agent_eval.spec.document import Document, Resources, Spec
from agent_eval.spec.fields import Name, OneOrMore, Text
from agent_eval.spec.parts import Agent, Scenario, Treatment, Waivers

S = TypeVar("S", bound=Scenario)
A = TypeVar("A", bound=Agent)
T = TypeVar("T", bound=Treatment)


class ExperimentFile(Design, Spec):
    """Agents and treatments are read once the kind of scenario is known."""

    hypothesis: str = ""
    scenarios: Annotated[tuple[Text, ...], OneOrMore, Field(min_length=1)]
    agents: Annotated[tuple[Any, ...], OneOrMore] = ()
    treatments: dict[Name, Any] | None = None
    placebo: bool = False
    """Add a placebo arm for every treatment that has text."""
    seed: int | None = None
    waive: Waivers = {}


class Cell(NamedTuple, Generic[S, A, T]):
    scenario: S
    agent: A
    arm: str
    treatment: T


@dataclass(frozen=True)
class Experiment(Generic[S, A, T]):
    """Everything that a run depends on, pinned."""

    name: str
    scenarios: list[S]
    agents: list[A]
    arms: dict[str, T]
    """The control comes first."""
    design: Design
    resources: Resources
    project: Path
    sources: tuple[Path, ...] = ()
    selection: Selection = field(default_factory=Selection)
    suite: bool = False
    """Scenario files that are run without an experiment, as a test suite."""
    hypothesis: str = ""
    seed: int | None = None
    waive: Waivers = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    document: Document | None = None
    """The experiment's file. None for a test suite, and for a resumed run."""

    def cells(self) -> Iterator[Cell[S, A, T]]:
        for scenario in self.scenarios:
            for agent in self.agents:
                for arm, treatment in self.arms.items():
                    yield Cell(scenario, agent, arm, treatment)


AnyExperiment = Experiment[Any, Any, Any]
AnyCell = Cell[Any, Any, Any]
