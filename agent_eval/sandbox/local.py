"""The local backend: the host's own programs, confined by the Linux kernel."""

import os
import platform
import re
import shlex
import subprocess
import sys
import tarfile
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO

from agent_eval.core.errors import InfrastructureError, InputError
from agent_eval.core.settings import cache_folder
from agent_eval.sandbox import jail
from agent_eval.sandbox.base import BaseBackend, Ports, Steps, cache_key, run_steps
from agent_eval.sandbox.jail import Jail
from agent_eval.sandbox.lease import remove_tree
from agent_eval.sandbox.protocol import TOOLS, Base, Damaged, Image, Limits
from agent_eval.sandbox.session import Session

# Before this, the limit on processes counts all of a user's, and not only a sandbox's.
_KERNEL = (5, 14)
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}

# Unzipping the wheel that Python ships takes a twentieth of the time that ensurepip does.
_MAKE_VENV = f"""
import glob, os, sys, sysconfig, venv, zipfile
venv.create("{jail.VENV}", symlinks=True)
folders = (sysconfig.get_path("stdlib") + "/ensurepip/_bundled", sysconfig.get_config_var("WHEEL_PKG_DIR"))
for wheel in [path for folder in folders if folder for path in glob.glob(folder + "/pip-*.whl")][:1]:
    zipfile.ZipFile(wheel).extractall(glob.glob("{jail.VENV}/lib/python*/site-packages")[0])
for name in ("pip", "pip3"):
    with open(os.open("{jail.VENV}/bin/" + name, os.O_CREAT | os.O_WRONLY, 0o755), "w") as script:
        script.write('#!/bin/sh\\nexec {jail.VENV}/bin/python -P -m pip "$@"\\n')
os.mkdir("{TOOLS}")
"""


def needs_docker() -> InputError:
    return InputError(
        "a scenario that names its own image, or a layout for one, cannot run in a local sandbox",
        "Use --sandbox docker, or remove the scenario's `image`, `dockerfile`, `workdir` and `snapshot`.",
    )


class LocalBackend(BaseBackend):
    """Raises InfrastructureError where the kernel cannot confine."""

    name = "local"

    def __init__(self, hidden: Sequence[Path]) -> None:
        if sys.platform != "linux" or tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < _KERNEL:
            raise InfrastructureError("a local sandbox needs Linux {}.{} or later".format(*_KERNEL))
        super().__init__()
        self.description = f"local, on Linux {platform.release()} with Python {platform.python_version()}"
        self._view = jail.view(hidden)
        try:
            bare = self._make(cache_key([sys.version, str(jail.interpreter()), jail.owner(), _MAKE_VENV]), None, [])
            # A cached state proves nothing about what the kernel allows today.
            with self.start(bare, Limits()):
                self._bare = bare
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise InfrastructureError(f"a local sandbox could not be prepared: {error}") from error
            raise

    def prepare(self, base: Base | Image, steps: Steps) -> Image:
        if isinstance(base, Base) and base != Base():
            raise needs_docker()
        origin = base if isinstance(base, Image) else self._bare
        return self._make(cache_key(origin.id, steps), origin, steps) if steps else origin

    def has(self, image: str) -> bool:
        with self.claim(image):
            return _state(image).exists()

    def save(self, prepared: Sequence[str], target: IO[bytes]) -> None:
        with tarfile.open(fileobj=target, mode="w") as archive:
            for key in prepared:
                archive.add(_state(key), key)

    def load(self, source: IO[bytes]) -> None:
        """A state links to this machine's Python, which must therefore be where it was on the other one."""

        def owned(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo:
            uid, gid = jail.owner()
            return tarfile.tar_filter(member, folder).replace(uid=uid, gid=gid, uname="", gname="", mode=member.mode)

        arrived = self.lease.folder / "arrived"
        with tarfile.open(fileobj=source) as archive:
            archive.extractall(arrived, numeric_owner=True, filter=owned)
        for draft in arrived.iterdir():
            if not (draft / jail.VENV.lstrip("/") / "bin/python").exists():
                raise InfrastructureError("Python is elsewhere on this machine", "Use Docker, or alike machines.")
            with self.claim(draft.name):
                if not _state(draft.name).exists():
                    draft.rename(_state(draft.name))

    def capacity(self, limits: Limits) -> int:
        return max(1, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // (limits.memory_mb << 20))

    def _make(self, key: str, origin: Image | None, steps: Steps) -> Image:
        with self.claim(key):
            if not _state(key).exists():
                draft = self.lease.folder / key
                try:
                    self._fill(draft, origin, steps)
                    draft.rename(_state(key))
                finally:
                    remove_tree(draft)
        return Image(key, jail.HOME, _ARCHITECTURES.get(platform.machine(), platform.machine()))

    def _fill(self, draft: Path, origin: Image | None, steps: Steps) -> None:
        if origin:
            _copy(_state(origin.id), draft)
        else:
            for name in jail.FOLDERS:
                (draft / name).mkdir(0o755, parents=True)
                os.chown(draft / name, *jail.owner())
        launch = partial(Jail, self._view, draft, Limits(), writable=True, open_network=bool(origin), ports={})
        with self.tracked(launch) as channel:
            session = Session(channel)
            if not origin:
                _make_venv(session)
                return
            proxies = {name: value for name, value in os.environ.items() if name.lower() in _PROXY_VARIABLES}
            run_steps(session, steps, proxies, derived=origin != self._bare)

    def _launch(
        self, stack: ExitStack, image: Image, limits: Limits, open_network: bool, ports: Ports
    ) -> tuple[Session, bool]:
        launch = partial(
            Jail, self._view, _state(image.id), limits, writable=False, open_network=open_network, ports=ports
        )
        channel = stack.enter_context(self.tracked(launch))
        return Session(channel, channel.ports), channel.layered


def _state(key: str) -> Path:
    return cache_folder("states") / key


def _make_venv(session: Session) -> None:
    try:
        session.shell.check(shlex.join([str(jail.interpreter()), "-I", "-c", _MAKE_VENV]), "run Python in a sandbox")
    except Damaged as error:
        raise InfrastructureError(str(error)) from error


def _copy(source: Path, target: Path) -> None:
    copying = subprocess.run(
        ["cp", "-a", source, target], capture_output=True, text=True, errors="replace", check=False
    )
    if copying.returncode:
        raise InfrastructureError(
            f"a prepared state could not be copied: {copying.stderr.strip()[-500:]}",
            f"Check that {cache_folder()} has room, or name another folder in AGENT_EVAL_CACHE.",
        )
