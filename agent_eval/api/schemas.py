"""`schemas`: JSON Schemas of the files that users write, for their editors.

They follow from the models. A schema accepts all that loads, and also some files that would not: it cannot look a
name up.
"""

import ast
import copy
import inspect
import json
import textwrap
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema
from pydantic_core import core_schema

from agent_eval.agents.coding.agent import CodingAgent
from agent_eval.agents.coding.treatment import CodingTreatment
from agent_eval.agents.own.schema import OwnAgent, OwnTreatment
from agent_eval.health.schedules import Schedule
from agent_eval.kinds.chain.definition import ChainFile
from agent_eval.kinds.chain.scenario import ChainScenario
from agent_eval.kinds.chain.variants import ChainTreatment
from agent_eval.kinds.conversation.scenario import Conversation, ConversationSuite
from agent_eval.kinds.response.scenario import Response, ResponseSuite
from agent_eval.kinds.workspace.scenario import WorkspaceScenario
from agent_eval.spec.experiment import ExperimentFile
from agent_eval.spec.git_source import GitSource

DIALECT = "http://json-schema.org/draft-07/schema#"
"""The newest that every release of the YAML language server knows."""

Schema = dict[str, Any]

_TEXT: Schema = {"type": "string"}
_NOTHING: Schema = {"type": "null"}
_MODELS: list[type[BaseModel]] = [
    *(ExperimentFile, CodingAgent, OwnAgent, CodingTreatment, OwnTreatment, ChainTreatment, ChainFile, Schedule),
    *(WorkspaceScenario, ChainScenario, Response, ResponseSuite, Conversation, ConversationSuite, GitSource),
]

_SHORTHANDS: dict[str, Callable[[Schema], list[Schema]]] = {
    "_listed": lambda schema: [each["items"] for each in schema.get("anyOf", [schema]) if "items" in each],
    "_whole_number_as_text": lambda _: [{"type": "integer"}],
    "_or_nothing": lambda _: [{"const": []}],
    "_agent_by_name": lambda _: [_TEXT],
    "empty_as.<locals>.<lambda>": lambda _: [_NOTHING],
    "_prompt.<locals>.read": lambda _: [_refer(GitSource)],
    "Endpoint._from_name": lambda _: [_TEXT],
    "Tool._from_name": lambda _: [_TEXT],
    "Criterion._from_question": lambda _: [_TEXT],
    "Grader._from_folder": lambda _: [_TEXT, _refer(GitSource)],
}
"""What else a validator takes, by its name, given the schema of what it makes."""

_FILLED_IN = {"Response": ("own_scorers", "suite"), "Conversation": ("suite",), "ChainTreatment": ("code",)}
"""Fields that loading sets, and nobody writes."""
_NAMED_ELSEWHERE = ("WorkspaceScenario", "ChainScenario", "Conversation", "Response", "OwnAgent", "Criterion")


class _AsWritten(GenerateJsonSchema):
    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> Schema:
        made = super().function_before_schema(schema)
        others = _SHORTHANDS.get(getattr(schema["function"]["function"], "__qualname__", ""))
        return {"anyOf": [made, *others(made)]} if others else made

    def model_schema(self, schema: core_schema.ModelSchema) -> Schema:
        made, model = super().model_schema(schema), schema["cls"]
        fields: Schema = next((each for each in made.get("anyOf", [made]) if "properties" in each), {})
        if "additionalProperties" in made:
            fields["additionalProperties"] = made.pop("additionalProperties")
        for name in _FILLED_IN.get(model.__name__, ()):
            del fields["properties"][name]
        if model.__name__ in _NAMED_ELSEWHERE:
            fields["required"].remove("name")
        for name, text in _descriptions(model).items():
            fields.get("properties", {}).get(name, {}).setdefault("description", text)
        return made

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def _descriptions(model: type[BaseModel]) -> dict[str, str]:
    """The docstrings below fields. Pydantic would read them only at the cost of every command's start."""
    found = {}
    for base in reversed(model.__mro__):
        if base.__module__.startswith("agent_eval."):
            body = ast.parse(textwrap.dedent(inspect.getsource(base))).body[0]
            for field, below in pairwise(ast.iter_child_nodes(body)):
                match field, below:
                    case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                        found[name] = " ".join(text.split())
    return found


def _refer(model: type[BaseModel]) -> Schema:
    return {"$ref": f"#/$defs/{model.__name__}"}


def _listing(case: Schema, beside: Schema) -> Schema:
    cases = {"type": "array", "items": {"allOf": [case], "required": ["name"]}, "minItems": 1}
    return {"properties": {"scenarios": cases, **beside}, "required": ["scenarios"], "additionalProperties": False}


def _scenario() -> Schema:
    """One key tells the kind, so that an editor completes, and complains of, that kind's keys alone."""
    kinds: list[tuple[str, Schema, Schema]] = [
        ("input", _refer(Response), {"suite": {"anyOf": [_refer(ResponseSuite), _NOTHING]}}),
        ("caller", _refer(Conversation), {"suite": {"anyOf": [_refer(ConversationSuite), _NOTHING]}}),
        ("entry_point", _refer(ChainScenario), {"chain": {"type": ["string", "null"]}}),
    ]
    schema: Schema = {"anyOf": [_refer(WorkspaceScenario), *(case for _, case, _ in kinds)]}
    schema = {"if": {"required": ["fixture"]}, "then": _refer(WorkspaceScenario), "else": schema}
    for key, case, beside in kinds:
        listed = {"required": ["scenarios"], "properties": {"scenarios": {"contains": {"required": [key]}}}}
        schema = {"if": listed, "then": _listing(case, beside), "else": schema}
        schema = {"if": {"required": [key]}, "then": case, "else": schema}
    return {"type": "object", **schema}


def _experiment(definitions: Schema) -> Schema:
    """Its agents and treatments are of whichever sort its scenarios need."""
    agent = {"anyOf": [_TEXT, _refer(CodingAgent), _refer(OwnAgent)]}
    treatment = {"anyOf": [_refer(CodingTreatment), _refer(OwnTreatment), _refer(ChainTreatment)]}
    schema: Schema = definitions["ExperimentFile"]
    fields = schema["properties"]
    fields["agents"] = {"anyOf": [{"type": "array", "items": agent}, agent]}
    fields["treatments"] = {"type": ["object", "null"], "additionalProperties": treatment}
    for model in (CodingAgent, OwnAgent):
        for key in ("model", "effort"):
            definitions[model.__name__]["properties"][key]["anyOf"].append({"type": "array", "items": _TEXT})
    return schema


def json_schemas() -> dict[str, Schema]:
    """One for the files of each folder: `experiment` for experiments/, and so on."""
    plain = models_json_schema([(model, "validation") for model in _MODELS], schema_generator=_AsWritten)[1]["$defs"]
    crossed = copy.deepcopy(plain)
    files = {
        "experiment": (_experiment(crossed), crossed),
        "scenario": (_scenario(), plain),
        "chain": (plain["ChainFile"], plain),
        "agent": (plain["OwnAgent"], plain),
        "schedule": (plain["Schedule"], plain),
    }
    return {
        name: {"$schema": DIALECT, **root, "title": f"agent-eval {name}", "$defs": _used(root, definitions)}
        for name, (root, definitions) in files.items()
    }


def write_schemas(folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    written = {folder / f"{name}.json": schema for name, schema in json_schemas().items()}
    for path, schema in written.items():
        path.write_text(json.dumps(schema, indent=1) + "\n", encoding="utf-8")
    return list(written)


def _used(root: Schema, definitions: Schema) -> Schema:
    texts, used = [json.dumps(root)], set[str]()
    for text in texts:
        fresh = {name for name in definitions if f'"#/$defs/{name}"' in text} - used
        used |= fresh
        texts.extend(json.dumps(definitions[name]) for name in fresh)
    return {name: definitions[name] for name in sorted(used)}
