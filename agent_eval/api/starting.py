"""`init` and `new`: a project, and a scenario in it."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from agent_eval.agents.coding.treatment import SKILL_FILE
from agent_eval.api.places import FOLDERS, project_folder
from agent_eval.core.errors import InputError, Place
from agent_eval.importers.source import files_of
from agent_eval.importers.writing import write
from agent_eval.models.endpoint import ALIASES, GOOGLE, OPENAI, vendor_of
from agent_eval.spec.document import shown
from agent_eval.spec.git_source import GitSource, checkout, public

TEMPLATES = Path(__file__).parents[1] / "templates"

Files = dict[Path, Path | str]
"""What to write at each path: a text, or a copy of something."""


@dataclass(frozen=True)
class Brief:
    """What only the user can say of a scenario."""

    task: str | None = None
    expect: tuple[str, ...] = ()
    test: Path | None = None
    hypothesis: str | None = None
    repo: str | None = None
    image: str | None = None
    setup: str | None = None
    skill: Path | None = None
    agent: str | None = None
    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    judge: str | None = None


@dataclass(frozen=True)
class Started:
    written: list[Path]
    """Files, and a copied repository as one folder."""
    experiment: Path | None
    notes: list[str] = field(default_factory=list)


def init(folder: Path, brief: Brief | None = None, say: Callable[[str], None] = print) -> Started:
    """A project with the example in it or, given a brief, with the user's own scenario."""
    if brief and brief != Brief():
        name = re.sub(r"[^\w.-]+", "-", _skill_folder(brief.skill).name).strip("-.") if brief.skill else ""
        return new(name or "first", brief, folder, say)
    files = _copy(TEMPLATES / "starter", folder)
    write(files)
    (folder / "results").mkdir(exist_ok=True)
    return Started(list(files), folder / "experiments" / "scripted.yaml")


def new(name: str, brief: Brief, project: Path | None = None, say: Callable[[str], None] = print) -> Started:
    """A workspace scenario and, given a skill, the experiment that compares it with no skill."""
    _require_whole(name, brief)
    project = project or Path(shown(project_folder()))
    skill = brief.skill and _skill_folder(brief.skill)
    fixture, copied, notes = _fixture(name, brief.repo, project, skill, say)
    files: Files = {project / "scenarios" / f"{name}.yaml": _scenario(name, brief, fixture, skill)}
    test = project / "graders" / name / f"test_{re.sub(r'[.-]', '_', name)}.py"
    if brief.test:
        files[test] = brief.test.resolve()
    elif not brief.expect:
        files[test] = _render("test.py")
        notes.append(f"Nothing grades this scenario yet. Write its tests in {test}.")
    if experiment := skill and project / "experiments" / f"{name}.yaml":
        agent = {"name": brief.agent or _usual_agent(brief)} | _reach(brief.model, brief)
        # The last slash marks it as a path, and not a name.
        path = os.path.relpath(str(skill), experiment.parent.resolve()) + "/"
        files[experiment] = _render("experiment.yaml", name=name, agent=agent, skill=path)
    else:
        notes.append(f"To run it, list {name} under `scenarios` in an experiment.")
    write(files | copied)
    return Started([*files, *([project / "fixtures" / name] if copied else [])], experiment, notes)


def _require_whole(name: str, brief: Brief) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise InputError(f"'{name}' cannot name a scenario", "Use letters, digits and hyphens.")
    if not (brief.task or "").strip():
        remedy = "Give --task, a request as a user would put it, and say what is good with --expect or --test."
        raise InputError("a scenario needs a task", remedy)
    if not all(map(str.strip, brief.expect)):
        raise InputError("an --expect is empty", "Write a sentence that is true of good work.")
    if brief.expect and not (brief.judge or brief.model):
        raise InputError("--expect needs a model to judge it", "Give --model, or --judge for another than the agent's.")
    if brief.expect and not brief.base_url and (judge := brief.judge or brief.model) in ALIASES:
        remedy = f"Give --judge the name that the provider's API knows, such as {ALIASES[judge]}."
        raise InputError(f"'{judge}' is Claude Code's own alias, and cannot name a judge", remedy)
    if not brief.skill and (brief.agent or (brief.model and not brief.expect)):
        raise InputError("there is no treatment to try an agent on", "Give --skill, or leave out --agent and --model.")


def _skill_folder(path: Path) -> Path:
    folder = (path.parent if path.name == SKILL_FILE else path).resolve()
    if not (folder / SKILL_FILE).is_file():
        raise InputError(f"there is no {SKILL_FILE} here", "Name the skill's own folder.", Place(str(path)))
    return folder


def _scenario(name: str, brief: Brief, fixture: object, skill: Path | None) -> str:
    hypothesis = brief.hypothesis
    if skill and not hypothesis:
        outcome = f"meet these expectations: {' '.join(brief.expect)}" if brief.expect else "pass its tests."
        hypothesis = f"With the skill {skill.name}, an agent's work on this task is more likely to {outcome}"
    judge = _reach(brief.judge or brief.model, brief)
    return _render("scenario.yaml", name=name, brief=brief, hypothesis=hypothesis, fixture=fixture, judge=judge)


def _fixture(
    name: str, repo: str | None, project: Path, skill: Path | None, say: Callable[[str], None]
) -> tuple[object, Files, list[str]]:
    """The scenario's `fixture`, the files that it needs, and what the user should know of them."""
    target = project / "fixtures" / name
    empty: Files = {target / ".gitkeep": ""}
    if repo is None:
        return name, empty, ["The agent starts in an empty folder. --repo gives it code to work on."]
    if ":" not in repo and not os.path.isdir(repo):
        raise InputError("there is no such folder", "Give --repo a folder or a git address.", Place(repo))
    if not os.path.isdir(repo):
        _, commit = checkout(GitSource(git=repo), Path.cwd(), say)
        return {"git": public(repo), "ref": commit}, {}, []
    top, home = Path(repo).resolve(), project.resolve()
    if top == skill:
        raise InputError("the repository is the skill itself, so the control would have it", "Leave out --repo.")
    # The control must not find the skill in its workspace, nor any arm the graders.
    private = [*([home / folder for folder in FOLDERS] if home == top else [home]), *filter(None, [skill])]
    hidden = {str(path.relative_to(top)): path for path in private if top in path.parents}
    found = _copy(top, target, *(f"/{path}" for path in (*hidden, *_ignored(top))))
    left_out = [f"{inner}/" for inner, path in hidden.items() if path.exists()] + ["git's history and what it ignores"]
    return name, found or empty, [f"Left out of {target}: {', '.join(left_out)}."]


def _ignored(folder: Path) -> list[str]:
    """Where secrets, dependencies and build output are. Nothing, outside a git repository."""
    try:
        from git import Git
    except ImportError:
        raise InputError("copying a repository needs git", "Install git, and put it on PATH.") from None
    command = ["git", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]
    listing = str(Git(folder).execute(command, with_exceptions=False))
    return [path.rstrip("/") for path in listing.split("\0") if path]


def _usual_agent(brief: Brief) -> str:
    vendor = None if brief.base_url else vendor_of(brief.model or "")
    return "codex" if vendor is OPENAI else "gemini" if vendor is GOOGLE else "claude-code"


def _reach(model: str | None, brief: Brief) -> dict[str, str]:
    values = {"model": model, "base_url": brief.base_url, "api_key_env": brief.api_key_env}
    return {key: value for key, value in values.items() if value}


def _render(template: str, **values: object) -> str:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    def quoted(value: object) -> str:
        """YAML on one line, whatever the value holds."""
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key}: {quoted(inner)}" for key, inner in value.items()) + "}"
        return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=1 << 30).rstrip("\n")

    loader = FileSystemLoader(TEMPLATES / "new")
    jinja = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    jinja.filters["quoted"] = quoted
    return jinja.get_template(f"{template}.j2").render(values)


def _copy(folder: Path, target: Path, *skip: str) -> Files:
    return {target / name: file for name, file in files_of(folder, skip={*skip}).items()}
