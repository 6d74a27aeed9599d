"""Choosing where agents run, saying what this machine offers, and clearing up. No agent is ever run unconfined."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from agent_eval.core.errors import AgentEvalError, FatalError, InfrastructureError, InputError, TransientError
from agent_eval.core.settings import cache_folder
from agent_eval.sandbox import settings
from agent_eval.sandbox.lease import remove_tree, survey
from agent_eval.sandbox.local import LocalBackend, needs_docker
from agent_eval.sandbox.protocol import Backend

_DOCKER_REMEDY = "Start Docker, or name a daemon in DOCKER_HOST, until `docker info` works."
_LOCAL_REMEDY = (
    "A local sandbox needs Linux 5.14 or later with user namespaces allowed; on Ubuntu: "
    "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
)


def choose_backend(
    choice: str, *, own_image: bool, owner: str, hidden: Sequence[Path], say: Callable[[str], None]
) -> Backend:
    """The backend for `auto`, `docker` or `local`; the caller closes it.

    `own_image` says that a scenario names an image or a Dockerfile, which only Docker can run. `owner` labels the
    containers. A local sandbox shows none of the `hidden` folders.
    """
    if choice == "local":
        if own_image:
            raise needs_docker()
        return _local(hidden)
    try:
        return _docker(owner, need_default=not own_image, say=say)
    except FatalError as no_docker:
        if choice == "docker":
            raise
        if own_image:
            raise FatalError(f"a scenario names its own image, and {no_docker.cause}", no_docker.remedy) from no_docker
        try:
            backend = _local(hidden)
        except FatalError as no_local:
            raise FatalError(
                f"there is no sandbox to run agents in: {no_docker.cause}; and {no_local.cause}",
                f"{no_docker.remedy} {no_local.remedy}",
            ) from no_local
        say(f"Using a local sandbox, confined by the kernel, since {no_docker.cause}")
        return backend


def _docker(owner: str, *, need_default: bool, say: Callable[[str], None]) -> Backend:
    from agent_eval.sandbox import images
    from agent_eval.sandbox.containers import DockerBackend
    from agent_eval.sandbox.engine import Engine

    try:
        engine = Engine()
        if need_default:
            with engine.api() as api:
                images.obtain(api, settings.default_image(), say)
    except TransientError as error:
        raise FatalError(error.cause, _DOCKER_REMEDY) from error
    except InputError as error:
        raise FatalError(error.cause, error.remedy) from error
    return DockerBackend(engine, owner, say)


def _local(hidden: Sequence[Path]) -> Backend:
    try:
        return LocalBackend(hidden)
    except InfrastructureError as error:
        raise FatalError(error.cause, error.remedy or _LOCAL_REMEDY) from error


@dataclass(frozen=True)
class Fact:
    subject: str
    ok: bool
    detail: str
    remedy: str = ""


def diagnose() -> list[Fact]:
    """Facts about `docker`, its `default image` and `local`. Either backend is enough. Pulls nothing."""
    facts = list(_docker_facts())
    try:
        with closing(_local([])) as backend:
            return [*facts, Fact("local", True, backend.description)]
    except AgentEvalError as error:
        return [*facts, Fact("local", False, error.cause, error.remedy)]


def _docker_facts() -> Iterator[Fact]:
    from agent_eval.sandbox import images
    from agent_eval.sandbox.engine import Engine

    name = settings.default_image()
    try:
        engine = Engine()
        with engine.api() as api:
            present = images.find(api, name) is not None
    except TransientError as error:
        yield Fact("docker", False, error.cause, _DOCKER_REMEDY)
        return
    size = f"{engine.info['NCPU']} CPUs, {engine.info['MemTotal'] >> 20:,} MB"
    yield Fact("docker", True, f"{engine.description}; {size}; builds use the {engine.build_network} network")
    if not (engine.info.get("MemoryLimit") and engine.info.get("PidsLimit")):
        yield Fact("limits", False, "the daemon cannot limit memory and processes", "Give it cgroup v2 controllers.")
    if present:
        yield Fact("default image", True, name)
    else:
        yield Fact("default image", False, f"{name} is not here yet", f"The first run pulls it: docker pull {name}")


def remove_leftovers(*, images: bool = False) -> list[str]:
    """Remove what dead harnesses left, and with `images` every cached image that no living one uses.

    Gives a line for each thing removed. Only what was made from this machine's cache folder is touched.
    """
    from agent_eval.sandbox.containers import remove_unused
    from agent_eval.sandbox.engine import Engine

    removed: list[str] = []
    with suppress(TransientError):
        removed.extend(remove_unused(Engine(), with_images=images))
    with survey() as found:
        unused = [state for state in cache_folder("states").iterdir() if images and state.name not in found.used]
        for folder in (*found.dead, *unused):
            remove_tree(folder)
            removed.append(f"folder {folder}")
    return removed
