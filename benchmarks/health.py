"""How long `agent-eval health` takes over 1,000 stored jobs of a real three-agent chain with ten scenarios.

Run `python -m benchmarks.health`. One job is run, and its records are stored again for each earlier day. The last
job has regressed, so the answer includes triage. It exits 1 if the target is missed.
"""

import contextlib
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

from agent_eval.health.store import STATE
from agent_eval.results.run import Run
from tests.support.project import COMMAND, Project
from tests.support.runs import write_run
from tests.support.watched import CHAIN, check, edit

JOBS = 1000
SCENARIOS = 10
REPEATS = 5
TARGET_SECONDS = 2


def timed(*arguments: str) -> float:
    start = time.perf_counter()
    result = subprocess.run([*COMMAND, "health", *arguments], capture_output=True, text=True, check=True)
    assert "health check" in result.stdout.lower(), result.stdout
    return time.perf_counter() - start


def typical(*arguments: str) -> float:
    return statistics.median(timed(*arguments) for _ in range(REPEATS))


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
        print(f"{words}: {many[name]:.2f} s over {JOBS:,} jobs, {many[name] / few[name]:.2f} times that over a few")
    print(f"reading with the index lost: {rebuilt:.2f} s, once")
    return int(max(many.values()) >= TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
