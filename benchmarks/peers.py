"""The same workload through agent-eval, Harbor and Inspect AI, each tuned, in turns within one run.

python -m benchmarks.peers VENV [help] [small] [large]

VENV is a Python 3.12 environment with `harbor` and `inspect-ai` installed. Both need `docker compose`.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import docker

from agent_eval.sandbox.settings import default_image
from benchmarks.workload import AGENT, COMMAND, TESTS, measure, ours, write, write_project

TRIALS, JOBS, ROUNDS = 40, 4, 3
QUIET = {"HARBOR_TELEMETRY": "off"}

# Without these two, each container takes ten seconds to stop.
SERVICE = {"init": True, "stop_grace_period": "0s", "network_mode": "none"}

INSPECT_TASK = f"""
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.solver import solver
from inspect_ai.util import sandbox

@solver
def script():
    async def solve(state, generate):
        await sandbox().exec(["sh", "-c", {AGENT!r}])
        return state
    return solve

@scorer(metrics=[accuracy()])
def tests():
    async def score(state, target):
        command = "cat >test_work.py && python3 -m pytest -q test_work.py"
        return Score(value=int((await sandbox().exec(["sh", "-c", command], input={TESTS!r})).success))
    return score

@task
def work():
    return Task([Sample("Write it.")], solver=script(), scorer=tests(), sandbox=("docker", "compose.yaml"))
"""


def harbor(venv: Path, root: Path, image: str) -> float:
    grade = "python3 -m pytest -q /tests/test_work.py && echo 1 >/logs/verifier/reward.txt"
    task = {
        "instruction.md": "Write it.",
        "task.toml": f'[environment]\ndocker_image = "{image}"\nworkdir = "/workspace"\n',
        "environment/docker-compose.yaml": json.dumps({"services": {"main": SERVICE}}),
        "solution/solve.sh": f"#!/bin/sh\n{AGENT}\n",
        "tests/test.sh": f"#!/bin/sh\n{grade}\n",
        "tests/test_work.py": TESTS,
    }
    write(root / "harbor", task)
    jobs = root / f"jobs-{time.time_ns()}"
    options = ["-p", "harbor", "-a", "oracle", "-k", TRIALS, "-n", JOBS, "-o", jobs, "--quiet", "--no-delete"]
    seconds = measure([str(venv / "bin/harbor"), "run", *map(str, options)], root, QUIET).seconds
    results = [json.loads(path.read_text())["verifier_result"] for path in jobs.glob("*/*/result.json")]
    if results != [{"rewards": {"reward": 1}}] * TRIALS:
        raise SystemExit(f"not every trial of Harbor passed: {results}")
    return seconds


def inspect(venv: Path, root: Path, image: str) -> float:
    service = SERVICE | {"image": image, "x-local": True, "command": "sleep infinity", "working_dir": "/workspace"}
    write(root, {"task.py": INSPECT_TASK, "compose.yaml": json.dumps({"services": {"default": service}})})
    logs = root / f"logs-{time.time_ns()}"
    options = ["--epochs", TRIALS, "--max-samples", JOBS, "--max-sandboxes", JOBS, "--max-subprocesses", JOBS]
    options += ["--model", "none", "--display", "none", "--log-format", "json", "--log-dir", logs]
    seconds = measure([str(venv / "bin/inspect"), "eval", "task.py", *map(str, options)], root).seconds
    log = json.loads(next(logs.glob("*work*.json")).read_text())
    if [sample["scores"]["tests"]["value"] for sample in log.get("samples") or ()] != [1] * TRIALS:
        raise SystemExit(f"not every trial of Inspect AI passed: {log.get('error')}")
    return seconds


def in_turns(contestants: dict[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    times = [{name: run() for name, run in contestants.items()} for _ in range(rounds)]
    return {name: statistics.median(each[name] for each in times) for name in contestants}


def trials(venv: Path, root: Path, large: bool) -> None:
    """Every tool starts warm: the peers get the fixture inside a prebuilt image, and we get one run to prepare ours."""
    ours(write_project(root, large=large), 1, 1)
    pytest = "python3 -m pytest --version || pip install pytest"
    write(root / "fixtures", {"Dockerfile": f"FROM {default_image()}\nRUN {pytest}\nCOPY work /workspace\n"})
    images, name = docker.from_env().images, f"agent-eval-benchmark:{time.time_ns()}"
    images.build(path=str(root / "fixtures"), tag=name, network_mode="host", forcerm=True)
    try:
        contestants = {
            "agent-eval": lambda: ours(root, TRIALS, JOBS).seconds,
            "Harbor": lambda: harbor(venv, root, name),
            "Inspect AI": lambda: inspect(venv, root, name),
        }
        seconds = in_turns(contestants, ROUNDS)
    finally:
        images.remove(name, force=True)
    each = ", ".join(f"{name} {total / TRIALS:.3f} s" for name, total in seconds.items())
    ratio = min(seconds["Harbor"], seconds["Inspect AI"]) / seconds["agent-eval"]
    print(f"{'Large' if large else 'Small'} fixture, per trial: {each}: {ratio:.1f}x as fast (at least {3 + large})")


def show_help(venv: Path, root: Path) -> None:
    commands = {"agent-eval": COMMAND, "Harbor": str(venv / "bin/harbor")}
    seconds = in_turns({n: lambda c=c: measure([c, "--help"], root, QUIET).seconds for n, c in commands.items()}, 15)
    each = ", ".join(f"{name} {total * 1000:.0f} ms" for name, total in seconds.items())
    print(f"--help: {each}: {seconds['Harbor'] / seconds['agent-eval']:.1f}x as fast (at least 4)")


if __name__ == "__main__":
    peers = Path(sys.argv[1]).absolute()
    versions = (
        "from importlib.metadata import version as v; print('Harbor', v('harbor'), 'Inspect AI', v('inspect-ai'))"
    )
    subprocess.run([peers / "bin/python", "-c", versions], check=True)
    for part in sys.argv[2:] or ("help", "small", "large"):
        with tempfile.TemporaryDirectory() as folder:
            show_help(peers, Path(folder)) if part == "help" else trials(peers, Path(folder), part == "large")
