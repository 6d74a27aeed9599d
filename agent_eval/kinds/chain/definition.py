"""A chain as users declare it: entry points, and agents that call each other."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, ValidationInfo, model_validator

from agent_eval.core.errors import InputError, choices
from agent_eval.core.model import Model
from agent_eval.core.pins import Pin
from agent_eval.kinds.chain.conditions import condition
from agent_eval.kinds.chain.schemas import Schema
from agent_eval.models.endpoint import Endpoint
from agent_eval.spec.document import Spec
from agent_eval.spec.fields import Headers, Name, OneOrMore, Text, Url

AgentType = Literal["llm", "programmatic", "human", "external"]
Function = Annotated[str, Field(pattern=r"^\w+(\.\w+)*:\w+(\.\w+)*$")]

_MODEL_KEYS = ("model", "base_url", "api_key_env", "temperature", "max_tokens", "effort")


def _agent_by_name(value: Any) -> Any:
    return {"agent": value} if isinstance(value, str) else value


def empty_as(empty: Any) -> BeforeValidator:
    """For a key that may stand with no value."""
    return BeforeValidator(lambda value: empty if value is None else value)


class Edge(Model):
    agent: Name
    condition: Annotated[Text, AfterValidator(lambda text: condition(text).text)] | None = None

    def fires(self, output: Mapping[str, Any]) -> bool:
        return self.condition is None or condition(self.condition).holds(output)


class EntryPoint(Model):
    agent: Name | None = None
    run: Function | None = None
    """The user's own function, which calls steps that are marked with the decorator."""

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if (self.agent is None) == (self.run is None):
            raise InputError("an entry point leads to one thing", "Name an agent, or write {run: module:function}.")
        return self


class Member(Model):
    """An agent of a chain, or a treatment's changes to one. None means not given."""

    type: AgentType | None = None
    description: str | None = None
    inputs: Schema | None = None
    yields: Schema | None = None
    can_call: Annotated[tuple[Annotated[Edge, BeforeValidator(_agent_by_name)], ...] | None, OneOrMore] = None
    run: Function | None = None
    settings: dict[str, JsonValue] | None = None
    prompt: str | None = None
    model: Name | None = None
    base_url: Url | None = None
    api_key_env: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    effort: str | None = None
    url: Url | None = None
    headers: Headers | None = None

    @model_validator(mode="before")
    @classmethod
    def _as_endpoints_are(cls, value: Any, info: ValidationInfo) -> Any:
        """The keys that name a model follow the rules that they have everywhere else."""
        if not isinstance(value, dict):
            return value
        given = {key: value[key] for key in _MODEL_KEYS if value.get(key) is not None}
        endpoint = Endpoint.model_validate({"model": "any"} | given, context=info.context)
        return value | {key: getattr(endpoint, key) for key in given}

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self if value is not None}

    def changed_by(self, change: "Member") -> Self:
        """Settings are merged by key. Anything else is replaced."""
        merged = {"settings": self.settings | change.settings} if self.settings and change.settings else {}
        return self.model_copy(update=change.given() | merged)

    @property
    def role(self) -> AgentType:
        return self.type or ("external" if self.url else "llm" if self.prompt or self.model else "programmatic")

    @property
    def endpoint(self) -> Endpoint:
        return Endpoint(**{key: getattr(self, key) for key in _MODEL_KEYS})

    @property
    def keywords(self) -> dict[str, Any]:
        """What its function is given beside the input."""
        given = self.given()
        return {key: given[key] for key in ("prompt", *_MODEL_KEYS) if key in given} | (self.settings or {})


EntryPoints = dict[Name, Annotated[EntryPoint, BeforeValidator(_agent_by_name)]]


class Parts(Spec):
    entry_points: EntryPoints = {}
    agents: Annotated[dict[Name, Annotated[Member, empty_as({})]], empty_as({})] = {}

    def functions(self) -> list[str]:
        parts: list[EntryPoint | Member] = [*self.entry_points.values(), *self.agents.values()]
        return list(dict.fromkeys(part.run for part in parts if part.run))


class ChainFile(Parts):
    entry_points: EntryPoints = Field(min_length=1)
    description: str = ""
    max_calls: Annotated[int, Field(ge=1, le=10_000, strict=True)] = 100
    """In one run of a declared chain, which is what ends a loop."""

    @property
    def in_python(self) -> bool:
        """Whether the user's own code does the routing."""
        return any(entry.run for entry in self.entry_points.values())

    def reachable(self, entry_point: str) -> list[str]:
        """The agents that an entry point can lead to, nearest first. Python could call any."""
        first = self.entry_points[entry_point].agent
        found = [first] if first else list(self.agents)
        seen = set(found)
        for name in found:
            for edge in self.agents[name].can_call or ():
                if edge.agent not in seen:
                    seen.add(edge.agent)
                    found.append(edge.agent)
        return found

    def routes(self) -> Iterator[tuple[tuple[str | int, ...], str]]:
        """Each mention of an agent as a destination, with the keys that lead to it."""
        for name, entry in self.entry_points.items():
            if entry.agent:
                yield ("entry_points", name), entry.agent
        for name, member in self.agents.items():
            for index, edge in enumerate(member.can_call or ()):
                yield ("agents", name, "can_call", index), edge.agent

    def verify(self) -> None:
        """Raises an InputError, with its keys, for parts that do not fit together."""
        for keys, name in self.routes():
            if self.in_python:
                remedy = "In a chain with a `run` entry point the code routes. Declare other routes in another file."
                raise InputError("this route would never be followed", remedy, keys=keys)
            if name not in self.agents:
                raise InputError(f"there is no agent '{name}'", choices(name, self.agents, "agents"), keys=keys)
        for name, member in self.agents.items():
            if fault := _fault(member, self.in_python):
                raise InputError(*fault, keys=("agents", name))


def _fault(member: Member, in_python: bool) -> tuple[str, str] | None:
    common = {"type", "description", "inputs", "yields", "can_call"}
    if member.run or in_python:
        needed, allowed = "", {"run", "settings", "prompt", *_MODEL_KEYS}
    else:
        needed, allowed = {
            "llm": ("model", {"prompt", *_MODEL_KEYS}),
            "external": ("url", {"url", "headers"}),
            "programmatic": ("run", {"settings"}),
            "human": ("", {"prompt"}),
        }[member.role]
    given = member.given()
    if needed and needed not in given:
        return f"this {member.role} agent has no `{needed}`", f"Add `{needed}`, or give it another `type`."
    if unused := sorted(given.keys() - common - allowed):
        return f"this {member.role} agent would not use `{unused[0]}`", "Remove the key."
    return None


class Chain(ChainFile):
    name: str
    folder: str
    """The name of its file's folder, where its modules are looked for first."""
    code: Pin
    """The user's Python that its functions import."""

    def with_steps(self, steps: Mapping[str, Member]) -> Self:
        """With what the decorators declare. Where the file says something too, the file counts."""
        agents = {name: step.changed_by(self.agents.get(name, Member())) for name, step in steps.items()}
        return self.model_copy(update={"agents": self.agents | agents})
