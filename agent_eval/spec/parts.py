"""What scenarios, agents and treatments have in common. Each kind of scenario extends these."""

from collections.abc import Mapping
from typing import ClassVar, Self

from pydantic import JsonValue

from agent_eval.spec.document import Spec
from agent_eval.spec.fields import Name, Text
from agent_eval.spec.store import Store

Waivers = dict[str, Text]
"""The reason for accepting each rule's findings."""


class Scenario(Spec):
    kind: ClassVar[str]
    annotations: ClassVar[set[str]] = {"name", "hypothesis", "tags", "waive"}
    """Fields that cannot change a result, and are left out of the scenario's hash."""
    grading: ClassVar[set[str]] = set()
    """Fields that only grading reads, which `regrade` takes from today's files."""

    name: Name
    hypothesis: str = ""
    tags: tuple[str, ...] = ()
    waive: Waivers = {}

    def task(self) -> str:
        """What the agent is asked, for people to read."""
        raise NotImplementedError

    def suite_name(self) -> str | None:
        return None

    def retries_allowed(self) -> int:
        """How many more attempts an exception earns."""
        return 0

    def fails_fast(self) -> bool:
        """Whether a failure, in a run without treatments, ends the scenario's suite."""
        return False

    def importance(self) -> float:
        """Its weight in a health score."""
        return 1

    def notes(self) -> dict[str, JsonValue]:
        """The user's own metadata, which reports keep."""
        return {}


class Agent(Spec):
    """In an experiment `model` and `effort` may be lists, which stand for one agent for each combination."""

    name: Name
    label: Name | None = None
    """What results call it, where the name would not tell two agents apart."""
    model: Name | None = None
    effort: Name | None = None

    @property
    def key(self) -> str:
        return " ".join(filter(None, (self.label or self.name, self.model, self.effort)))

    def publish(self, store: Store) -> str | None:
        """Keep the agent as a version, where it has versions, and give that version's name."""
        return None


class Treatment(Spec):
    """With every field at its default, this is the control."""

    placebo: bool = False
    """Add an arm with irrelevant text of the same length."""

    def changes(self) -> list[str]:
        """The keys that make it differ from the control."""
        return [name for name in type(self).model_fields if name != "placebo" and getattr(self, name)]

    def texts(self, store: Store) -> dict[str, str]:
        """The prose that it gives the model, such as instructions and skills, each under a short label."""
        return {}

    def with_texts(self, store: Store, texts: Mapping[str, str]) -> Self:
        """The same treatment with some of that prose replaced."""
        raise NotImplementedError
