"""From files to a pinned experiment."""

import glob
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from agent_eval.core.errors import InputError, Place, choices
from agent_eval.kinds import kind_named, recognise
from agent_eval.kinds.protocol import Kind
from agent_eval.runner.arms import read_arms
from agent_eval.spec.design import CONTROL, Design, Selection
from agent_eval.spec.document import SUFFIXES, Document, Resources, shown
from agent_eval.spec.experiment import AnyExperiment, Experiment, ExperimentFile
from agent_eval.spec.parts import Agent, Scenario
from agent_eval.spec.problems import explain

_NOT_SEARCHED = {
    "node_modules",
    "results",
    "fixtures",
    "graders",
    "treatments",
    "experiments",
    "versions",
    "agents",
    "venv",
}


def load(paths: Sequence[Path], selection: Selection, resources: Resources) -> AnyExperiment:
    """An experiment's file; or scenario files and folders of them, which make a test suite of one trial each."""
    for path in paths:
        refuse_bare_name(path)
    if len(paths) == 1 and not paths[0].is_dir():
        return load_document(Document.read(paths[0], resources), selection)
    return _suite([d for path in paths for d in scenario_documents(path, resources)], paths, selection)


def refuse_bare_name(path: Path) -> None:
    """`list` shows names, and commands take paths."""
    places = itertools.product(("experiments", "scenarios"), (*SUFFIXES, ""))
    guesses = (f"{folder}/{path.name}{suffix}" for folder, suffix in places)
    if not os.path.exists(path) and (meant := next(filter(os.path.isfile, guesses), None)):
        raise InputError("there is no such file", f"Did you mean {meant}?", Place(shown(path)))


def load_document(document: Document, selection: Selection) -> AnyExperiment:
    return _suite([document], [document.path], selection) if recognise(document.data) else _written(document, selection)


def yaml_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.is_dir() and not path.is_symlink() and path.name not in _NOT_SEARCHED and path.name[0] != ".":
            yield from yaml_files(path)
        elif path.suffix in SUFFIXES and path.is_file():
            yield path


def scenario_documents(path: Path, resources: Resources) -> list[Document]:
    """A scenario file, or those below a folder. Other YAML files there, such as settings, are passed over."""
    if not path.is_dir():
        return [Document.read(path, resources)]
    documents = [Document.read(file, resources) for file in yaml_files(path)]
    if found := [document for document in documents if recognise(document.data)]:
        return found
    raise InputError("there is no scenario in this folder", "Name an experiment or a suite.", Place(shown(path)))


def _suite(documents: list[Document], paths: Sequence[Path], selection: Selection) -> AnyExperiment:
    kind, scenarios = _scenarios(documents, selection)
    first = documents[0]
    return Experiment(
        name=paths[0].absolute().stem or "suite",
        scenarios=scenarios,
        agents=_chosen(kind, selection) or list(kind.default_agents(scenarios, first, selection)),
        arms={CONTROL: kind.treatment()},
        design=_with_trials(Design(trials=1), selection),
        resources=first.resources,
        project=first.project,
        sources=tuple(path.absolute() for path in paths),
        selection=selection,
        suite=True,
    )


def _written(document: Document, selection: Selection) -> AnyExperiment:
    if isinstance(document.data, dict) and "entry_points" in document.data:
        raise document.error("this is a chain, not something to run", "Name one of its scenarios, or an experiment.")
    written = document.parse(ExperimentFile, document.data)
    paths = dict.fromkeys(
        itertools.chain(*(_scenario_paths(document, written, i) for i in range(len(written.scenarios))))
    )
    documents = [found for path in paths for found in scenario_documents(path, document.resources)]
    kind, scenarios = _scenarios(documents, selection)
    agents = _chosen(kind, selection) or ([] if selection.adapter else _agents(document, written, kind))
    arms = read_arms(document, written, kind.treatment)
    return Experiment(
        name=document.path.stem,
        scenarios=scenarios,
        agents=agents or list(kind.default_agents(scenarios, documents[0], selection)),
        arms=arms,
        design=_with_trials(_design(written, arms, scenarios, selection), selection),
        resources=document.resources,
        project=document.project,
        sources=(document.path,),
        selection=selection,
        hypothesis=written.hypothesis,
        seed=written.seed,
        waive=written.waive,
        document=document,
    )


def _scenario_paths(document: Document, written: ExperimentFile, index: int) -> list[Path]:
    name = written.scenarios[index]
    try:
        if not glob.has_magic(name):
            return [document.locate(name, "scenarios", SUFFIXES)]
        base = document.path.parent if "/" in name else document.project / "scenarios"
        matches = {base / m for s in ("", *SUFFIXES) for m in glob.glob(name + s, root_dir=base, recursive=True)}
        if files := sorted(path.resolve() for path in matches if path.suffix in SUFFIXES):
            return files
        raise InputError(f"no scenario in {shown(base)} matches '{name}'", "Correct the pattern.")
    except InputError as error:
        raise document.error(error.cause, error.remedy, "scenarios", index) from None


def _scenarios(documents: list[Document], selection: Selection) -> tuple[Kind, list[Scenario]]:
    kinds: list[Kind] = []
    scenarios: list[Scenario] = []
    for document in documents:
        if not (name := recognise(document.data)):
            remedy = "A scenario has `fixture`, `caller` or `entry_point`, or is a suite of `scenarios` with `input`."
            raise document.error("this is not a scenario", remedy)
        kinds.append(kind_named(name))
        if kinds[-1].agent is not kinds[0].agent:
            cause = f"a {name} scenario needs another sort of agent than the one in {documents[0].name}"
            raise document.error(cause, "Run them separately.")
        scenarios += kinds[-1].read(document, selection)
    return kinds[0], selected(_named_apart(scenarios), selection)


def _named_apart(scenarios: list[Scenario]) -> list[Scenario]:
    """Records name their scenario, so a name that stands twice gets a number."""
    counts: dict[str, int] = {}
    apart = []
    for scenario in scenarios:
        name = scenario.name
        while name in counts:
            counts[scenario.name] += 1
            name = f"{scenario.name} ({counts[scenario.name]})"
        counts[name] = 1
        apart.append(scenario if name == scenario.name else scenario.model_copy(update={"name": name}))
    return apart


def selected(scenarios: list[Scenario], selection: Selection) -> list[Scenario]:
    filters: list[tuple[str, Sequence[str], Any]] = [
        ("suite", selection.suites, lambda scenario: filter(None, [scenario.suite_name()])),
        ("name", selection.names, lambda scenario: [scenario.name]),
        ("tag", selection.tags, lambda scenario: scenario.tags),
    ]
    for noun, wanted, values in filters:
        if wanted:
            known = {value for scenario in scenarios for value in values(scenario)}
            scenarios = [scenario for scenario in scenarios if not set(wanted).isdisjoint(values(scenario))]
            if not scenarios:
                raise InputError(f"no scenario has the {noun} '{wanted[0]}'", choices(wanted[0], known, f"{noun}s"))
    return scenarios


def _chosen(kind: Kind, selection: Selection) -> list[Agent]:
    entries = [
        dict(zip(("name", "model"), text.split(":", 1), strict=False)) for text in dict.fromkeys(selection.agents)
    ]
    try:
        return [kind.agent.model_validate(entry) for entry in entries]
    except ValidationError as failure:
        remedy = "Give a coding agent as NAME or NAME:MODEL. An agent of your own goes in --adapter."
        raise InputError(f"--agent: {explain(failure, kind.agent).cause}", remedy) from None


def _agents(document: Document, written: ExperimentFile, kind: Kind) -> list[Agent]:
    agents: dict[str, Agent] = {}
    for index, entry in enumerate(written.agents):
        for crossed in _crossed({"name": entry} if isinstance(entry, str) else entry):
            agent = document.parse(kind.agent, crossed, "agents", index)
            if agents.setdefault(agent.key, agent) is not agent:
                raise agent.error(f"the agent '{agent.key}' stands twice", "Give each a `label` of its own.")
    return list(agents.values())


def _crossed(entry: Any) -> Iterable[Any]:
    if not isinstance(entry, dict):
        return [entry]
    lists = {key: entry[key] for key in ("model", "effort") if isinstance(entry.get(key), list) and entry[key]}
    return [entry | dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values())]


def _design(written: ExperimentFile, arms: dict[str, Any], scenarios: list[Scenario], selection: Selection) -> Design:
    values = {name: getattr(written, name) for name in Design.model_fields}
    if written.ablate and "baseline" not in written.model_fields_set:
        values["baseline"] = written.ablate
    if values["baseline"] not in arms:
        raise written.error(
            f"there is no arm '{written.baseline}'", choices(written.baseline, arms, "arms"), "baseline"
        )
    for key in ("max_trials", "futility"):
        if values[key] and "auto" not in (written.trials, selection.trials):
            raise written.error("this is a setting of `trials: auto`", "Set `trials: auto`, or remove it.", key)
    names = {scenario.name for scenario in scenarios}
    for index, gate in enumerate(written.gates):
        if not (gate.scenario or gate.capability):
            raise written.error("a gate names nothing", "Give it a `scenario`, a `capability` or both.", "gates", index)
        if gate.scenario and gate.scenario not in names:
            cause = f"the run has no scenario '{gate.scenario}'"
            raise written.error(cause, choices(gate.scenario, names, "scenarios"), "gates", index, "scenario")
    return Design(**values)


def _with_trials(design: Design, selection: Selection) -> Design:
    if selection.trials is None:
        return design
    budget = design.max_trials if selection.trials == "auto" else None
    try:
        return Design.model_validate(dict(design) | {"trials": selection.trials, "max_trials": budget})
    except ValidationError as failure:
        raise InputError(f"trials {explain(failure, Design).cause}", "Give a number from 1, or auto.") from None
