"""Projects of Primer's agent-eval. Their configurations are programs, of which only what is spelt out can be read."""

import json
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field, field_validator

from agent_eval.importers import node
from agent_eval.importers.bundle import UNSEEN_GRADER, Bundle, Task
from agent_eval.importers.source import (
    Table,
    at_their_paths,
    below,
    files_of,
    folders_with,
    inside,
    parsed,
    refusal,
    slug,
    text_of,
)
from agent_eval.importers.typescript import Call, Computed, Program

_CONFIG, _OLD_TEST, _OWN_PACKAGE = "scenario.config.ts", "scenario.test.ts", "@primer/agent-eval"
_WITHHELD = {f"/{_CONFIG}", "node_modules", ".cache", ".next", ".turbo", "dist"}
_BROWSER_TESTS = ("scenario.browser.test.ts", "browser.test.ts")


class _Check(Table):
    name: str = "unnamed"
    files: list[str] = []
    configPath: str | None = None
    testPaths: list[str] = []


class _Score(Table):
    value: float
    description: str


class _Judge(Table):
    name: str
    scores: list[_Score] = Field(min_length=1)
    description: str = ""
    instructions: str = ""
    files: list[str] = []


class _Image(Table):
    name: str | None = None
    dockerfile: str | None = None
    context: str = "."


class _Scenario(Table):
    prompt: str
    description: Any = None
    tags: list[str] = []
    checks: list[_Check] | None = None
    judges: list[_Judge] = []
    image: _Image | str | None = None

    @field_validator("prompt", mode="before")
    @classmethod
    def _is_spelt_out(cls, value: Any) -> Any:
        if isinstance(value, Computed | Call | list):
            raise ValueError("it is computed, or has several turns; write it as one plain string")
        return value

    @field_validator("checks", mode="before")
    @classmethod
    def _unwrapped(cls, checks: Any) -> Any:
        def table(check: Any) -> Any:
            return check.arguments[0] if isinstance(check, Call) and check.arguments else check

        return list(map(table, checks)) if isinstance(checks, list) else checks


class _Treatment(Table):
    name: str
    setup: Any = None


class _Experiment(Table):
    name: Any = None
    description: str = ""
    scenarios: list[str | dict[str, str]] = Field(min_length=1)
    treatments: list[_Treatment] = []


def convert(source: Path, bundle: Bundle) -> None:
    for folder in folders_with(source, [_CONFIG]):
        with bundle.trying(folder.name):
            bundle.add(_task(folder, bundle.judge))
    for path in sorted(source.glob("experiments/*.ts")):
        with bundle.trying(name := path.relative_to(source).as_posix()):
            _experiment(source, name, bundle)
    for path in sorted(source.glob("benchmarks/*.ts")):
        bundle.skipped[f"benchmarks/{path.name}"] = (
            "a benchmark has no counterpart\n  List its scenarios in an experiment."
        )
    if not bundle.experiments:
        bundle.add_experiment(source.name, bundle.scenarios)


def _task(folder: Path, judge: str) -> Task:
    name, config = slug(folder.name), parsed(_Scenario, folder, _CONFIG, lambda text: Program(text).exported())
    notes = [f"The key {key} is code, or has no counterpart." for key in config.unread()]
    checks = config.checks or []
    if config.checks is None and (folder / _OLD_TEST).exists():
        browser = [test for test in _BROWSER_TESTS if (folder / test).exists()]
        checks = [_Check(testPaths=[_OLD_TEST]), *(_Check(name=test, files=[test]) for test in browser)]
    hidden = [path for c in checks for path in (*c.files, *c.testPaths, c.configPath) if path]
    withheld = at_their_paths(folder, [*hidden, *(path for each in config.judges for path in each.files)])
    runnable = [check for check in checks if check.testPaths][:1]
    notes += [
        f"The check '{c.name}' is left out: only one run of Vitest is taken." for c in checks if c not in runnable
    ]
    notes += [
        f"The judge '{each.name}' is asked for its highest score, and not shown its own files."
        for each in config.judges
    ]
    if not (runnable or config.judges):
        raise refusal(
            folder / _CONFIG, "it has no Vitest check and no judge", "A check that is a function cannot be read."
        )
    fixture: dict[str, Path | str] = {p: f for p, f in files_of(folder, skip=_WITHHELD).items() if p not in withheld}
    runtime, files = _runtime(name, folder, config, fixture)
    keys = {"prompt": config.prompt, "fixture": name, **runtime, "network": "open", "tags": ["primer", *config.tags]}
    for check in runnable:
        own = {} if check.configPath else {node.OWN_CONFIG: node.config_for(check.testPaths)}
        files |= below(f"graders/{name}", {**withheld, **own})
        command = node.vitest(check.configPath or node.OWN_CONFIG, check.testPaths)
        keys["grader"] = {"files": name, "command": command, "timeout": node.SECONDS}
    if config.judges:
        keys |= {"criteria": list(map(_criterion, config.judges)), "judge": judge}
    keys["waive"] = UNSEEN_GRADER | {"no-solution": "The format has no reference solutions."}
    return Task(name, keys, files | below(f"fixtures/{name}", fixture), notes)


def _runtime(
    name: str, folder: Path, config: _Scenario, fixture: dict[str, Path | str]
) -> tuple[dict[str, Any], dict[str, Path | str]]:
    """The keys for the image and its set-up, and the files that they name. Takes Primer's own package out."""
    image = _Image(name=config.image) if isinstance(config.image, str) else config.image or _Image(name=node.IMAGE)
    if image.dockerfile:
        base = inside(folder, image.context).relative_to(folder)
        visible = {Path(p).relative_to(base).as_posix(): f for p, f in fixture.items() if Path(p).is_relative_to(base)}
        context = below(f"environments/{name}", visible | {"Dockerfile": text_of(folder, image.dockerfile)})
        return {"dockerfile": f"../environments/{name}/Dockerfile"}, context
    package, written = parsed(node.Package, folder, "package.json"), json.loads(text_of(folder, "package.json"))
    if isinstance(tools := written.get("devDependencies"), dict):
        tools.pop(_OWN_PACKAGE, None)
    fixture["package.json"] = json.dumps(written | {"name": "example"}, indent=2, ensure_ascii=False) + "\n"
    build = [f"{package.manager} run build"] * ("build" in package.scripts)
    return {"image": image.name, "setup": node.script([*package.install(), *build])}, {}


def _criterion(judge: _Judge) -> dict[str, str]:
    best = max(judge.scores, key=lambda score: score.value)
    parts = (judge.description, judge.instructions, f"The work is fully met if: {best.description}")
    return {"name": judge.name, "question": "\n".join(filter(None, parts))}


def _experiment(source: Path, file: str, bundle: Bundle) -> None:
    experiment = parsed(_Experiment, source, file, lambda text: Program(text).exported("experiment"))
    program, name = Program(text_of(source, file)), slug(Path(file).stem)
    notes = [f"The key {key} is code, or has no counterpart." for key in experiment.unread()]
    wanted = [slug(Path(each if isinstance(each, str) else each.get("path", "")).name) for each in experiment.scenarios]
    notes += [f"The scenario {each} was not imported." for each in wanted if each not in bundle.scenarios]
    treatments, files = {}, dict[str, Path | str]()
    for treatment in experiment.treatments:
        calls = list(program.calls(treatment.setup.parts)) if isinstance(treatment.setup, Computed) else []
        folder = f"treatments/{name}-{slug(treatment.name)}"
        try:
            treatments[treatment.name], own = _treatment(calls, f"../{folder}")
            files |= below(folder, own)
        except ValueError as error:
            # Half a treatment would be measured under the name of the whole.
            notes.append(f"The treatment '{treatment.name}' is left out: its {error} is not spelt out, or is unknown.")
    if not (scenarios := [each for each in wanted if each in bundle.scenarios]):
        raise refusal(source / file, "none of its scenarios was imported")
    bundle.add_experiment(name, scenarios, {"hypothesis": experiment.description, "treatments": treatments}, notes)
    bundle.files |= files


def _treatment(calls: list[Call], folder: str) -> tuple[dict[str, Any], dict[str, str]]:
    """Its keys, and the files of its folder. Raises ValueError with the name of a call that cannot be read."""
    keys: dict[str, Any] = {}
    files: dict[str, str] = {}
    for call in calls or [Call("setup", [])]:
        match call.name, call.arguments:
            case "addAgentInstruction", [str(text)]:
                files["AGENTS.md"] = f"{files.get('AGENTS.md', '')}\n{text.strip()}\n".lstrip()
                keys["instructions"] = f"{folder}/AGENTS.md"
            case "addAgentSkill", [str(name), str(description), str(body)]:
                files[f"{slug(name)}/SKILL.md"] = _with_front_matter(name, description, body)
                keys.setdefault("skills", []).append(f"{folder}/{slug(name)}")
            case "addCustomAgent", [str(name), str(description), str(body)]:
                files[f"agents/{slug(name)}.md"] = _with_front_matter(name, description, body)
                keys.setdefault("subagents", []).append(f"{folder}/agents/{slug(name)}.md")
            case "addMcpServer", [str(name), {"command": str(command), "args": list(args), **rest}] if (
                all(isinstance(each, str) for each in args)
                and rest.keys() <= {"type", "tools"}
                and rest.get("tools", ["*"]) == ["*"]
            ):
                keys.setdefault("mcp", {})[name] = {"command": command, "args": args}
            case _:
                raise ValueError(call.name)
    return keys, files


def _with_front_matter(name: str, description: str, body: str) -> str:
    front = yaml.safe_dump({"name": name, "description": description}, sort_keys=False, allow_unicode=True)
    return f"---\n{front}---\n\n{body.strip()}\n"
