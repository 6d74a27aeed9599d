"""The Docker backend. It mounts nothing from the host, so the daemon may be anywhere."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import IO, Any

import docker
from docker.errors import APIError
from docker.utils.config import load_general_config
from docker.utils.proxy import ProxyConfig

from agent_eval.core.errors import InputError, TransientError
from agent_eval.core.text import printable
from agent_eval.sandbox import images, relay, settings
from agent_eval.sandbox.base import BaseBackend, Ports, Steps, cache_key, run_steps
from agent_eval.sandbox.engine import (
    CACHE_LABEL,
    LEASE_LABEL,
    OWNER_LABEL,
    Container,
    Engine,
    Refused,
    remove_container,
    serve_ports,
)
from agent_eval.sandbox.images import REPOSITORY, Details
from agent_eval.sandbox.lease import cache_id, survey
from agent_eval.sandbox.protocol import HOSTNAME, TOOLS, Base, Damaged, Image, Layout, Limits
from agent_eval.sandbox.session import Session

_SHELL = {"Entrypoint": ["/bin/sh"], "Cmd": ["-s"]}
# Few daemons can limit a container's disk. This at least stops one runaway file from filling it.
_ULIMITS = {"core": 0, "fsize": 4 << 30}
_RELAY_LIMITS = Limits(memory_mb=256, cpus=1, processes=16)
_HOME_LABEL, _UID_LABEL, _PYTHON_LABEL = "agent-eval.home", "agent-eval.uid", "agent-eval.python"
_NEEDED = "cat chmod chown find head id mkdir readlink rm stat tar"

_IDENTIFY = f"""for _tool in {_NEEDED}; do
    command -v $_tool >/dev/null || {{ echo "it has no $_tool" >&2; exit 1; }}
done
case $HOME in /?*) ;; *) HOME=/home/agent ;; esac
id -u; id -g; echo "$HOME"
python3 -I -S -c 'import selectors, socket, sys; print(sys.version_info >= (3, 7))' 2>/dev/null || echo False"""


class DockerBackend(BaseBackend):
    name = "docker"

    def __init__(self, engine: Engine, owner: str, say: Callable[[str], None]) -> None:
        super().__init__()
        self._say = say
        self.description = engine.description
        self._engine = engine
        self._labels = {CACHE_LABEL: cache_id(), LEASE_LABEL: self.lease.name, OWNER_LABEL: owner}
        self._facts: dict[str, Mapping[str, str]] = {}
        self._default: Image | None = None

    def prepare(self, base: Base | Image, steps: Steps) -> Image:
        try:
            return self._prepare(base, steps)
        except Refused as error:
            if isinstance(base, Image):
                raise
            raise InputError(
                f"the image {base.name or base.dockerfile or settings.default_image()} cannot be used: {error.cause}",
                f"It needs /bin/sh and these tools: {_NEEDED}. AGENT_EVAL_BUILD_NETWORK, if set, must name a network.",
            ) from error

    def _prepare(self, base: Base | Image, steps: Steps) -> Image:
        with self._engine.api() as api:
            origin = self._origin(api, base)
            if isinstance(base, Image) and not steps:
                return base
            key = cache_key([origin["Id"], base.layout.workspace], steps)
            made = self._cached(api, key, lambda key: self._make(api, origin, steps, key, base))
        return Image(made["Id"], made["Config"]["Labels"][_HOME_LABEL], made["Architecture"], base.layout)

    def has(self, image: str) -> bool:
        with self._engine.api() as api:
            return images.find(api, image) is not None

    def save(self, prepared: Sequence[str], target: IO[bytes]) -> None:
        with self._engine.api() as api:
            images.save(api, prepared, target)

    def load(self, source: IO[bytes]) -> None:
        with self._engine.api() as api:
            images.load(api, source)

    def capacity(self, limits: Limits) -> int:
        return max(1, int(self._engine.info["MemTotal"]) // (limits.memory_mb << 20))

    def _cached(self, api: docker.APIClient, key: str, make: Callable[[str], Details]) -> Details:
        with self.claim(key):
            return images.find(api, f"{REPOSITORY}:{key}") or make(key)

    def _origin(self, api: docker.APIClient, base: Base | Image) -> Details:
        if isinstance(base, Image):
            return images.inspect(api, base.id)
        context, dockerfile = base.context, base.dockerfile
        if not (context and dockerfile):
            return images.obtain(api, base.name or settings.default_image(), self._say)
        return self._cached(
            api,
            cache_key([context.name, dockerfile]),
            lambda key: images.build(api, context, dockerfile, key, self._engine.build_network),
        )

    def _make(self, api: docker.APIClient, origin: Details, steps: Steps, key: str, base: Base | Image) -> Details:
        derived, layout = isinstance(base, Image), base.layout
        declared = origin.get("Config") or {}
        if declared.get("Volumes"):
            source = origin["Id"]
            origin = self._cached(
                api, cache_key([source, "flat"]), lambda key: images.flatten(api, source, key, self._labels)
            )
        config = {"Image": origin["Id"], "User": declared.get("User"), "Env": declared.get("Env"), **_SHELL}
        # Set-up commands are the user's own and may install packages, so they keep Docker's usual capabilities.
        with self._container(config, {"NetworkMode": self._engine.build_network}) as container:
            session = Session(container, layout=layout)
            uid, gid, home, _ = _identify(session)
            _hand_over(api, container, uid, gid, home, layout)
            # Debian guards its Python from pip, but this one is ours to change.
            run_steps(session, steps, {**_proxies(), "HOME": home, "PIP_BREAK_SYSTEM_PACKAGES": "1"}, derived=derived)
            if steps:
                _hand_over(api, container, uid, gid, home, layout)
            facts = {_HOME_LABEL: home, _UID_LABEL: uid, _PYTHON_LABEL: _identify(session)[3]}
            env = [entry for entry in declared.get("Env") or () if not entry.startswith("HOME=")]
            labels = {**facts, LEASE_LABEL: "", OWNER_LABEL: ""}
            api.commit(container.id, REPOSITORY, key, conf={"Env": [*env, f"HOME={home}"], "Labels": labels})
        return images.inspect(api, f"{REPOSITORY}:{key}")

    def _launch(
        self, stack: ExitStack, image: Image, limits: Limits, open_network: bool, ports: Ports
    ) -> tuple[Session, bool]:
        facts = self._facts_of(image)
        network: dict[str, Any] = {"NetworkMode": self._engine.network if open_network else "none"}
        # Disabling the network saves a third of a start, but leaves /etc/hosts empty, and only root can fill it.
        naming = {"Hostname": HOSTNAME, "NetworkDisabled": not open_network and facts[_UID_LABEL] == "0"}
        network["ExtraHosts"] = [f"{HOSTNAME}:127.0.0.1"]
        sidecar = None
        if ports:
            command = ["-I", "-S", "-c", Path(relay.__file__).read_text(encoding="utf-8"), *map(str, ports)]
            python = image if facts[_PYTHON_LABEL] == "True" else self._default_image()
            config = {"Image": python.id, "Entrypoint": ["python3"], "Cmd": command, **naming}
            sidecar = stack.enter_context(self._container(config, self._confined(_RELAY_LIMITS) | network))
            naming, network = {}, {"NetworkMode": f"container:{sidecar.id}"}
        config = {"Image": image.id, **_SHELL, **naming}
        container = stack.enter_context(self._container(config, self._confined(limits) | network))
        session = Session(container, serve_ports(sidecar, ports) if sidecar else {}, image.layout)
        return session, self._engine.info["Driver"] in ("overlay2", "overlayfs")

    def _container(self, config: Mapping[str, Any], host: Mapping[str, Any]) -> AbstractContextManager[Container]:
        return self.tracked(lambda: Container(self._engine, {**config, "Labels": self._labels}, host))

    def _confined(self, limits: Limits) -> dict[str, Any]:
        info = self._engine.info
        return {
            "CapDrop": ["ALL"],
            "SecurityOpt": ["no-new-privileges"],
            "Memory": limits.memory_mb << 20,
            "MemorySwap": limits.memory_mb << 20,
            # The daemon refuses more CPUs than it has, and any such limit if its cgroups cannot keep one.
            "NanoCpus": int(min(limits.cpus, info["NCPU"]) * 1e9) if info.get("CpuCfsQuota") else 0,
            "PidsLimit": limits.processes,
            "Ulimits": [{"Name": name, "Soft": limit, "Hard": limit} for name, limit in _ULIMITS.items()],
        }

    def _facts_of(self, image: Image) -> Mapping[str, str]:
        if image.id not in self._facts:
            with self._engine.api() as api:
                self._facts[image.id] = images.inspect(api, image.id)["Config"]["Labels"]
        return self._facts[image.id]

    def _default_image(self) -> Image:
        self._default = self._default or self.prepare(Base(), [])
        if self._facts_of(self._default)[_PYTHON_LABEL] != "True":
            raise InputError(
                "reaching the harness from a sandbox takes Python 3.7 or later, in its image or in the default one",
                "Set AGENT_EVAL_IMAGE to an image that has python3.",
            )
        return self._default


def remove_unused(engine: Engine, *, with_images: bool) -> Iterator[str]:
    """Remove the containers of dead leases, and if asked the cached images that no living lease uses."""
    ours = {"label": f"{CACHE_LABEL}={cache_id()}"}
    with engine.api() as api:
        # Listed first, so that the lease of each is older than the survey.
        containers = api.containers(all=True, filters=ours)
        with survey() as found:
            # Someone else's container on one of our images has an empty lease, or none.
            alive = {*found.living, "", None}
        for container in containers:
            if container["Labels"].get(LEASE_LABEL) not in alive:
                remove_container(api, container["Id"])
                yield f"container {container['Id'][:12]}"
        if not with_images:
            return
        with survey() as found:
            for tag in [tag for image in api.images(filters=ours) for tag in image["RepoTags"] or ()]:
                repository, _, key = tag.rpartition(":")
                if repository.rpartition("/")[2] == REPOSITORY and key not in found.used:
                    with suppress(APIError):  # A container still uses it.
                        api.remove_image(tag)
                        yield f"image {tag}"


def _proxies() -> dict[str, str]:
    """The web proxies that Docker's own configuration gives to builds."""
    config = ProxyConfig.from_dict(load_general_config().get("proxies", {}).get("default", {}))
    return {name: str(value) for name, value in config.get_environment().items()}


def _identify(session: Session) -> list[str]:
    """The user's id, group and home, and whether the image can run the relay."""
    output = bytearray()
    try:
        session.shell.check(_IDENTIFY, "use the image", stdout=output.extend)
    except Damaged as error:
        raise InputError(str(error), f"Use an image with sh and these tools: {_NEEDED}.") from error
    return output.decode().splitlines()


def _hand_over(api: docker.APIClient, container: Container, uid: str, gid: str, home: str, layout: Layout) -> None:
    """Give the user its folders. Root needs this too, since in a trial it cannot override permissions."""
    folders = shlex.join([layout.workspace, TOOLS, home])
    script = (
        f"umask 022 && mkdir -p /tmp {folders} && chmod 1777 /tmp && rm -f {settings.CA_PATH} && "
        f"find {folders} ! -user {uid} -exec chown -h {uid}:{gid} {{}} + && chmod u+rwx {folders}"
    )
    job = api.exec_create(container.id, ["/bin/sh", "-c", script], user="0")["Id"]
    output = api.exec_start(job)
    if api.exec_inspect(job)["ExitCode"]:
        raise TransientError(printable(f"the image's folders could not be made: {output.decode(errors='replace')}"))
