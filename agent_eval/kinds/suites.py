"""What response suites and conversations share: the suite's file, its cases, and the agent that it is run on."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import Field, JsonValue

from agent_eval.agents.own.schema import Data, OwnAgent, agent_named, folders_of
from agent_eval.core.errors import InputError, Place
from agent_eval.core.model import Model
from agent_eval.models.endpoint import Endpoint
from agent_eval.models.judge import Criterion
from agent_eval.spec.design import Selection
from agent_eval.spec.document import Document
from agent_eval.spec.fields import Seconds, Text
from agent_eval.spec.parts import Scenario

Retries = Annotated[int, Field(ge=0, le=100, strict=True)]


class Config(Model):
    default_timeout: Seconds = 30
    retries: Retries = 0
    fail_fast: bool = False


class Suite(Model):
    name: str
    description: str | None = None
    config: Config = Config()
    agent: Text | None = None
    """What the suite is run on, unless an experiment or --adapter says."""
    judge: Endpoint | None = None


class SuiteFile(Model):
    suite: Any = None
    scenarios: Annotated[list[Any], Field(min_length=1)]


class Case(Scenario):
    annotations: ClassVar[set[str]] = {*Scenario.annotations, "description", "suite", "agent", "fail_fast"}

    description: str | None = None
    metadata: Data = {}
    timeout_seconds: Seconds = 30
    judge: Endpoint | None = None
    suite: str = ""
    agent: Text | None = None
    retries: Retries = 0
    fail_fast: bool = False

    def judged(self) -> Sequence[Criterion]:
        raise NotImplementedError

    @property
    def document(self) -> Document:
        assert self._origin
        return self._origin[0]

    def suite_name(self) -> str:
        return self.suite

    def retries_allowed(self) -> int:
        return self.retries

    def fails_fast(self) -> bool:
        return self.fail_fast

    def notes(self) -> dict[str, JsonValue]:
        return self.metadata


C = TypeVar("C", bound=Case)
S = TypeVar("S", bound=Suite)


def read_suite(document: Document, model: type[S]) -> S:
    written = document.data.get("suite") if "scenarios" in document.data else None
    return document.parse(model, {"name": document.path.stem} if written is None else written, "suite")


def read_cases(
    document: Document, selection: Selection, suite: Suite, model: type[C], defaults: Mapping[str, object]
) -> list[C]:
    """A file's `scenarios`, or the one case that it is. Each takes from the suite what it does not say itself."""
    config = suite.config
    taken = {"timeout_seconds": selection.timeout or config.default_timeout, "judge": suite.judge, **defaults}
    taken |= {"suite": suite.name, "agent": suite.agent, "retries": config.retries, "fail_fast": config.fail_fast}
    forced = {} if selection.retries is None else {"retries": selection.retries}

    def case(data: Any, *at: str | int) -> C:
        found = document.parse(model, taken | _named(data) | forced if isinstance(data, dict) else data, *at)
        if found.judged() and not found.judge:
            raise found.error("there is a criterion and no judge", "Name a model as `judge`, here or under `suite`.")
        return found

    if document.data.keys().isdisjoint(("scenarios", "suite")):
        return [case({"name": document.path.stem, **document.data})]
    return [case(data, "scenarios", i) for i, data in enumerate(document.parse(SuiteFile, document.data).scenarios)]


def _named(data: dict[str, Any]) -> dict[str, Any]:
    """Any text may be a case's name. It is shown on one line."""
    name = data.get("name")
    return data | {"name": " ".join(name.split())[:190] or "unnamed"} if isinstance(name, str) else data


def default_agents(scenarios: Sequence[Scenario], document: Document, selection: Selection) -> list[OwnAgent]:
    """The agent that --adapter names, or else the suites, or else AgenticAssure's settings."""
    named = {case.agent: case for case in scenarios if isinstance(case, Case) and case.agent}
    if selection.adapter or not named:
        name = selection.adapter or _configured_adapter(document)
        return [agent_named(name, [Path.cwd(), *folders_of(document)], document.resources)] if name else []
    if len(named) > 1:
        cause = f"these suites are for different agents: {', '.join(sorted(named))}"
        raise InputError(cause, "Run them separately, or name one agent for all with --adapter.")
    name, case = named.popitem()
    try:
        return [agent_named(name, folders_of(case.document), document.resources)]
    except InputError as error:
        raise (error if error.place else case.document.error(error.cause, error.remedy, "suite", "agent")) from None


def _configured_adapter(document: Document) -> str | None:
    yaml, toml = Path("agenticassure.yaml"), Path("agenticassure.toml")
    settings = Document.read(yaml, document.resources).data if yaml.is_file() else None
    if not (isinstance(settings, dict) and settings.get("adapter")) and toml.is_file():
        try:
            settings = tomllib.loads(toml.read_text("utf-8-sig"))
        except ValueError as error:
            raise InputError(f"invalid TOML: {error}", "Correct it, or give --adapter.", Place(toml.name)) from None
    return str(settings["adapter"]) if isinstance(settings, dict) and settings.get("adapter") else None
