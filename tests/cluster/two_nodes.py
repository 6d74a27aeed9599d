"""Makes runs on two Ray nodes: of the user's own code, one that its budget stops, and one in which a node is killed.

It is started in a network namespace of its own, so the cluster has a loopback and nothing else. Each node has its own
cache, and the second its own Docker daemon.
"""

import fcntl
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from docker.errors import APIError

from agent_eval.sandbox.settings import default_image
from tests.support.engine import PrivateDaemon, client
from tests.support.project import COMMAND
from tests.support.scripted_model import Say, ScriptedModel
from tests.support.workspace import EXPERIMENT, FIXTURE

ADDRESS = "127.0.0.1:6379"
RAY = str(Path(sys.executable).with_name("ray"))
OWN_CODE = ("talks", "chained")
SETTINGS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_MODE": "token"}


def end(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def start_node(stack, name, options, **env):
    """A node has none of the driver's secrets, and works in a folder that is not the project."""
    home = Path.cwd().parent / name
    home.mkdir()
    env = {name: value for name, value in os.environ.items() if name != "MY_TOKEN"} | env
    command = [RAY, "start", "--block", "--disable-usage-stats", "--node-ip-address=127.0.0.1", "--num-cpus=1"]
    with (home / "log").open("w") as log:
        process = subprocess.Popen(
            [*command, "--object-store-memory=200000000", *options],
            env=env | {"AGENT_EVAL_CACHE": str(home / "cache"), "PYTHONUNBUFFERED": "1"},
            cwd=home,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    stack.callback(end, process)
    while "Ray runtime started" not in (home / "log").read_text():
        assert process.poll() is None, (home / "log").read_text()
        time.sleep(0.1)
    return process


def nodes_heard_from():
    path = Path("cluster/trials.jsonl")
    return {json.loads(line)["node"] for line in path.read_text().split("\n")[:-1]} if path.exists() else set()


def agents_in(docker):
    """The containers in which an agent is at work."""
    found = set()
    for container in docker.api.containers():
        with suppress(APIError):
            if "sleep" in str(docker.api.top(container["Id"])):
                found.add(container["Id"])
    return found


def run_out_of_money():
    """In local sandboxes, with `trials: auto`. Each trial costs $0.00225."""

    def script(request):
        return Say(f"calc.py\n```\n{FIXTURE}{'def add(a, b): return a + b' * ('tangerine' in request.text)}\n```")

    with ScriptedModel(script) as model:
        experiment = json.loads(Path(EXPERIMENT).read_text()) | {"trials": "auto"}
        experiment["agents"] = [{"name": "basic", "model": "gpt-4o", "base_url": model.url}]
        Path("experiments/paid.yaml").write_text(json.dumps(experiment))
        options = ["--ray", ADDRESS, "--jobs", "1", "--max-cost"]
        start = ["run", "experiments/paid.yaml", "--sandbox", "local", "--out", "paid", *options, "0.008"]
        assert subprocess.run([*COMMAND, *start], check=False).returncode == 3
        assert 4 <= len(model.requests) <= 5
        subprocess.run([*COMMAND, "resume", "paid", *options, "1"], check=True)


def main(logs):
    with socket.socket() as control:
        fcntl.ioctl(control, 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
    os.environ |= SETTINGS | {"RAY_AUTH_TOKEN": os.urandom(32).hex()}
    with ExitStack() as stack:
        daemon = PrivateDaemon([Path.cwd()])
        stack.callback(daemon.remove)
        daemon.start()
        daemon.load(default_image())
        start_node(stack, "first", ["--head", "--include-dashboard=false", f"--temp-dir={logs}"])
        second = start_node(stack, "second", [f"--address={ADDRESS}"], DOCKER_HOST=daemon.address)
        for name in OWN_CODE:
            subprocess.run(
                [*COMMAND, "run", name, "--trials", "4", "--ray", ADDRESS, "--out", f"{name}-out"], check=True
            )
        run_out_of_money()
        run = subprocess.Popen([*COMMAND, "run", EXPERIMENT, "--ray", ADDRESS, "--jobs", "2", "--out", "cluster"])
        while len(nodes_heard_from()) < 2 and run.poll() is None:
            time.sleep(0.05)
        with client(daemon.address) as docker:
            earlier = agents_in(docker)
            while not agents_in(docker) - earlier and run.poll() is None:
                time.sleep(0.05)
        end(second)
        code = run.wait()
    shutil.copytree(logs, "../ray-logs", symlinks=True, ignore=shutil.ignore_patterns("sockets"))
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
