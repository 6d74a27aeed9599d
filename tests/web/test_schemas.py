import json

import pytest
import yaml
from jsonschema import Draft7Validator

from agent_eval.api.schemas import json_schemas
from tests.support.project import REPOSITORY

EXAMPLES = [
    path
    for project in (REPOSITORY, REPOSITORY / "agent_eval/templates/starter")
    for folder in ("experiments", "scenarios", "chains", "agents", "schedules")
    for path in sorted(project.glob(f"{folder}/**/*.yaml"))
]


@pytest.fixture(scope="module")
def schemas():
    return json_schemas()


def faults(schemas, name, text):
    return [error.message for error in Draft7Validator(schemas[name]).iter_errors(yaml.safe_load(text))]


def test_the_published_schemas_are_current(schemas):
    published = {path.stem: json.loads(path.read_text()) for path in (REPOSITORY / "schemas").glob("*.json")}
    assert published == schemas, "Run: agent-eval schemas"
    for schema in schemas.values():
        Draft7Validator.check_schema(schema)


def test_every_example_is_valid(schemas):
    assert len(EXAMPLES) > 20
    found = {str(path): faults(schemas, path.parent.name[:-1], path.read_text()) for path in EXAMPLES}
    assert not {path: messages for path, messages in found.items() if messages}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("scenario", "{prompt: Do it., fixture: app, grader: tests, guards: test_kept, dockerfile: Dockerfile}"),
        ("scenario", "{prompt: Do it., fixture: {git: URL, ref: v1}, grader: {git: URL, ref: v1, path: tests}}"),
        ("scenario", "{prompt: Do it., fixture: app, grader: {command: npm test, files: tests}}"),
        ("scenario", "{prompt: Do it., fixture: app, judge: a-model, criteria: [Is it tidy, {question: Is it short}]}"),
        ("scenario", "{prompt: Do it., fixture: [], grader: tests}"),
        ("scenario", "{entry_point: ask, input: {a: 1}, agent_stubs: , expected_outcomes: {greeter: }}"),
        ("scenario", "{chain: desk, scenarios: [{name: one, entry_point: ask, input: {a: 1}}]}"),
        ("scenario", "{caller: {script: Hello}, assertions: [{said: Hello}], mocks: {find: {timeout: true}}}"),
        (
            "scenario",
            "{suite: , scenarios: [{name: a, caller: {goal: g, model: m}, assertions: [{judge: q}]}]}",
        ),
        ("scenario", "{input: Hello, criteria: [Is it polite], judge: {model: m, base_url: 'http://localhost'}}"),
        ("experiment", "{scenarios: one, agents: basic, trials: auto}"),
        ("experiment", "{scenarios: [a], agents: [mine, {name: codex, model: [a, b], effort: [low, high]}]}"),
        ("experiment", "{scenarios: [a], agents: [{run: 'my:agent'}], treatments: {t: {prompt: {git: URL, ref: v1}}}}"),
        ("experiment", "{scenarios: [a], treatments: {t: {skills: errors, env: {DEPTH: 2}}}}"),
        ("chain", "{entry_points: {go: {run: 'app:main'}, ask: a}, agents: {a: {can_call: b}, b: }}"),
        ("agent", "{model: m, tools: [find, {name: book, result: 1}]}"),
        ("schedule", "{cron: 0 6 * * *, paths: scenarios, selection: {tags: [daily]}}"),
    ],
)
def test_shorthands_are_valid(schemas, name, text):
    assert faults(schemas, name, text) == []


@pytest.mark.parametrize(
    ("name", "text", "word"),
    [
        ("scenario", "{prompt: Do it., fixture: app, graedr: tests}", "graedr"),
        ("scenario", "{prompt: Do it., fixture: app, grader: {comand: make}}", "comand"),
        ("scenario", "{entry_point: ask, weight: heavy}", "heavy"),
        ("scenario", "{scenarios: [{name: a, caller: {goal: g}, assertions: [{visted: x}]}]}", "visted"),
        ("scenario", "{scenarios: [{input: Hello}]}", "name"),
        ("experiment", "{scenarios: [a], agents: [{name: codex, modle: m}]}", "modle"),
        ("experiment", "{trials: 3}", "scenarios"),
        ("chain", "{entry_points: {ask: a}, agents: {a: {type: robot}}}", "robot"),
    ],
)
def test_mistakes_are_named(schemas, name, text, word):
    assert word in " ".join(faults(schemas, name, text))
