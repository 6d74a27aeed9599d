"""The OpenAPI types of the answers that are what a command prints with --json. They describe, and filter nothing."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import SkipJsonSchema

from agent_eval.core.transcript import Step
from agent_eval.report.content import Standing
from agent_eval.report.outline import Statement
from agent_eval.results.comparison import ArmSummary, Comparison, Saturated
from agent_eval.results.records import AgentEntry, ArmEntry, Entry, Manifest, ScenarioEntry, TrialRecord
from agent_eval.results.summaries import Share
from agent_eval.stats.means import Mean
from agent_eval.stats.rates import Interval


class _WithoutSpec(Entry):
    spec: SkipJsonSchema[Any]


class RunAgent(_WithoutSpec, AgentEntry):
    pass


class RunArm(_WithoutSpec, ArmEntry):
    pass


class ScenarioResult(_WithoutSpec, ScenarioEntry):
    status: Standing


class RunFacts(Manifest):
    scenarios: SkipJsonSchema[Any]
    agents: tuple[RunAgent, ...]
    arms: tuple[RunArm, ...]


class Results(BaseModel):
    run: RunFacts
    finished: bool
    summary: list[Statement]
    scenarios: list[ScenarioResult]
    comparisons: list[Comparison]
    arms: list[ArmSummary]
    saturated: list[Saturated]


class Trial(TrialRecord):
    id: str


class Excerpt(BaseModel):
    size: int
    text: str | None
    steps: list[Step]


class TrialWithEvidence(Trial):
    files: dict[str, Excerpt]


class App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Reports write a named tuple as an object, where pydantic would describe a list."""
        schemas = (document := super().openapi())["components"]["schemas"]
        for kind in (Statement, Share, Mean, Interval):
            if items := schemas[kind.__name__].get("prefixItems"):
                schemas[kind.__name__] = {"type": "object", "properties": dict(zip(kind._fields, items, strict=True))}
        return document
