"""What passes between the harness and the user's agent, however it is reached."""

import json
from typing import Annotated, Any

from pydantic import AliasChoices, AliasPath, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from agent_eval.core.endings import Ending
from agent_eval.core.outcomes import Usage
from agent_eval.core.text import clip

Json = dict[str, Any]

ENTER_NODE = "enter_node"
"""The action by which a model, which can only call tools, reports a node."""


class AgentFailed(Exception):
    """The agent's part of a trial ended badly, through its own doing."""

    def __init__(self, ending: Ending, reason: str, partial: "Reply | None" = None) -> None:
        super().__init__(reason)
        self.partial = partial
        self.ending = ending
        self.reason = reason


class _Lenient(BaseModel):
    model_config = ConfigDict(defer_build=True)


def _arguments(value: Any) -> Any:
    """Model APIs give arguments as JSON text."""
    return json.loads(value) if isinstance(value, str) else value


class Call(_Lenient):
    """A call in our form, or as OpenAI (`function`), Anthropic (`input`) or LangChain (`args`) gives it."""

    name: Annotated[str, Field(validation_alias=AliasChoices("name", AliasPath("function", "name")))]
    arguments: Annotated[
        Json,
        BeforeValidator(_arguments),
        Field(validation_alias=AliasChoices("arguments", "input", "args", AliasPath("function", "arguments"))),
    ] = {}
    result: Any = None


class Tokens(_Lenient):
    input_tokens: int | None = Field(None, ge=0, validation_alias=AliasChoices("input_tokens", "prompt_tokens"))
    cached_tokens: int | None = Field(None, ge=0)
    output_tokens: int | None = Field(None, ge=0, validation_alias=AliasChoices("output_tokens", "completion_tokens"))
    cost_usd: float | None = Field(None, ge=0, allow_inf_nan=False)


class Reply(_Lenient):
    output: str = ""
    tool_calls: tuple[Call, ...] = ()
    """What the agent has done by itself."""
    actions: tuple[Call, ...] = ()
    """What it asks the harness to do."""
    nodes: tuple[str, ...] = ()
    node: str | None = None
    state: Any = None
    tokens: Tokens | None = Field(None, validation_alias=AliasChoices("usage", "token_usage"))
    reasoning_trace: Any = None
    latency_ms: Any = None
    raw_response: Any = None

    @property
    def usage(self) -> Usage:
        return Usage(**dict(self.tokens)) if self.tokens else _UNKNOWN


_UNKNOWN = Usage()


def read_reply(value: Any) -> Reply:
    fields = {"output": value} if isinstance(value, str) else value
    if not isinstance(fields, dict) or fields.keys().isdisjoint(("output", "actions", "tool_calls", "nodes", "node")):
        found = fields.get("returned", repr(fields)) if isinstance(fields, dict) else repr(value)
        raise AgentFailed(Ending.RAISED, f"the reply is neither text nor a result with `output`: {clip(found, 200)}")
    try:
        return Reply.model_validate({key: item for key, item in fields.items() if item is not None})
    except ValidationError as failure:
        problem = failure.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise AgentFailed(Ending.RAISED, f"the reply's `{where}` cannot be used: {problem['msg']}") from None
