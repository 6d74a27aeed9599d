"""The workload that overhead is measured on: a small fixture, an agent that writes one file, and five tests."""

import csv
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("agent-eval"))

# The comment differs in every trial, so that no tool can reuse a result.
AGENT = "printf 'def double(x):\\n    return 2 * x\\n# %s\\n' \"$(cat /proc/sys/kernel/random/uuid)\" >solution.py"
TESTS = "".join(
    f"def test_double_{n}():\n    from solution import double\n    assert double({n}) == {2 * n}\n" for n in range(5)
)


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_mb: float


def write(root: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def write_fixture(folder: Path, large: bool = False) -> None:
    """20 small files, or 5,000 that come to 100 MB."""
    count, size = (5000, 10_000) if large else (20, 200)
    write(folder, {f"data/{n % 50}/{n}.txt": os.urandom(size).hex() for n in range(count)})


def write_project(root: Path, agent: str = AGENT, large: bool = False, **scenario: object) -> Path:
    write_fixture(root / "fixtures/work", large)
    scenario = {"hypothesis": "None.", "prompt": "Write it.", "fixture": "work", "grader": "work", **scenario}
    experiment = {"scenarios": ["work"], "agents": [{"name": "script", "command": agent}]}
    files = {"scenarios/work.yaml": json.dumps(scenario), "experiments/work.yaml": json.dumps(experiment)}
    write(root, files | {"graders/work/test_work.py": TESTS})
    return root


def measure(command: list[str], folder: Path, env: dict[str, str] | None = None) -> Measured:
    """A whole command, start-up included, and the most memory that its own process held."""
    log = folder / "command.log"
    began = time.perf_counter()
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, env=os.environ | (env or {}))
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed:\n{log.read_text()[-3000:]}")
    return Measured(time.perf_counter() - began, usage.ru_maxrss / 1024)


def ours(root: Path, trials: int, jobs: int, sandbox: str = "docker") -> Measured:
    out = root / "results" / str(time.time_ns())
    options = ["--trials", trials, "--jobs", jobs, "--sandbox", sandbox, "--out", out]
    measured = measure([COMMAND, "run", "experiments/work.yaml", *map(str, options)], root)
    with (out / "trials.csv").open() as table:
        passed = sum(row["status"] == "passed" for row in csv.DictReader(table))
    if passed != trials:
        raise SystemExit(f"only {passed} of {trials} trials passed: see {out}")
    return measured
