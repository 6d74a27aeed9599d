"""The stored form of a run: `run.json`, and one line of `trials.jsonl` for each attempt."""

from datetime import datetime
from typing import NamedTuple

from pydantic import JsonValue

from agent_eval.core.endings import Ending, Status
from agent_eval.core.findings import Finding
from agent_eval.core.model import Model
from agent_eval.core.outcomes import Attempt, Grade
from agent_eval.core.pins import Pin
from agent_eval.spec.design import Design, Selection

FORMAT = 1


class Entry(Model):
    name: str
    hash: str
    """Changes when anything changes that could change a result."""
    spec: dict[str, JsonValue]
    """The pinned definition, which only the scenario's kind understands."""
    pins: tuple[Pin, ...] = ()


class ScenarioEntry(Entry):
    kind: str
    file: str
    prompt: str = ""
    hypothesis: str = ""
    tags: tuple[str, ...] = ()
    weight: float = 1
    metadata: dict[str, JsonValue] = {}


class AgentEntry(Entry):
    key: str
    """Unique in the run: name, model and effort together. Records name their agent by it."""
    model: str | None = None
    effort: str | None = None


class ArmEntry(Entry):
    pass


class Manifest(Model):
    format: int = FORMAT
    id: str
    name: str
    """The experiment's name."""
    sources: tuple[str, ...] = ()
    """The files or folders that the run was started from."""
    folder: str | None = None
    """Where the run was made, which tells whether it has been copied along with its sources."""
    selection: Selection = Selection()
    created: datetime
    version: str
    """The version of agent-eval."""
    seed: int
    design: Design
    suite: bool = False
    """Scenario files that were run as a test suite, where any failed trial fails the run."""
    hypothesis: str = ""
    scenarios: tuple[ScenarioEntry, ...]
    agents: tuple[AgentEntry, ...]
    arms: tuple[ArmEntry, ...]
    """The control comes first."""
    environment: dict[str, str] = {}
    """What trials ran on: the sandbox, image ids and agent versions, each under a label."""
    findings: tuple[Finding, ...] = ()
    parity: dict[str, tuple[str, ...]] = {}
    """For each treatment, every way in which its sandbox differed from the control's."""
    max_cost: float | None = None
    shard: tuple[int, int] | None = None
    """This run holds shard I of N, counted from 1."""
    regraded_from: str | None = None
    labels: dict[str, str] = {}
    """Free facts about the run, such as the health set or the published version that it belongs to."""

    def parts(self) -> dict[tuple[str, str], Entry]:
        """Every agent, arm and scenario, under its sort and its name."""
        return {
            **{("agent", entry.key): entry for entry in self.agents},
            **{("arm", entry.name): entry for entry in self.arms},
            **{("scenario", entry.name): entry for entry in self.scenarios},
        }

    def pins(self) -> list[Pin]:
        return list(dict.fromkeys(pin for entry in self.parts().values() for pin in entry.pins))


class TrialKey(NamedTuple):
    scenario: str
    agent: str
    arm: str
    trial: int
    """Counts from 1. Trial N of every cell makes up round N."""


class TrialRecord(Model):
    scenario: str
    agent: str
    arm: str
    trial: int
    number: int = 1
    """Which attempt at the trial this is. The last one is the trial's result."""
    started: datetime
    status: Status
    reason: str = ""
    score: float | None = None
    attempt: Attempt
    grade: Grade = Grade()
    grading_fault: Ending | None = None
    """Set when the agent's part stands, and grading could not be done."""
    node: str | None = None
    """The cluster's node that ran it."""
    evidence: str
    """The evidence folder, relative to the run's."""

    @property
    def ending(self) -> Ending:
        return self.grading_fault or self.attempt.ending

    @property
    def key(self) -> TrialKey:
        return TrialKey(self.scenario, self.agent, self.arm, self.trial)
