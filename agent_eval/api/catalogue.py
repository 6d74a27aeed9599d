"""What a project has to choose from. Files are only read, so this is quick, and a broken one hides no other."""

import contextlib
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from agent_eval.agents.own.schema import PYTHON_NAME, agent_named
from agent_eval.agents.own.sources import module_files, module_of
from agent_eval.agents.own.versions import Versions
from agent_eval.api.chains import load_chain, reachable_agents, seeded_input
from agent_eval.api.confinement import Missing, inside, is_inside, those_inside
from agent_eval.api.places import project_folder
from agent_eval.api.versions import Version, list_versions
from agent_eval.core.errors import AgentEvalError, InputError, choices
from agent_eval.core.text import clip
from agent_eval.kinds import recognise
from agent_eval.kinds.chain.loading import chain_files
from agent_eval.kinds.chain.schemas import Declared, seeded
from agent_eval.runner.loading import yaml_files
from agent_eval.spec.document import SUFFIXES, Document, Resources, shown


@dataclass(frozen=True)
class Case:
    name: str
    index: int | None
    """Its place under the file's `scenarios`. None for a file that is one scenario."""
    tags: list[str]
    about: str


@dataclass(frozen=True)
class SourceFile:
    file: str
    kind: str | None
    """The kind of its scenarios, or `experiment`. None when that cannot be told."""
    cases: list[Case] = field(default_factory=list)
    problem: str = ""


@dataclass(frozen=True)
class OwnAgentEntry:
    name: str
    draft: str | None = None
    """The version that its files would be published as now."""
    versions: list[Version] = field(default_factory=list)
    nodes: list[str] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)
    problem: str = ""


@dataclass(frozen=True)
class EntryPoint:
    chain: str
    name: str


@dataclass(frozen=True)
class Participant:
    name: str
    type: str
    description: str
    inputs: dict[str, Declared]
    yields: dict[str, Declared]
    seeded_reply: dict[str, Any]


@dataclass(frozen=True)
class Journey:
    chain: str
    entry_point: str
    inputs: dict[str, Declared]
    seeded_input: dict[str, Any]
    agents: list[Participant]
    """Those that the entry point can reach, nearest first."""


def source_files() -> list[SourceFile]:
    folders = [folder for name in ("experiments", "scenarios") if (folder := project_folder() / name).is_dir()]
    return [_described(path) for folder in those_inside(folders) for path in those_inside(yaml_files(folder))]


def folders_among(files: list[SourceFile]) -> list[str]:
    """Those that can be run whole, as a suite: all their scenarios are for one sort of agent."""
    kinds = defaultdict(set)
    for source in files:
        for folder in Path(source.file).parents[:-1]:
            kinds[str(folder)].add(source.kind)
    return sorted(name for name, found in kinds.items() if found == {"chain"} or found <= {"conversation", "response"})


def index_of(file: str, name: str) -> int | None:
    return next((case.index for case in _described(inside(file)).cases if case.name == name), None)


def _described(path: Path) -> SourceFile:
    try:
        data = Document.read(path, Resources()).data
    except InputError as error:
        return SourceFile(shown(path), None, problem=str(error))
    if not (kind := recognise(data)):
        return SourceFile(shown(path), "experiment" if isinstance(data, dict) and "scenarios" in data else None)
    listed = data.get("scenarios")
    cases = list(enumerate(listed)) if isinstance(listed, list) else [(None, data)]
    return SourceFile(shown(path), kind, [_case(case, at, path) for at, case in cases if isinstance(case, dict)])


def _case(data: dict[str, Any], index: int | None, path: Path) -> Case:
    caller = data["caller"] if isinstance(data.get("caller"), dict) else {}
    texts = [data.get(key) for key in ("description", "entry_point", "prompt", "input")]
    about = next(filter(None, (*texts, caller.get("goal"), caller.get("script"))), "")
    tags = list(map(str, data["tags"])) if isinstance(data.get("tags"), list) else []
    return Case(
        str(data.get("name", path.stem)), index, tags, str(about[0] if isinstance(about, list) else about)[:200]
    )


def entry_points() -> list[EntryPoint]:
    found = []
    for name, path in _chains().items():
        with contextlib.suppress(InputError):  # Its scenarios report it.
            data = Document.read(path, Resources()).data
            entries = data.get("entry_points") if isinstance(data, dict) else None
            found += [EntryPoint(name, str(entry)) for entry in (entries if isinstance(entries, dict) else ())]
    return found


def journey(chain: str, entry_point: str) -> Journey:
    if chain not in _chains():
        raise Missing(f"there is no chain '{clip(chain, 200)}'", choices(chain, _chains(), "chains"))
    loaded = load_chain(chain)
    agents = [
        Participant(
            name,
            member.role,
            member.description or "",
            member.inputs or {},
            member.yields or {},
            seeded(member.yields or {}),
        )
        for name, member in reachable_agents(loaded, entry_point).items()
    ]
    inputs = agents[0].inputs if agents and not loaded.in_python else {}
    return Journey(chain, entry_point, inputs, seeded_input(loaded, entry_point), agents)


def _chains() -> dict[str, Path]:
    return {name: path for name, path in chain_files(project_folder()).items() if is_inside(path)}


def agent_names() -> list[str]:
    """Of the user's own agents: those with a file in agents/, and those that have been published."""
    project = project_folder()
    drafts = [path.stem for path in those_inside(project.glob("agents/*")) if path.suffix in SUFFIXES]
    return sorted({*drafts, *(unquote(path.name) for path in those_inside(project.glob("versions/*/")))})


def agent_choices() -> list[str]:
    """Each draft, then its live version, then the others from the newest."""
    found = []
    for name in agent_names():
        versions = Versions(project_folder(), name)
        found.append(name)
        with contextlib.suppress(InputError):  # `own_agent` reports a damaged record.
            found += [f"{name}@{each}" for each in ["live"] * bool(versions.live()) + versions.published()[::-1]]
    return found


def require_agent(name: str) -> str:
    """A name may stand for the project's own code, and never for a path or for whatever else could be imported."""
    stem, project = name.partition("@")[0], project_folder()
    in_python = len(stem) < 200 and PYTHON_NAME.fullmatch(stem) and not stem.endswith(SUFFIXES)
    known = stem in agent_names() or (in_python and any(those_inside(module_files(project, module_of(stem)))))
    if not known or "/" in name:
        raise Missing(f"there is no agent '{clip(name, 200)}'", choices(stem, agent_names(), "agents"))
    inside(Versions(project, stem).folder)
    return name


def own_agents() -> list[OwnAgentEntry]:
    return list(map(own_agent, agent_names()))


def own_agent(name: str) -> OwnAgentEntry:
    versions: list[Version] = []
    try:
        versions = list_versions(require_agent(name).partition("@")[0])
        agent = agent_named(name, [project_folder()], Resources())
    except AgentEvalError as error:
        return OwnAgentEntry(name, versions=versions, problem=str(error))
    return OwnAgentEntry(name, agent.version, versions, list(agent.nodes), [tool.name for tool in agent.tools])
