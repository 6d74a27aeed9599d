"""A conversation case: who calls, what the agent's actions answer, and what must hold."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from agent_eval.agents.own.schema import Data
from agent_eval.agents.workers.inside import plain
from agent_eval.core.errors import InputError
from agent_eval.core.model import Model
from agent_eval.kinds.suites import Case, Suite, read_cases, read_suite
from agent_eval.models.endpoint import Endpoint
from agent_eval.models.judge import Criterion
from agent_eval.spec.design import Selection
from agent_eval.spec.document import Document
from agent_eval.spec.fields import Name, OneOrMore, Text

UNMOCKED = "unmocked_action"
ALL_MOCKED = f"no {UNMOCKED}"
BUILT_IN: dict[str, JsonValue] = {"end": {"ended": True}, "transfer": {"transferred": True}}
"""Actions that need no mock, and their responses. When one succeeds, the conversation is over."""

CHECKS = ("visited", "not_visited", "in_order", "called", "not_called", "said", "not_said", "judge")

Names = Annotated[tuple[Name, ...], OneOrMore]


class Caller(Model):
    goal: Text | None = None
    behavior: str = ""
    model: Endpoint | None = None
    script: Annotated[tuple[str, ...], OneOrMore] = ()
    """Said line by line in place of a model's words, whatever the agent replies."""

    @model_validator(mode="after")
    def _has_a_part(self) -> Self:
        if not (self.script or self.goal):
            raise InputError("the caller has nothing to say", "Give it a `script`, or a `goal` for a model to play.")
        return self


class Mock(Model):
    response: Annotated[JsonValue, BeforeValidator(plain)] = None
    error: Text | None = None
    timeout: bool = False

    @model_validator(mode="after")
    def _one_outcome(self) -> Self:
        if (self.response is not None) + bool(self.error) + self.timeout > 1 or not self.model_fields_set:
            raise InputError("a mock has one outcome", "Give it `response`, `error` or `timeout: true`.")
        return self


class Assertion(Model):
    name: Name | None = None
    visited: Names = ()
    not_visited: Names = ()
    in_order: Names = ()
    called: Names = ()
    not_called: Names = ()
    said: Annotated[tuple[Text, ...], OneOrMore] = ()
    not_said: Annotated[tuple[Text, ...], OneOrMore] = ()
    judge: Text | None = None
    arguments: Data = {}
    times: Annotated[int, Field(ge=1, strict=True)] | None = None
    before: Name | None = None
    """A node. Only what happens before its first visit is looked at."""
    threshold: Annotated[float, Field(ge=0, le=1)] | None = None

    @model_validator(mode="after")
    def _one_check(self) -> Self:
        if sum(bool(getattr(self, check)) for check in CHECKS) != 1:
            raise InputError("an assertion makes one check", f"Give it exactly one of: {', '.join(CHECKS)}.")
        fits = {"arguments": CHECKS[3:5], "times": ("called",), "before": CHECKS[:-1], "threshold": ("judge",)}
        for key, checks in fits.items():
            if getattr(self, key) not in (None, {}) and self.check not in checks:
                raise InputError(f"`{key}` means nothing for `{self.check}`", "Remove it.", keys=(key,))
        return self

    @property
    def check(self) -> str:
        return next(check for check in CHECKS if getattr(self, check))

    @property
    def subjects(self) -> tuple[str, ...]:
        return (self.judge,) if self.judge else getattr(self, self.check)

    @property
    def title(self) -> str:
        words = [self.check.replace("_", " "), ", ".join(self.subjects)]
        words += ["with", ", ".join(f"{key}={value}" for key, value in self.arguments.items())] * bool(self.arguments)
        words += [f"{self.times}x"] * bool(self.times) + [f"before {self.before}"] * bool(self.before)
        return self.name or self.judge or " ".join(words)

    def criterion(self) -> Criterion:
        given: dict[str, Any] = {} if self.threshold is None else {"threshold": self.threshold}
        return Criterion(name=self.title, question=self.judge or "", **given)


class Conversation(Case):
    kind: ClassVar[str] = "conversation"
    grading: ClassVar[set[str]] = {"assertions", "judge", "metadata"}
    annotations: ClassVar[set[str]] = {*Case.annotations, "metadata"}

    caller: Caller
    opens: Literal["caller", "agent"] = "caller"
    max_turns: Annotated[int, Field(ge=1, le=1000, strict=True)] = 20
    mocks: dict[Name, Annotated[tuple[Mock, ...], OneOrMore, Field(min_length=1)]] = {}
    """Several for one action answer its calls in turn, and the last one answers the rest."""
    assertions: Annotated[tuple[Assertion, ...], Field(min_length=1)]

    def task(self) -> str:
        return "\n".join(filter(None, (self.caller.goal, self.caller.behavior))) or "\n".join(self.caller.script)

    def judged(self) -> Sequence[Criterion]:
        return [assertion.criterion() for assertion in self.assertions if assertion.judge]


class ConversationSuite(Suite):
    caller_model: Endpoint | None = None


def read(document: Document, selection: Selection) -> list[Conversation]:
    suite = read_suite(document, ConversationSuite)
    return [_complete(case, suite) for case in read_cases(document, selection, suite, Conversation, {})]


def _complete(case: Conversation, suite: ConversationSuite) -> Conversation:
    titles = [ALL_MOCKED]
    for index, assertion in enumerate(case.assertions):
        if assertion.title in titles:
            remedy = "Remove it, or give it a `name`."
            raise case.error(f"'{assertion.title}' stands twice", remedy, "assertions", index)
        titles.append(assertion.title)
    if len(case.caller.script) > case.max_turns:
        raise case.error(f"the script is longer than {case.max_turns} turns", "Raise `max_turns`.", "caller", "script")
    if case.caller.script or case.caller.model:
        return case
    if not suite.caller_model:
        remedy = "Give it a `model` or a `script`, or set `caller_model` under `suite`."
        raise case.error("nobody plays the caller", remedy, "caller")
    return case.model_copy(update={"caller": case.caller.model_copy(update={"model": suite.caller_model})})
