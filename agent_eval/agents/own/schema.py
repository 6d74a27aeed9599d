"""The user's own agent and its treatments, as they are written."""

import glob
import itertools
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, JsonValue, PrivateAttr, ValidationInfo, model_validator

from agent_eval.agents.own.code import pin_code
from agent_eval.agents.own.sources import module_files, module_of
from agent_eval.agents.own.versions import Versions
from agent_eval.agents.workers.inside import plain
from agent_eval.core.errors import InputError, choices
from agent_eval.core.model import Model
from agent_eval.core.pins import Pin, fingerprint
from agent_eval.spec.document import SUFFIXES, Document, Resources, document_of
from agent_eval.spec.fields import Headers, Name, Text, Url, Variables, content, find_content, pin_content
from agent_eval.spec.parts import Agent, Treatment
from agent_eval.spec.store import Store
from agent_eval.spec.tree import CACHES

PYTHON_NAME = re.compile(r"\w+(\.\w+)*[.:]\w+(\.\w+)*")
_WAYS = ("run", "command", "url")
_NOT_CODE = {*CACHES, ".env", ".venv", "/venv", "node_modules", "/results", "/versions"}

Data = Annotated[dict[str, JsonValue], BeforeValidator(plain)]
"""Free YAML, where a key may be a number."""


def _python_name(value: Any) -> Any:
    if isinstance(value, str) and not PYTHON_NAME.fullmatch(value):
        raise InputError(f"'{value}' names no Python", "Write it as module:name or module.Class.")
    return value


PythonName = Annotated[str, BeforeValidator(_python_name)]


def _prompt(folder: str) -> BeforeValidator:
    def read(value: Any, info: ValidationInfo) -> Any:
        document = document_of(info)
        names_file = isinstance(value, dict) or (isinstance(value, str) and re.fullmatch(r"\S+\.(md|txt)", value))
        if document is None or not names_file:
            return value
        return document.resources.store.text(pin_content(document, *find_content(document, value, folder, "file")))

    return BeforeValidator(read)


class Tool(Model):
    """Something that the agent may ask the harness to do. A plain string stands for its name."""

    name: Name
    description: str = ""
    parameters: Data = {"type": "object", "properties": {}}
    run: PythonName | None = None
    """In a response suite, the function that is called with its arguments."""
    result: JsonValue = None
    """Or a fixed result. A conversation uses neither: it has the case's mocks."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"name": value} if isinstance(value, str) else value


class OwnAgent(Agent):
    run: PythonName | None = None
    command: Text | None = None
    url: Annotated[Url, Field(pattern=r"^(https?://\S+|\$\{\S+)$")] | None = None
    headers: Headers = {}
    base_url: Url | None = None
    api_key_env: str | None = None
    prompt: Annotated[str | None, _prompt("agents")] = None
    settings: Data = {}
    env: Variables = {}
    tools: tuple[Tool, ...] = ()
    nodes: tuple[Name, ...] = ()
    files: tuple[Text, ...] = ()
    """Patterns for what belongs to its code and cannot be found by reading its Python."""
    code: Annotated[Pin, content("agents", "folder", _NOT_CODE)] | None = None

    _versions: Versions | None = PrivateAttr(None)
    """Set for a draft: where running it publishes it."""

    @property
    def is_model(self) -> bool:
        return not (self.run or self.command or self.url)

    @property
    def has_code(self) -> bool:
        return bool(self.run or self.command or any(tool.run for tool in self.tools))

    @property
    def version(self) -> str:
        return fingerprint(self, {"label"})[0][:12]

    def entries(self, root: Path) -> list[Path]:
        """The files under `root` where its code starts."""
        names = filter(None, (self.run, *(tool.run for tool in self.tools)))
        modules = [file for name in names for file in module_files(root, module_of(name))]
        return modules + _command_files(self.command, root)

    def publish(self, store: Store) -> str:
        if self._versions:
            self._versions.keep(self.version, self.model_dump(mode="json", exclude={"label"}), store)
        return f"{self.name}@{self.version}"

    def kept_in(self, project: Path) -> Versions:
        """Where its versions are. An agent that has no such place yet gets one in this project."""
        self._versions = self._versions or Versions(project, self.name)
        return self._versions

    @model_validator(mode="wrap")
    @classmethod
    def _complete(cls, value: Any, handler: Any, info: ValidationInfo) -> Any:
        document = document_of(info)
        if document is None or not isinstance(value, dict):
            if not ((agent := handler(value)).run or agent.code):  # Only a name, as --agent gives it.
                raise InputError("these scenarios are not for a coding agent")
            return agent
        folders, name = folders_of(document), value.get("name")
        refers = isinstance(name, str) and value.keys().isdisjoint(_WAYS) and "scenarios" in document.data
        if refers and ("model" not in value or _exists(str(name), folders)):
            named, written = agent_named(str(name), folders, document.resources), handler(value)
            changes = {key: getattr(written, key) for key in written.model_fields_set - {"name"}}
            return named.model_copy(update=changes | {"settings": named.settings | written.settings})
        return handler({"name": value.get("run") or "agent"} | value)._pinned(document.resources.store, folders)

    def _pinned(self, store: Store, folders: Sequence[Path]) -> Self:
        if len(ways := [way for way in _WAYS if getattr(self, way)]) > 1:
            raise InputError(f"an agent has {' and '.join(ways)}", "Keep one of them.", keys=(ways[1],))
        if not (ways or self.model):
            raise InputError("nothing says how to reach this agent", "Give it `run`, `command`, `url` or `model`.")
        for key, read in (("headers", self.url), ("base_url", self.is_model), ("api_key_env", self.is_model)):
            if getattr(self, key) and not read:
                raise InputError(f"this sort of agent has no use for `{key}`", "Use `settings` or `env`.", keys=(key,))
        if self.code:
            return self
        root = next(filter(self.entries, folders), Path.cwd())
        files = self.entries(root)
        for index, pattern in enumerate(self.files):
            below = (match for match in glob.glob(pattern, root_dir=root, recursive=True) if match[:3] != "../")
            matches = [root / match for match in below]
            if not (found := [match for match in matches if match.is_file() and CACHES.isdisjoint(match.parts)]):
                remedy = f"Give a pattern below {root}, such as prompts/**."
                raise InputError(f"no file matches '{pattern}'", remedy, keys=("files", index))
            files += found
        return self.model_copy(update={"code": pin_code(store, root, (), files)})


def _command_files(command: str | None, root: Path) -> list[Path]:
    """The programs that a command names: the first file among its words, and a module after -m."""
    try:
        words = shlex.split(command or "")
    except ValueError as error:
        raise InputError(f"the command cannot be read: {error}", "Close its quotes.", keys=("command",)) from None
    visible = [word for word in words if len(word) < 255 and not re.search(r"^/|(^|/)(\.\w|venv/)", word)]
    scripts = [root / word for word in visible if (root / word).is_file()][:1]
    modules = [f"{word}.__main__" for flag, word in itertools.pairwise(words) if flag == "-m"]
    return scripts + [file for module in modules for file in module_files(root, module)]


def folders_of(document: Document) -> list[Path]:
    """Where the agents and the Python that a file names are looked for."""
    return [document.project, Path.cwd(), document.path.parent]


def agent_named(name: str, folders: Sequence[Path], resources: Resources) -> OwnAgent:
    """A definition by its name or path, a published version as NAME@VERSION, or Python as module.Class."""
    if path := _definition(name, folders):
        draft = Document.read(path, resources)
        agent = draft.parse(OwnAgent, {"name": path.stem, **draft.data} if isinstance(draft.data, dict) else draft.data)
        agent.kept_in(draft.project if path.parent.name == "agents" else draft.path.parent)
        return agent
    if "@" in name:
        stem, _, version = name.rpartition("@")
        return _published(_versions_of(stem, folders), version, resources.store)
    if (file := re.fullmatch(r"(?:\./)?(.+)\.py(:.+)?", name)) and os.path.isfile(f"{file[1]}.py"):
        raise InputError(f"'{name}' names a file", f"Name its module: {file[1].replace('/', '.')}{file[2] or ':NAME'}")
    if PYTHON_NAME.fullmatch(name) and not name.endswith(SUFFIXES):
        return OwnAgent(name=name, run=name)._pinned(resources.store, folders)
    known = {path.stem for folder in folders for path in folder.glob("agents/*.y*ml")}
    remedy = f"Name Python as module.Class or module:name, or a file in agents/. {choices(name, known, 'agents there')}"
    raise InputError(f"there is no agent '{name}'", remedy)


def _versions_of(name: str, folders: Sequence[Path]) -> Versions:
    homes = [Versions(folder, name) for folder in folders]
    return next((versions for versions in homes if os.path.isdir(versions.folder)), homes[0])


def _definition(name: str, folders: Sequence[Path]) -> Path | None:
    paths = [folder / "agents" / f"{name}{suffix}" for folder in folders for suffix in SUFFIXES]
    paths += [folder / name for folder in folders if name.endswith(SUFFIXES)]
    return next(filter(os.path.isfile, paths), None)


def _exists(name: str, folders: Sequence[Path]) -> bool:
    """Beside `model`, a name that stands for nothing is just what the model is called."""
    modules = (file for folder in folders for file in module_files(folder, module_of(name)))
    return bool("@" in name or _definition(name, folders) or (PYTHON_NAME.fullmatch(name) and any(modules)))


def _published(versions: Versions, wanted: str, store: Store) -> OwnAgent:
    version = versions.find(wanted)
    try:
        agent = OwnAgent.model_validate(versions.definition(version, store))
    except (ValueError, KeyError, TypeError, OSError):
        agent = None
    if agent is None or agent.version != version:
        cause = f"the files in {versions.folder / version} have changed since they were published"
        raise InputError(cause, "Restore them, or delete the folder and publish the draft again.")
    require_no_credentials(agent)
    agent.kept_in(versions.project)
    return agent


def require_no_credentials(agent: OwnAgent) -> None:
    if "${AGENT_EVAL_CREDENTIAL_" in agent.model_dump_json():
        cause = f"the definition of {agent.name} spells out a credential, which a version never stores"
        raise InputError(cause, "Write it as ${NAME}, set that variable, and publish again.")


class OwnTreatment(Treatment):
    prompt: Annotated[str | None, _prompt("treatments")] = None
    model: Name | None = None
    settings: Data = {}
    """Laid over the agent's own, as `env` is."""
    env: Variables = {}
    code: Annotated[Pin, content("treatments", "folder", _NOT_CODE)] | None = None

    def texts(self, store: Store) -> dict[str, str]:
        return {} if self.prompt is None else {"prompt": self.prompt}

    def with_texts(self, store: Store, texts: Mapping[str, str]) -> Self:
        return self.model_copy(update={"prompt": texts["prompt"]})

    def require_reach(self, agent: OwnAgent, store: Store) -> None:
        for key in ("env", "code"):
            if getattr(self, key) and not agent.has_code:
                cause = f"the agent {agent.name} runs no code on this machine, so this `{key}` would change nothing"
                raise self.error(cause, "Change its prompt, model or settings.", key)
        if self.code and agent.code and not agent.entries(store.folder(self.code)):
            for entry in agent.entries(pinned := store.folder(agent.code)):
                remedy = "Name the folder or the ref that holds it, with `path` if it is below the repository's top."
                raise self.error(f"this code has no {entry.relative_to(pinned)}", remedy, "code")

    def applied_to(self, agent: OwnAgent) -> OwnAgent:
        changes = {key: value for key in ("prompt", "model", "code") if (value := getattr(self, key)) is not None}
        return agent.model_copy(
            update=changes | {"settings": agent.settings | self.settings, "env": agent.env | self.env}
        )
