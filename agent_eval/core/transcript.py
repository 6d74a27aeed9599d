"""One transcript for every agent: the part of the Agent Trajectory Interchange Format (ATIF) that we write."""

from collections.abc import Iterator
from typing import Literal

from pydantic import JsonValue

from agent_eval.core.model import Model


class ToolCall(Model):
    tool_call_id: str
    function_name: str
    arguments: dict[str, JsonValue] = {}


class ToolResult(Model):
    source_call_id: str | None = None
    content: str | None = None


class Observation(Model):
    results: list[ToolResult]


class Step(Model):
    step_id: int
    """Counts from 1, without gaps."""
    source: Literal["system", "user", "agent"]
    message: str = ""
    tool_calls: list[ToolCall] | None = None
    observation: Observation | None = None
    extra: dict[str, JsonValue] | None = None


class AgentInfo(Model):
    name: str
    version: str = "unknown"
    model_name: str | None = None


class FinalMetrics(Model):
    total_prompt_tokens: int | None = None
    total_completion_tokens: int | None = None
    total_cached_tokens: int | None = None
    total_cost_usd: float | None = None


class Transcript(Model):
    schema_version: str = "ATIF-v1.8"
    session_id: str = "trial"
    agent: AgentInfo
    steps: list[Step]
    final_metrics: FinalMetrics | None = None
    extra: dict[str, JsonValue] | None = None

    @property
    def final_message(self) -> str:
        return next((step.message for step in reversed(self.steps) if step.source == "agent" and step.message), "")

    def tool_calls(self) -> Iterator[ToolCall]:
        for step in self.steps:
            yield from step.tool_calls or ()
