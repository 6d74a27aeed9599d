"""How long `agent-eval health` takes over 1,000 stored jobs of a real three-agent chain with ten scenarios.

Run `python -m benchmarks.health`. One job is run, and its records are stored again for each earlier day. The last
job has regressed, so the answer includes triage. It exits 1 if the target is missed.
"""

import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from agent_eval.health.store import STATE
from agent_eval.results.run import Run
from tests.support.project import COMMAND, Project
from tests.support.runs import write_run
from tests.support.watched import CHAIN, check, edit

JOBS = 1000
SCENARIOS = 10
REPEATS = 5
TARGET_SECONDS = 2


class Seconds(NamedTuple):
    wall: float
    cpu: float
    """Of the command and its workers. On a busy machine this is the figure that holds still."""

    def __str__(self) -> str:
        return f"{self.wall:.2f} s ({self.cpu:.2f} s of CPU)"


def timed(*arguments: str) -> Seconds:
    start = os.times()
    result = subprocess.run([*COMMAND, "health", *arguments], capture_output=True, text=True, check=True)
    end = os.times()
    assert "health check" in result.stdout.lower(), result.stdout
    cpu = end.children_user + end.children_system - start.children_user - start.children_system
    return Seconds(end.elapsed - start.elapsed, cpu)


def typical(*arguments: str) -> Seconds:
    return Seconds(*map(statistics.median, zip(*(timed(*arguments) for _ in range(REPEATS)), strict=True)))


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        scenarios = {f"scenarios/case-{n}.yaml": CHAIN["scenarios/billing.yaml"] for n in range(1, SCENARIOS)}
        project, results = Project(Path(folder)).write(CHAIN | scenarios), Path("results")
        first = Run(check().folder)
        edit(project, "chains/desk.yaml", "item_count > 0", "item_count > 5")
        check()
        few = {"read": typical("--no-run"), "run": typical("scenarios")}
        for day in range(1, JOBS):
            earlier = {"id": f"day-{day}", "created": first.manifest.created - timedelta(days=day)}
            write_run(results / f"day-{day}", first.manifest.model_copy(update=earlier), first.attempts)
        shutil.rmtree(results / STATE)
        rebuilt = timed("--no-run")
        many = {"read": typical("--no-run"), "run": typical("scenarios")}
    for name, words in (("read", "reading the latest job"), ("run", "running a new job")):
        ratio = many[name].cpu / few[name].cpu
        print(f"{words} over {JOBS:,} jobs: {many[name]}, {ratio:.2f} times the CPU over a few")
    print(f"reading with the index lost: {rebuilt}, once")
    return int(max(many.values()).wall >= TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
