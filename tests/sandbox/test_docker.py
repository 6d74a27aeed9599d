"""What only Docker has: images of the user's own, a daemon that may be elsewhere or go away, and leftovers."""

import json
import subprocess
import sys
import threading
import uuid

import pytest

from agent_eval.core.errors import InputError, TransientError
from agent_eval.sandbox.backends import remove_leftovers
from agent_eval.sandbox.lease import cache_id
from agent_eval.sandbox.protocol import Base, Limits, Setup
from agent_eval.sandbox.settings import default_image
from tests.support import engine
from tests.support.sandboxes import archive_in, eventually, open_backend, output, saved

pytestmark = pytest.mark.docker

# Dies between creating a container and starting it, where the daemon does not clear up by itself.
DIES_EARLY = """
import os, docker
from tests.support.sandboxes import open_backend
from agent_eval.sandbox.protocol import Base, Limits
with open_backend("docker") as backend:
    image = backend.prepare(Base(), [])
with open_backend("docker", owner="dead") as backend:
    docker.APIClient.start = lambda *_: os._exit(0)
    backend.start(image, Limits()).__enter__()
"""


@pytest.fixture
def backend():
    with open_backend("docker", owner=str(uuid.uuid4())) as backend:
        yield backend


@pytest.fixture
def api():
    with engine.client() as docker:
        yield docker.api


def containers_of(backend, api):
    return api.containers(all=True, filters={"label": f"agent-eval.lease={backend.lease.name}"})


def test_a_declared_volume_keeps_its_files_and_makes_no_volume(backend, api):
    image = backend.prepare(Base(engine.image_with_volumes()), [])
    with backend.start(image, Limits()) as sandbox:
        assert output(sandbox, "cat /data/seed; echo $FLAVOUR") == "kept\nplain\n"
        assert not any(container["Mounts"] for container in containers_of(backend, api))
    backend.close()
    assert containers_of(backend, api) == []


def test_the_images_user_and_home_are_kept(backend):
    image = backend.prepare(Base(engine.image_with_odd_user()), [])
    assert image.home == engine.ODD_HOME
    with backend.start(image, Limits()) as sandbox:
        assert output(sandbox, "id -u") == "4321\n"


def test_a_dockerfile_is_built_with_our_certificates_and_without_its_entry_point(backend, api, tmp_path, monkeypatch):
    (tmp_path / "ca.pem").write_text("certificate\n")
    monkeypatch.setenv("AGENT_EVAL_CA_BUNDLE", str(tmp_path / "ca.pem"))
    lines = [
        f"\ufeffFROM {default_image()}",
        "COPY . /src",
        'RUN cp "$PIP_CERT" /seen',
        'ENTRYPOINT ["false"]',
        "USER 77",
    ]
    files = {"Dockerfile.x": "\r\n".join(lines).encode(), ".dockerignore": b"*.key\n", "a.key": b"", "b": b""}
    base = Base(dockerfile="Dockerfile.x", context=archive_in(tmp_path, files))
    image = backend.prepare(base, [Setup("true", {"TOKEN": "tok-123456"})])
    with backend.start(image, Limits()) as sandbox:
        assert output(sandbox, 'cat /seen; echo "$HOME$PIP_CERT"; ls -A /tmp; ls /src').split() == [
            *("certificate", "/home/agent", "Dockerfile.x", "b")
        ]
    record = json.dumps([api.inspect_image(image.id), api.history(image.id)])
    assert "tok-123456" not in record
    assert str(tmp_path) not in record


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("RUN echo broken here; false", "broken here"),
        ("NONSENSE", "NONSENSE"),
        ("RUN rm /bin/tar", "it has no tar"),
        ("RUN rm /bin/sh", "/bin/sh"),
    ],
)
def test_an_unusable_dockerfile_is_bad_input(backend, tmp_path, lines, message):
    context = archive_in(tmp_path, {"Dockerfile": f"FROM {default_image()}\n{lines}\n".encode()})
    with pytest.raises(InputError, match=message):
        backend.prepare(Base(dockerfile="Dockerfile", context=context), [])


def test_a_container_killed_from_outside_is_lost(backend, api):
    image = backend.prepare(Base(), [])

    def kill(_):
        [running] = [found for found in containers_of(backend, api) if found["ImageID"] == image.id]
        api.kill(running["Id"])

    with backend.start(image, Limits()) as sandbox, pytest.raises(TransientError):
        sandbox.run("printf go; sleep 100", timeout=100, stdout=kill)


def test_only_what_the_dead_left_is_removed(api, tmp_path, monkeypatch, request):
    monkeypatch.setenv("AGENT_EVAL_CACHE", str(tmp_path))
    origin = Base(engine.derive_image("LABEL purpose=leftovers"))
    monkeypatch.setenv("AGENT_EVAL_IMAGE", origin.name)
    subprocess.run([sys.executable, "-c", DIES_EARLY], check=True, cwd=request.config.rootpath)
    [left] = api.containers(all=True, filters={"label": [f"agent-eval.cache={cache_id()}", "agent-eval.owner=dead"]})
    with open_backend("docker") as backend:
        image = backend.prepare(origin, [Setup(f": {uuid.uuid4()}")])
        theirs = api.create_container(image.id)["Id"]
        try:
            with backend.start(image, Limits()) as sandbox:
                removed = remove_leftovers()
                assert [line.split()[0] for line in removed] == ["container", "folder"]
                assert left["Id"][:12] in removed[0]
                assert output(sandbox, "echo alive") == "alive\n"
        finally:
            api.remove_container(theirs)
        remove_leftovers(images=True)
        assert api.inspect_image(image.id)
    remove_leftovers(images=True)
    assert api.images(filters={"label": f"agent-eval.cache={cache_id()}"}) == []
    assert api.inspect_image(origin.name)


def test_a_daemon_that_cannot_see_our_files_serves_and_may_restart(private_daemon, fixture_step, monkeypatch):
    def greet(connection):
        with connection:
            connection.sendall(b"hello")

    monkeypatch.setenv("DOCKER_HOST", private_daemon.address)
    with open_backend("docker") as backend:
        image = backend.prepare(Base(), [fixture_step])
        with backend.start(image, Limits(), ports={8001: greet}) as sandbox:
            output(sandbox, "bash -c 'cat </dev/tcp/localhost/8001' >heard")
            changes = saved(sandbox)
            stopper = threading.Thread(target=private_daemon.stop)
            try:
                with pytest.raises(TransientError):
                    sandbox.run("printf go; sleep 100", timeout=100, stdout=lambda _: stopper.start())
                stopper.join()
                with pytest.raises(TransientError), backend.start(image, Limits()):
                    pass
            finally:
                private_daemon.restart()
        with backend.start(image, Limits()) as sandbox:
            sandbox.apply_changes(changes)
            assert output(sandbox, "cat README heard") == "hello\nhello"
    with engine.client() as docker:
        eventually(lambda: not docker.api.containers(all=True))
