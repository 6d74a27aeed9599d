"""A workspace scenario's file."""

import re
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from agent_eval.core.errors import InputError
from agent_eval.core.model import Model
from agent_eval.core.pins import Pin
from agent_eval.models.endpoint import Endpoint
from agent_eval.models.hosts import HostRule
from agent_eval.models.judge import Criterion
from agent_eval.sandbox.protocol import WORKSPACE, Layout, Limits
from agent_eval.spec.design import Selection
from agent_eval.spec.document import Document, document_of, shown
from agent_eval.spec.fields import OneOrMore, Seconds, Text, content, find_content, pin_content
from agent_eval.spec.parts import Scenario
from agent_eval.spec.tree import CACHES


def _below_root(path: str) -> str:
    if not re.fullmatch(r"(/(?!\.\.?(/|$))[^/\x00-\x1f]+)+/?", path):
        raise InputError(f"'{path}' is not a folder's whole path", "Give one below the root, such as /app.")
    return path.rstrip("/")


Folder = Annotated[str, AfterValidator(_below_root)]
Network = Literal["none", "open"]
Overlay = Annotated[Pin, content("graders", "folder")]
_OVERLAYS = ("solutions", "broken")
_NOT_CONTEXT = {*CACHES, ".venv", "/results", "/graders", "/treatments", "/experiments", "/scenarios"}


class Grader(Model):
    """A plain name, path or git source stands for `files`."""

    files: Annotated[Pin, content("graders", "folder")] | None = None
    """Without a command, its `test_*.py` files are run by pytest. With one, it is laid over the workspace."""
    command: Text | None = None
    into: Folder | None = None
    """Where a command's files go, if not over the workspace. Nothing of the agent's is left there."""
    report: Text | None = None
    """JUnit XML or CTRF JSON. By default junit.xml, unless there is a reward."""
    reward: Annotated[tuple[Text, ...], OneOrMore] = ()
    """The first of these files that the command writes holds a number, or a JSON object of them. 1 passes."""
    network: Network = "none"
    solve: Text | None = None
    """With this command, a solution is no overlay: its files go to /solution, and the command does the work."""
    timeout: Seconds | None = None
    """By default 20 times what grading the solutions takes, and at least a minute."""
    allow: tuple[str, ...] = ()
    """Patterns of files that the agent may change although they could configure a test runner."""
    solutions: dict[str, Overlay] = {}
    broken: dict[str, Overlay] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_folder(cls, value: Any, info: ValidationInfo) -> Any:
        if (document := document_of(info)) is None or not isinstance(value, str | dict):
            return value
        fields = {"files": value} if isinstance(value, str) or "git" in value else dict(value)
        if "files" not in fields:
            folder = document.project / "graders" / document.path.stem
            return _overlays(document, folder, {"source": shown(folder)}) | fields
        folder, origin = find_content(document, fields["files"], "graders", "folder")
        if "command" not in fields and not _has_tests(folder):
            raise InputError(f"{origin['source']} has no test_*.py", "Add one, or give the grader a `command`.")
        files = pin_content(document, folder, origin, {*CACHES, *(f"/{name}" for name in _OVERLAYS)})
        return _overlays(document, folder, origin) | fields | {"files": files}

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if not (self.files or self.command):
            raise InputError("the grader has nothing to run", "Give it `files`, a `command`, or both.")
        if not self.command and (key := next((k for k in ("into", "report", "reward") if getattr(self, k)), None)):
            raise InputError("this is for a grader with a `command`", "Add one, or remove the key.", keys=(key,))
        return self


def _has_tests(folder: Path) -> bool:
    tests = [*folder.rglob("test_*.py"), *folder.rglob("*_test.py")]
    return any(test.relative_to(folder).parts[0] not in _OVERLAYS for test in tests)


def _overlays(document: Document, folder: Path, origin: dict[str, str]) -> dict[str, dict[str, Pin]]:
    return {
        group: {
            path.name: pin_content(document, path, origin | {"source": f"{origin['source']}/{group}/{path.name}"})
            for path in sorted(folder.glob(f"{group}/*/"), key=lambda path: (path.name != "reference", path.name))
            if path.name not in CACHES
        }
        for group in _OVERLAYS
    }


class Dockerfile(Model):
    name: str
    context: Pin


def _with_context(value: Any, info: ValidationInfo) -> Any:
    if (document := document_of(info)) is None:
        return value
    if not isinstance(value, str):
        raise InputError("this is not a path", "Give the Dockerfile's path, relative to this file.")
    path, _ = find_content(document, value if "/" in value else f"./{value}", "", "file")
    skip = _NOT_CONTEXT if document.project.is_relative_to(path.parent) else {*CACHES, ".venv"}
    context = pin_content(document, path.parent, {"source": shown(path.parent)}, skip)
    return Dockerfile(name=path.name, context=context)


def _or_nothing(value: Any, info: ValidationInfo) -> Any:
    document = document_of(info)
    return document.resources.store.add("nothing", {}) if document and value == [] else value


class SandboxLimits(Model):
    memory_mb: Annotated[int, Field(ge=32)] = Limits.memory_mb
    cpus: Annotated[float, Field(ge=0.1)] = Limits.cpus
    processes: Annotated[int, Field(ge=16)] = Limits.processes

    def as_limits(self) -> Limits:
        return Limits(self.memory_mb, self.cpus, self.processes)


class WorkspaceScenario(Scenario):
    kind: ClassVar[str] = "workspace"
    grading: ClassVar[set[str]] = {"grader", "guards", "criteria", "judge"}

    prompt: Text
    fixture: Annotated[Pin, content("fixtures", "folder", skip=()), BeforeValidator(_or_nothing)]
    """`[]` stands for no files, where the image has all that the task needs."""
    grader: Grader | None = None
    guards: Annotated[tuple[str, ...], OneOrMore] = ()
    criteria: Annotated[tuple[Criterion, ...], OneOrMore] = ()
    judge: Endpoint | None = None
    image: Text | None = None
    dockerfile: Annotated[Dockerfile, BeforeValidator(_with_context, json_schema_input_type=str)] | None = None
    workdir: Folder = WORKSPACE
    snapshot: Literal["workspace", "container"] = "workspace"
    """Where the agent's changes reach the grader from."""
    setup: Text | None = None
    timeout: Seconds = 600
    limits: SandboxLimits = SandboxLimits.model_construct()
    network: Network = "none"
    allowed_hosts: Annotated[tuple[HostRule, ...], OneOrMore] = ()

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not (self.grader or self.criteria):
            raise InputError("the key 'grader' is missing", "Name a folder of graders/ that holds test_*.py.")
        if self.criteria and not self.judge:
            raise InputError("criteria need a judge", "Name a model with `judge`.", keys=("criteria",))
        if self.image and self.dockerfile:
            raise InputError("there is both an image and a dockerfile", "Keep one.", keys=("dockerfile",))
        return self

    @property
    def layout(self) -> Layout:
        return Layout(self.workdir, whole=self.snapshot == "container")

    @property
    def needs_docker(self) -> bool:
        return bool(self.image or self.dockerfile) or self.layout != Layout()

    def task(self) -> str:
        return self.prompt


def read(document: Document, selection: Selection) -> list[WorkspaceScenario]:
    if selection.adapter:
        raise document.error(
            "a workspace scenario needs a coding agent", "List it in an experiment, without --adapter."
        )
    defaults = {"name": document.path.stem} | ({"timeout": selection.timeout} if selection.timeout else {})
    return [document.parse(WorkspaceScenario, defaults | document.data)]
