"""A pytest plugin for tests that need a sandbox.

Tests marked `docker` are skipped where no engine has the default image, unless AGENT_EVAL_REQUIRE_DOCKER=1. Those that
ask for `local_sandbox` are skipped where the kernel cannot confine. `sandbox_name` runs a test once with each.
"""

import hashlib
import io
import os
import shlex
import shutil
import socket
import subprocess
import tarfile
import tempfile
import time
from contextlib import closing
from functools import cache
from pathlib import Path

import pytest

from agent_eval.core.errors import AgentEvalError
from agent_eval.sandbox.settings import default_image

ODD_HOME = "/srv/odd home"
NETWORK_NEUTRAL = ["--bridge=none", "--iptables=false", "--ip6tables=false", "--ip-forward=false", "--ip-masq=false"]


def client(address=None):
    import docker

    return closing(docker.DockerClient(base_url=address) if address else docker.from_env())


@cache
def why_no_docker():
    from docker.errors import DockerException

    try:
        with client() as docker:
            docker.images.get(default_image())
    except (DockerException, OSError) as error:
        return f"no Docker engine with the image {default_image()} ({type(error).__name__}); see .ci/engine"
    return None


@cache
def why_no_local():
    from agent_eval.sandbox.local import LocalBackend

    try:
        LocalBackend([]).close()
    except AgentEvalError as error:
        return error.cause
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("docker") and (reason := why_no_docker()):
        pytest.skip(reason)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.get_closest_marker("docker") and os.environ.get("AGENT_EVAL_REQUIRE_DOCKER") == "1":
        report.outcome, report.longrepr = "failed", f"a Docker test may not be skipped here. {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def local_sandbox():
    if reason := why_no_local():
        pytest.skip(reason)


@pytest.fixture(scope="session", params=[pytest.param("docker", marks=pytest.mark.docker), "local"])
def sandbox_name(request):
    if request.param == "local":
        request.getfixturevalue("local_sandbox")
    return request.param


def derive_image(instructions):
    """The name of an image made of the default one and some Dockerfile lines. It is built once per engine."""
    with client() as docker:
        dockerfile = f"FROM {docker.images.get(default_image()).id}\n{instructions}\n".encode()
        name = f"agent-eval-test:{hashlib.sha256(dockerfile).hexdigest()[:12]}"
        if not docker.images.list(name):
            docker.images.build(fileobj=io.BytesIO(dockerfile), tag=name, network_mode="none", forcerm=True)
    return name


def image_without_pytest():
    return derive_image(
        "RUN rm -rf /usr/bin/pytest* /usr/bin/py.test* && for name in pytest _pytest pluggy iniconfig; do "
        "rm -rf /usr/lib/python3/dist-packages/$name* /usr/local/lib/python3*/site-packages/$name*; done"
    )


def image_with_odd_user():
    """Its user is not root, and their home, ODD_HOME, does not exist yet."""
    return derive_image(f"RUN echo 'odd:x:4321:4321::{ODD_HOME}:/bin/sh' >>/etc/passwd\nUSER odd")


def image_with_volumes():
    return derive_image("RUN mkdir /data && echo kept >/data/seed\nENV FLAVOUR=plain\nVOLUME /data /workspace")


def image_with_bash():
    return derive_image("RUN ln -sf bash /bin/sh")


def image_of_busybox():
    """Nothing but BusyBox, as in Alpine: no Python and no GNU tools."""
    program = shutil.which("busybox")
    if not program or subprocess.run(["ldd", program], capture_output=True, check=False).returncode == 0:
        pytest.skip("needs a statically linked busybox")
    name = "agent-eval-test:busybox"
    with client() as docker:
        if not docker.images.list(name):
            data = io.BytesIO()
            with tarfile.open(fileobj=data, mode="w") as archive:
                archive.add(os.path.realpath(program), "bin/busybox")
                for tool in set(subprocess.check_output([program, "--list"], text=True).split()) - {"busybox"}:
                    link = tarfile.TarInfo(f"bin/{tool}")
                    link.type, link.linkname = tarfile.SYMTYPE, "busybox"
                    archive.addfile(link)
            docker.api.import_image_from_data(data.getvalue(), *name.split(":"), changes=["ENV PATH=/bin"])
    return name


class PrivateDaemon:
    """A dockerd that tests may stop. It is reached over TCP and cannot see the `hidden` folders."""

    def __init__(self, hidden):
        # Under /var/tmp, since the sockets below it need a short path and the daemon must see it.
        self._folder = Path(tempfile.mkdtemp(prefix="dockerd-", dir="/var/tmp"))
        (self._folder / "daemon.json").write_text("{}")
        self._hidden = hidden
        self._process = None
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
        """For DOCKER_HOST."""

    def start(self):
        from docker.errors import DockerException

        folder = self._folder
        daemon = [
            *("dockerd", f"--host={self.address}", "--tls=false", f"--config-file={folder}/daemon.json"),
            *(f"--data-root={folder}/data", f"--exec-root={folder}/run", f"--pidfile={folder}/pid"),
            *(f"--containerd-namespace={folder.name.replace('_', '0')}", *NETWORK_NEUTRAL),
        ]
        masks = "".join(f"mount -t tmpfs tmpfs {shlex.quote(str(path))} && " for path in self._hidden)
        with (folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                ["unshare", "--mount", "sh", "-c", f"{masks}exec {shlex.join(daemon)}"], stdout=log, stderr=log, cwd="/"
            )
        deadline = time.monotonic() + 60
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                with client(self.address):
                    return
            except DockerException:
                time.sleep(0.05)
        raise RuntimeError(f"dockerd did not start:\n{(folder / 'log').read_text()[-2000:]}")

    def stop(self):
        if self._process:
            self._process.terminate()
            self._process.wait()

    def restart(self):
        self.stop()
        self.start()

    def load(self, name):
        """Copy an image from the usual engine."""
        with client() as source, client(self.address) as target:
            target.images.load(source.api.get_image(name))

    def remove(self):
        self.stop()
        shutil.rmtree(self._folder, ignore_errors=True)


@pytest.fixture(scope="session")
def private_daemon(tmp_path_factory):
    """Has the default image. Set DOCKER_HOST to its `address`, mark the test `docker`, and leave it running."""
    if os.geteuid() or not shutil.which("dockerd"):
        pytest.skip("a daemon of the tests' own needs root and dockerd")
    if Path("/sys/class/net/docker0").exists():
        pytest.skip("a daemon without a bridge would delete this machine's docker0")
    daemon = PrivateDaemon([tmp_path_factory.getbasetemp()])
    try:
        daemon.start()
        daemon.load(default_image())
        yield daemon
    finally:
        daemon.remove()
