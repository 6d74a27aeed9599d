"""Installing, with a small agent that an entry point adds and a registry on loopback serves."""

import io
import json
import os
import shutil
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.engine import derive_image

PLUGIN = """
from agent_eval.agents.coding.program import BIN, Program, Told

class Tiny(Program):
    package, version, model, needs_node = "tiny", "1.0.0", "gpt-5.4", 20

    def executable(self, platform):
        return "tiny/main.js"

    def command(self, launch):
        return f"{BIN}/tiny {launch.gateway}"

    def read(self, event, so_far):
        return Told(event["message"], event["error"])
"""
PROGRAM = """
const gateway = process.argv[2], body = '{"model": "gpt-5.4", "messages": []}';
if (gateway != "--version") fetch(`${gateway}/v1/chat/completions`, {method: "POST", body}).then(() =>
    console.log(JSON.stringify({message: `VERSION on ${process.execPath}`, error: process.env.ERROR || ""})));
"""


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


def publish(folder, address, version):
    about = {"name": "tiny", "version": version, "scripts": {"postinstall": "exit 1"}}
    with tarfile.open(folder / f"{version}.tgz", "w:gz") as archive:
        for name, text in (("package.json", json.dumps(about)), ("main.js", PROGRAM.replace("VERSION", version))):
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return about | {"dist": {"tarball": f"{address}/{version}.tgz"}}


@pytest.fixture
def tiny(lab, tmp_path, monkeypatch):
    if not shutil.which("npm"):
        pytest.skip("needs npm")
    lab.project.write(
        {
            "plugin/tiny_agent.py": PLUGIN,
            "plugin/tiny-1.dist-info/METADATA": "Name: tiny\nVersion: 1\n",
            "plugin/tiny-1.dist-info/entry_points.txt": "[agent_eval.agents]\ntiny = tiny_agent:Tiny\n",
        }
    )
    monkeypatch.setenv("PYTHONPATH", str(lab.project.root / "plugin"))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=tmp_path)) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        versions = {version: publish(tmp_path, address, version) for version in ("1.0.0", "1.9.0", "1.10.0", "2.0.0")}
        index = {"name": "tiny", "versions": versions, "dist-tags": {"latest": "2.0.0"}}
        (tmp_path / "tiny").write_text(json.dumps(index))
        monkeypatch.setenv("npm_config_registry", address)
        monkeypatch.setenv("npm_config_cache", str(tmp_path / "npm"))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield
        server.shutdown()


def hide(monkeypatch, *programs):
    folders = [f for f in os.get_exec_path() if not any(shutil.which(program, path=f) for program in programs)]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))


def said(lab):
    return json.loads(lab.evidence("control", "transcript.json")[0])["steps"][-1]["message"]


def test_a_range_is_resolved_and_recorded_and_then_needs_no_npm(lab, tiny, monkeypatch, tmp_path, sandbox_name):
    lab.write({"name": "tiny", "version": "^1"}).run(out="first", sandbox=sandbox_name)
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/npm").symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", f"{tmp_path / 'broken'}{os.pathsep}{os.environ['PATH']}")
    lab.run(sandbox=sandbox_name)

    assert said(lab).startswith("1.10.0 on ")
    assert json.loads((lab.project.root / "out/run.json").read_text())["environment"]["version of tiny"] == "1.10.0"


@pytest.mark.docker
def test_an_error_that_only_the_events_tell_fails_the_trial(lab, tiny):
    lab.write({"name": "tiny", "env": {"ERROR": "it went wrong"}}).run()
    assert lab.trials("status", "reason") == {"control": ("failed", "the agent reported an error: it went wrong")}


@pytest.mark.docker
@pytest.mark.parametrize("version", ["3.0.0", "^3"])
def test_a_version_that_does_not_exist_is_bad_input(lab, tiny, version):
    errors = lab.write({"name": "tiny", "version": version}).run(code=2).stderr
    assert f"version: npm knows no tiny@{version}" in errors


@pytest.mark.docker
def test_without_npm_the_message_says_so(lab, tiny, monkeypatch):
    hide(monkeypatch, "npm")
    assert "npm, which is not on PATH" in lab.write({"name": "tiny", "version": "2.0.0"}).run(code=3).stderr


@pytest.mark.docker
def test_node_is_the_images_own_or_else_copied_from_another_or_else_missed(lab, tiny, monkeypatch):
    script = r"#!/bin/sh\ncase $1 in -p) echo 22 ;; -e) ;; *) echo Node at $0; exit 1 ;; esac\n"
    marked = derive_image(f"RUN printf '{script}' >/usr/bin/node && chmod +x /usr/bin/node")
    assert "Node at /usr/bin/node" in lab.write({"name": "tiny"}, scenario={"image": marked}).run(code=2).stderr

    monkeypatch.setenv("AGENT_EVAL_NODE_IMAGE", marked)
    assert "Node at /opt/agent-eval/agent/node" in lab.write({"name": "tiny"}).run(code=2).stderr

    monkeypatch.setenv("AGENT_EVAL_NODE_IMAGE", "")
    hide(monkeypatch, "node")
    assert (
        "needs Node 20 or later"
        in lab.write({"name": "tiny"}, scenario={"image": derive_image("ENV NO=node")}).run(code=2).stderr
    )
