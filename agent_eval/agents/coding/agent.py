"""A coding agent, as an experiment lists it."""

from typing import Annotated, Self

from pydantic import Field, ValidationError, model_validator

from agent_eval.core.errors import InputError
from agent_eval.models.endpoint import Endpoint, Wire
from agent_eval.spec.fields import Text, VariableName, Variables
from agent_eval.spec.parts import Agent
from agent_eval.spec.problems import explain


class CodingAgent(Agent):
    command: Text | None = None
    """Any program, run through `sh -c`. Without it, the name says which agent this is."""
    version: Annotated[str, Field(pattern=r"^[\w^~<>=*][\w.^~<>=*|+ -]*$")] | None = None
    """A version, range or tag on npm."""
    base_url: str | None = None
    api_key_env: str | None = None
    api: Wire | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    max_turns: Annotated[int, Field(ge=1)] | None = None
    max_cost: Annotated[float, Field(gt=0)] | None = None
    env: Variables = {}
    secrets: tuple[VariableName, ...] = ()
    """Variables of yours that must enter the sandbox. Their values are masked in everything that is stored."""

    @model_validator(mode="after")
    def _has_usable_endpoint(self) -> Self:
        try:
            self.endpoint("any")
        except ValidationError as failure:
            raise explain(failure, Endpoint) from None
        return self

    def endpoint(self, model: str | None = None) -> Endpoint:
        """`model` is a treatment's, in place of the agent's own."""
        if not (model := model or self.model):
            raise InputError(f"the agent '{self.name}' names no model", "Add `model`.", self.place())
        return Endpoint(**{name: getattr(self, name) for name in Endpoint.model_fields} | {"model": model})
