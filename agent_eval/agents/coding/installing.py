"""Laying an agent over any image, with the Node or ripgrep that it needs."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from agent_eval.agents.coding import npm
from agent_eval.agents.coding.driver import Setting
from agent_eval.agents.coding.program import BIN, Platform, Program
from agent_eval.core.errors import InputError
from agent_eval.core.model import digest
from agent_eval.core.settings import cache_folder, remembered
from agent_eval.core.text import Capture
from agent_eval.sandbox.protocol import TOOLS, Backend, Base, Image, Limits, Setup, Unpack

NODE_IMAGE = "AGENT_EVAL_NODE_IMAGE"

_FOLDER = f"{TOOLS}/agent"
# Not on PATH: the scenario's own commands must find the Node that its image has, or none.
_NODE = f"{_FOLDER}/node"
_CPUS = {"amd64": "x64", "arm64": "arm64"}
_SURVEY = """set -- /lib/ld-musl-*; [ -e "$1" ] && [ ! -e /etc/debian_version ] && echo musl || echo glibc
node -p 'parseInt(process.versions.node)' 2>/dev/null || echo 0"""
# In folders of its own, apt needs no root and leaves the image's packages as they are.
_RIPGREP = f"""command -v rg && exit
mkdir -p /tmp/ripgrep/lists/partial && cd /tmp/ripgrep || exit
apt="apt-get -qq -o Dir::State::Lists=$PWD/lists -o Dir::Cache=$PWD -o Acquire::Languages=none"
$apt update; $apt download ripgrep && dpkg-deb -x ripgrep_*.deb . && mkdir -p {BIN} && mv usr/bin/rg {BIN} &&
cd / && rm -rf /tmp/ripgrep && {BIN}/rg --version"""


class Installer:
    def __init__(self, setting: Setting, program: Program) -> None:
        self._agent = setting.agent
        self._say = setting.say
        self._program = program

    @cached_property
    def version(self) -> str:
        package, wanted = self._program.package, self._agent.version
        if not package:
            return wanted or "unknown"
        with self._blaming_version():
            return npm.exact_version(package, wanted or self._program.version, self._say)

    def install(self, backend: Backend, image: Image) -> Image:
        program, name = self._program, self._agent.name
        if not program.package:
            return image
        if not (cpu := _CPUS.get(image.architecture)):
            raise self._agent.error(f"{name} is not built for {image.architecture}", "Use an amd64 or arm64 image.")
        libc, node = remembered("agents", digest(_SURVEY, image.id), lambda: _survey(backend, image)).decode().split()
        platform, spec = Platform(cpu, libc), f"{program.package}@{self.version}"
        executable = program.executable(platform)
        with self._blaming_version():
            files = npm.archive(spec, platform, executable, native=not program.needs_node, say=self._say)
        runner = "node" if program.needs_node else ""
        if program.needs_node and int(node) < program.needs_node:
            image, runner = self._with_node(backend, image, libc, program.needs_node), _NODE
        if program.needs_ripgrep:
            remedy = "Add the package ripgrep to the image, or for a local sandbox to this machine."
            image = self._prepared(backend, image, [Setup(_RIPGREP)], "has no ripgrep, and apt gave none", remedy)
        path = f"PATH=$PATH:{BIN} " * program.needs_ripgrep
        script = f'#!/bin/sh\n{path}exec {runner} {_FOLDER}/node_modules/{executable} "$@"'
        first_run = f"mkdir -p {BIN} && cat >{BIN}/{name} <<'END'\n{script}\nEND\nchmod +x {BIN}/{name}\n"
        steps: list[Unpack | Setup] = [
            Unpack(files, _FOLDER),
            Setup(f"{first_run}{BIN}/{name} --version", program.environment),
        ]
        return self._prepared(backend, image, steps, f"cannot run {spec}", "Add what it lacks, or use another image.")

    def _with_node(self, backend: Backend, image: Image, libc: str, oldest: int) -> Image:
        source = os.environ.get(NODE_IMAGE, "node:22-alpine" if libc == "musl" else "node:22-slim")
        check = Setup(f"{_NODE} -e 'process.exitCode = +(parseInt(process.versions.node) < {oldest})'")

        def laid(files: Path) -> Image:
            return backend.prepare(image, [Unpack(files, _FOLDER), check])

        def choose() -> bytes:
            for files in _nodes(backend, source):
                with suppress(InputError):
                    laid(files)
                    return files.name.encode()
            raise self._agent.error(
                f"{self._agent.name} needs Node {oldest} or later. The image has none, and none that runs in it "
                f"could be taken from {source or 'another image'} or from this machine",
                f"Add Node to the image, or name an image to copy it from in {NODE_IMAGE}.",
            )

        return laid(cache_folder("agents") / remembered("agents", digest(image.id, source, oldest), choose).decode())

    def _prepared(self, backend: Backend, image: Image, steps: list[Unpack | Setup], lack: str, remedy: str) -> Image:
        try:
            return backend.prepare(image, steps)
        except InputError as error:
            output = error.cause.partition(" exited with code ")[2].partition("\n")[2] or error.cause
            raise self._agent.error(f"for {self._agent.name}, the sandbox {lack}:\n{output}", remedy) from None

    @contextmanager
    def _blaming_version(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise self._agent.error(error.cause, error.remedy, "version") from None


def _survey(backend: Backend, image: Image) -> bytes:
    output = Capture(1000)
    with backend.start(image, Limits()) as sandbox:
        sandbox.run(_SURVEY, timeout=60, stdout=output.write)
    return output.text().encode()


def _nodes(backend: Backend, source: str) -> Iterator[Path]:
    """Archives of one file, `node`: from the official image if that can be had, then from this machine."""
    if source:
        with suppress(InputError):
            official = backend.prepare(Base(source), [])
            yield npm.packed(digest("node", official.id), lambda scratch: _copied(backend, official, scratch / "node"))
    if sys.platform == "linux" and (node := shutil.which("node")):
        # What is on PATH may be a version manager's shim.
        asked = subprocess.run([node, "-p", "process.execPath"], capture_output=True, text=True, check=False)
        if (own := Path(asked.stdout.strip()).resolve()).is_file():
            yield npm.packed(digest(str(own), own.stat().st_mtime), lambda _: {"node": own})


def _copied(backend: Backend, image: Image, target: Path) -> Mapping[str, Path]:
    with target.open("wb") as file, backend.start(image, Limits()) as sandbox:
        sandbox.run('cat "$(command -v node)"', timeout=600, stdout=lambda data: file.writelines([data]))
    target.chmod(0o755)
    return {target.name: target}
