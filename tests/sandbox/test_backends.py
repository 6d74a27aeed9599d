"""Choosing a backend, and what becomes of sandboxes when the harness dies."""

import subprocess
import sys
import uuid
from contextlib import closing, suppress
from pathlib import Path

import pytest

from agent_eval.core.errors import FatalError, InputError
from agent_eval.sandbox.backends import choose_backend, diagnose
from agent_eval.sandbox.protocol import Base
from tests.support import engine
from tests.support.sandboxes import eventually, open_backend

HARNESS = """
import os, sys
from agent_eval.sandbox.protocol import Base, Limits
from tests.support.sandboxes import open_backend
with open_backend(sys.argv[1], owner=sys.argv[2]) as backend:
    with backend.start(backend.prepare(Base(), []), Limits(), ports={8001: print}) as sandbox:
        sandbox.run(f"echo go; sleep 100; : {sys.argv[2]}", timeout=100, stdout=lambda data: os.write(1, data))
"""


@pytest.fixture
def no_daemon(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")


def choose(choice, *, own_image=False):
    said = []
    with closing(choose_backend(choice, own_image=own_image, owner="tests", hidden=[], say=said.append)) as backend:
        return backend.name, "\n".join(said)


def is_running(word):
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if word.encode() in path.read_bytes():
                return True
    return False


@pytest.mark.docker
def test_auto_prefers_docker():
    assert choose("auto") == ("docker", "")
    assert {fact.subject: fact.ok for fact in diagnose()}.items() >= {("docker", True), ("default image", True)}


def test_auto_falls_back_and_says_why(no_daemon, local_sandbox):
    name, said = choose("auto")
    assert name == "local"
    assert "Docker does not answer" in said
    assert [(fact.subject, fact.ok) for fact in diagnose()] == [("docker", False), ("local", True)]


@pytest.mark.docker
def test_the_default_image_matters_only_where_it_is_used(local_sandbox, monkeypatch):
    monkeypatch.setenv("AGENT_EVAL_IMAGE", "Not/A/Name")
    name, said = choose("auto")
    assert name == "local"
    assert "Not/A/Name" in said
    assert choose("auto", own_image=True) == ("docker", "")
    with pytest.raises(FatalError, match="AGENT_EVAL_IMAGE"):
        choose("docker")


def test_nothing_runs_without_the_sandbox_that_it_needs(no_daemon, monkeypatch):
    with pytest.raises(FatalError, match="Start Docker"):
        choose("docker")
    with pytest.raises(FatalError, match="its own image"):
        choose("auto", own_image=True)
    with pytest.raises(InputError, match="its own image"):
        choose("local", own_image=True)
    monkeypatch.setattr("platform.release", lambda: "4.19.0")
    with pytest.raises(FatalError, match=r"(?s)no sandbox.*Start Docker.*user namespaces"):
        choose("auto")


def test_a_local_sandbox_refuses_an_image(local_sandbox):
    with open_backend("local") as backend, pytest.raises(InputError, match="its own image"):
        backend.prepare(Base("python:3.12-slim"), [])


def test_sandboxes_end_with_a_killed_harness(sandbox_name, request):
    word = str(uuid.uuid4())
    command = [sys.executable, "-c", HARNESS, sandbox_name, word]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=request.config.rootpath) as harness:
        started = harness.stdout.readline()
        harness.kill()
    assert started == b"go\n"
    eventually(lambda: not is_running(word))
    if sandbox_name == "docker":
        with engine.client() as docker:
            eventually(lambda: not docker.api.containers(all=True, filters={"label": f"agent-eval.owner={word}"}))
