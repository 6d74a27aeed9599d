"""Harbor tasks, and those of SkillsBench, whose skills become the treatment."""

import json
import re
import shlex
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import AliasChoices, Field

from agent_eval.core.errors import InputError
from agent_eval.importers.bundle import UNSEEN_GRADER, Bundle, Task
from agent_eval.importers.dockerfile import Dockerfile
from agent_eval.importers.source import Table, below, files_of, folders_with, parsed, refusal, slug, text_of
from agent_eval.spec.yaml_file import read_yaml

_CANARY = re.compile(r"\A(?:[ \t]*(?:#|<!--)[^\n]*canary[^\n]*\n)+(?:[ \t]*\n)*", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"\A---\n(.*?)\n---\n(?:\s*## prompt[ \t]*\n\s*)?", re.DOTALL | re.IGNORECASE)
_REFERENCE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_CTRF = re.compile(r"^[^#\n]*--ctrf[= ]+[\"']?(/[\w./-]+)", re.MULTILINE)
_SKILL_PATH = re.compile(rb"/skills?/|skills?[\"']")
_REWARDS = ["/logs/verifier/reward.json", "/logs/verifier/reward.txt"]
_SKILLS = ".skills"


class _Network(Table):
    network_mode: Literal["public", "no-network", "allowlist"] | None = None
    allowed_hosts: list[str] = []


class _Agent(_Network):
    timeout_sec: float | None = Field(None, gt=0)
    user: str | None = None


class _Verifier(_Network):
    timeout_sec: float = Field(600, gt=0)
    env: dict[str, str] = {}


class _Solution(Table):
    env: dict[str, str] = {}


class _Environment(_Network):
    os: Literal["linux"] = "linux"
    docker_image: str | None = None
    workdir: str | None = None
    env: dict[str, str] = {}
    cpus: float | None = Field(None, ge=0.1)
    memory_mb: int | None = Field(None, ge=32)
    memory: str | None = Field(None, pattern=r"^\d{1,9}(\.\d+)?[KMG]$")
    allow_internet: bool = True
    # Limits that are nothing to us, and not worth a note on every task.
    build_timeout_sec: Any = None
    storage_mb: Any = None
    storage: Any = None

    def limits(self) -> dict[str, float]:
        written = self.memory and float(self.memory[:-1]) * 1024.0 ** ("KMG".index(self.memory[-1]) - 1)
        limits = {"memory_mb": self.memory_mb or round(written or 0), "cpus": self.cpus}
        return {key: value for key, value in limits.items() if value}

    def mode_of(self, phase: _Network) -> str:
        return phase.network_mode or self.network_mode or ("public" if self.allow_internet else "no-network")


class _Config(Table):
    version: Any = Field(None, validation_alias=AliasChoices("schema_version", "version"))
    source: Any = None
    task: dict[str, Any] = {}
    metadata: dict[str, Any] = {}
    steps: list[Any] = []
    agent: _Agent = _Agent.model_construct()
    verifier: _Verifier = _Verifier.model_construct()
    solution: _Solution = _Solution.model_construct()
    environment: _Environment = Field(
        _Environment.model_construct(), validation_alias=AliasChoices("environment", "sandbox")
    )


class _Compose(Table):
    services: dict[str, Any] = {}


def convert(source: Path, bundle: Bundle) -> None:
    plain = []
    for folder in folders_with(source, ["task.toml", "task.md"]):
        with bundle.trying(folder.name):
            conversion = _Conversion(folder)
            bundle.add(conversion.task())
            if skills := [f"../treatments/{conversion.name}/{skill}" for skill in conversion.skills]:
                bundle.add_experiment(
                    conversion.name, [conversion.name], {"treatments": {"skills": {"skills": skills}}}
                )
            else:
                plain.append(conversion.name)
    bundle.add_experiment(source.name, plain)


class _Conversion:
    def __init__(self, folder: Path) -> None:
        self._folder, self.name = folder, slug(folder.name)
        if (folder / "task.toml").exists():
            self._config = parsed(_Config, folder, "task.toml", tomllib.loads)
            prompt = "" if self._config.steps else text_of(folder, "instruction.md")
        else:
            self._config = parsed(_Config, folder, "task.md", _front_matter)
            prompt = _FRONT_MATTER.sub("", text_of(folder, "task.md"))
        if self._config.steps:
            raise refusal(folder, "a task of several steps cannot be imported", "Make a task of each step.")
        self._prompt = _CANARY.sub("", prompt)
        self._notes = [f"The key {key} has no counterpart." for key in self._config.unread()]
        context = files_of(folder, "environment") if (folder / "environment").exists() else {}
        self._context = {path: file for path, file in context.items() if not path.startswith("skills/")}
        self._skill_files = {path.removeprefix("skills/"): context[path] for path in context.keys() - self._context}
        self.skills = sorted(Path(p).parent.as_posix() for p in self._skill_files if p.endswith("/SKILL.md"))
        self._dockerfile = self._read_dockerfile()

    def task(self) -> Task:
        config, name = self._config, self.name
        workdir = config.environment.workdir or self._dockerfile.workdir
        if workdir in (None, "/"):
            workdir = None
            self._notes.append(
                "It names no working directory, so commands run in /workspace. Set `workdir` if need be."
            )
        built = "Dockerfile" in self._context
        files = below(f"treatments/{name}", self._skill_files)
        files |= below(f"environments/{name}", self._build_context() if built else {"Dockerfile": self._image_text()})
        uploaded = {} if built else self._context
        grader, grader_files = self._grader()
        tags, author = config.metadata.get("tags"), config.metadata.get("author_name")
        keys = {
            "hypothesis": "With its skills, an agent is more likely to complete this task." * bool(self.skills),
            "prompt": self._prompt,
            "fixture": name if uploaded else [],
            "dockerfile": f"../environments/{name}/Dockerfile",
            "workdir": workdir,
            "snapshot": "container",
            **self._network(),
            "timeout": config.agent.timeout_sec,
            "limits": config.environment.limits(),
            "grader": grader,
            "tags": ["harbor", *map(str, tags if isinstance(tags, list) else ())],
            "waive": UNSEEN_GRADER,
        }
        files |= below(f"fixtures/{name}", uploaded) | below(f"graders/{name}", grader_files)
        return Task(name, keys, files, self._notes, f"By {author}." if author else "")

    def _read_dockerfile(self) -> Dockerfile:
        folder, image = self._folder, self._config.environment.docker_image
        for compose in self._context.keys() & {"docker-compose.yaml", "docker-compose.yml"}:
            if parsed(_Compose, folder, f"environment/{compose}", _yaml).services.keys() - {"main"}:
                raise refusal(
                    folder, "a task of several containers cannot be imported", "Put its services in one image."
                )
            self._notes.append(f"{compose} is not used: nor are its variables, volumes and command.")
        if image and "Dockerfile" in self._context:
            self._notes.append(f"The image is built from the Dockerfile, in place of the prebuilt {image}.")
        elif image:
            return Dockerfile(f"FROM {shlex.quote(image)}\n")
        return Dockerfile(text_of(folder, "environment/Dockerfile"))

    def _image_text(self) -> str:
        config = self._config
        variables = self._variables(config.environment.env)
        lines = [f"ENV {key}={json.dumps(value, ensure_ascii=False)}" for key, value in variables.items()]
        return self._dockerfile.extended(lines, config.agent.user)

    def _build_context(self) -> dict[str, Path | str]:
        context: dict[str, Path | str] = {**self._context, "Dockerfile": self._image_text()}
        if self._skill_files:
            # The folder must stay, since the Dockerfile copies it.
            ignored = text_of(self._folder, "environment/.dockerignore") if ".dockerignore" in context else ""
            context |= {"skills/.gitkeep": "", ".dockerignore": f"{ignored}\nskills/.gitkeep\n".lstrip()}
            if self._dockerfile.reaches_into(self.skills):
                self._notes.append("The Dockerfile uses a skill's files, which the control lacks. It may not build.")
        return context

    def _network(self) -> dict[str, Any]:
        environment, agent = self._config.environment, self._config.agent
        if (mode := environment.mode_of(agent)) == "allowlist":
            return {"allowed_hosts": agent.allowed_hosts or environment.allowed_hosts}
        return {"network": "open"} if mode == "public" else {}

    def _grader(self) -> tuple[dict[str, Any], dict[str, Path | str]]:
        folder, verifier = self._folder, self._config.verifier
        tests, solution = ("tests", "solution") if (folder / "tests").exists() else ("verifier", "oracle")
        reports = _CTRF.findall(text_of(folder, f"{tests}/test.sh"))
        command, files = self._script(tests, "/tests", "test.sh", verifier.env)
        if clash := [path for path in files if path.startswith(("solutions/", "broken/"))]:
            raise refusal(folder / tests / clash[0], "this folder's name has a meaning of its own here", "Rename it.")
        grader: dict[str, Any] = {"files": self.name, "into": "/tests", "command": command, "reward": _REWARDS}
        if reports:
            grader["report"] = reports[-1]
        else:
            self._notes.append("It reports no single tests, so its reward is its only capability.")
        grader["timeout"] = verifier.timeout_sec
        if (mode := self._config.environment.mode_of(verifier)) == "public":
            grader["network"] = "open"
        elif mode == "allowlist":
            self._notes.append("A grader cannot have allowed hosts, so it has no network. It may have `network: open`.")
        if (folder / solution / "solve.sh").exists():
            grader["solve"], own = self._script(solution, "/solution", "solve.sh", self._config.solution.env)
            files |= below("solutions/reference", own)
        else:
            self._notes.append("It has no solution script, so nothing shows that it can be passed.")
        return grader, files

    def _script(self, part: str, into: str, name: str, env: Mapping[str, str]) -> tuple[str, dict[str, Path | str]]:
        """The command that runs the tests or the solution, and the files that it needs."""
        own = files_of(self._folder, part)
        files: dict[str, Path | str] = dict(own)
        lines = [f"export {key}={shlex.quote(value)}" for key, value in self._variables(env).items()]
        if part in ("verifier", "oracle"):
            lines.append(f"ln -sfn {into} /{part}")
        scripts = (file for path, file in own.items() if path.endswith((".sh", ".py", ".js")) and file.is_file())
        if self.skills and any(_SKILL_PATH.search(file.read_bytes()) for file in scripts):
            self._notes.append(f"Its {part} folder seems to load files from the skills, so it has a copy of its own.")
            files |= below(_SKILLS, self._skill_files)
            places = shlex.join(self._dockerfile.skill_folders)
            lines.append(f'for folder in {places}; do mkdir -p "$folder" && cp -R {into}/{_SKILLS}/. "$folder"; done')
        return "\n".join([*lines, f"chmod +x {into}/{name}", f"bash -c {into}/{name}\n"]), files

    def _variables(self, written: Mapping[str, str]) -> dict[str, str]:
        known = {}
        for key, value in written.items():
            if key.isidentifier() and all(match[2] is not None for match in _REFERENCE.finditer(value)):
                known[key] = _REFERENCE.sub(r"\2", value)
            else:
                self._notes.append(f"The variable {key} is not set: nothing is taken from your environment unasked.")
        return known


def _front_matter(text: str) -> Any:
    front = _FRONT_MATTER.match(text)
    return _yaml(front[1] if front else "")


def _yaml(text: str) -> Any:
    try:
        return read_yaml(text.encode(), "")[0] or {}
    except InputError as error:
        raise ValueError(error.cause) from None
