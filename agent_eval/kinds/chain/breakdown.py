"""What each agent did in one trial. It is kept in the grade's details as flat rows, which reports show as tables."""

from typing import Literal

from agent_eval.core.model import Model
from agent_eval.results.records import TrialRecord

PREVIEW = 2048

Absence = Literal["deadline", "routing", "upstream_error", "not_called"]
"""Time ran out; a `can_call` condition was false; an agent before it failed; or nothing calls it."""


class AgentRow(Model):
    agent: str
    type: str
    """llm, programmatic, human or external."""
    score: float | None
    """From 0 to 100. None for a stub, and for an agent that neither ran nor was expected to."""
    structure: float | None = None
    """The share of its `yields` that the reply has with the right type."""
    values: float | None = None
    """The share of its expectations that were met."""
    stubbed: bool = False
    took_part: bool = True
    """Whether a call of it ended, with a reply or an error."""
    absence: Absence | None = None
    upstream: str | None = None
    """The agent that the absence goes back to: it failed, was still running, or had the false condition."""
    why: str = ""
    """The absence in words, with the condition and the values that it met."""
    error: str = ""
    calls: int = 0
    seconds: float | None = None
    """Of all its calls together."""
    input: str = ""
    reply: str = ""
    """Both are the last call's, as JSON text of at most 2 KB, without the keys that start with `_`."""
    version: str = ""
    """A hash of its definition: prompt, model, settings, schemas and routing. Code is in the run's agent hash."""


class KeyCheck(Model):
    agent: str
    key: str
    matched: bool
    expected: str
    """An operator as written, such as `~gte:1`, or a plain value as JSON text."""
    actual: str | None
    """JSON text. None when the reply lacks the key, or there is no reply."""


class SchemaIssue(Model):
    """A reply that is not a mapping has none of these: its structure is 0."""

    agent: str
    key: str
    problem: Literal["missing", "type"]
    declared: str
    found: str | None = None


class Breakdown(Model):
    chain: str
    score: float
    """From 0 to 100."""
    capped_by: Literal["timeout", "error"] | None = None
    """A timeout caps the score at 30, and an agent's error at 50."""
    agents: tuple[AgentRow, ...]
    """In chain order: those that were called, by their first call, then the others."""
    expectations: tuple[KeyCheck, ...] = ()
    schema_issues: tuple[SchemaIssue, ...] = ()

    def matched(self, agent: str) -> list[KeyCheck]:
        return [check for check in self.expectations if check.agent == agent and check.matched]

    def missed(self, agent: str) -> list[KeyCheck]:
        return [check for check in self.expectations if check.agent == agent and not check.matched]

    def issues(self, agent: str) -> list[SchemaIssue]:
        return [issue for issue in self.schema_issues if issue.agent == agent]


def breakdown_of(record: TrialRecord) -> Breakdown | None:
    """None for another kind of scenario, and for a trial that was not scored."""
    details = record.grade.details
    return Breakdown.model_validate(details) if "chain" in details and "agents" in details else None
