"""Kill the harness at 50 random moments and restart its daemon at 5, then count what was lost, doubled or left.

python -m benchmarks.faults      (as root, since it starts a Docker daemon of its own)
"""

import json
import os
import random
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from agent_eval.sandbox.settings import default_image
from benchmarks.workload import AGENT, COMMAND, ours, write_project
from tests.support.engine import PrivateDaemon, client

KILLS, RESTARTS, TRIALS = 50, 5, 400


def finished(out: Path) -> list[dict]:
    records = map(json.loads, (out / "trials.jsonl").read_text().split("\n")[:-1])
    return [record for record in records if record["status"] != "error"]


def torment(root: Path, daemon: PrivateDaemon) -> None:
    chance, out = random.Random(1), root / "out"
    faults = chance.sample(["kill"] * KILLS + ["restart"] * RESTARTS, KILLS + RESTARTS)
    run = ["run", "experiments/work.yaml", "--trials", str(TRIALS), "--sandbox", "docker", "--out", "out"]
    kept: list[dict] = []
    process = None
    for fault in faults:
        if process is None or process.poll() is not None:
            arguments = ["resume", "out"] if (out / "run.json").exists() else run
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = subprocess.Popen([COMMAND, *arguments, "--jobs", "4"], cwd=root, **quiet)
        time.sleep(chance.uniform(0, 3) + 1.5 * (fault == "restart"))
        if process.poll() == 0:
            raise SystemExit("the run finished before every fault had struck: raise TRIALS")
        if fault == "restart":
            daemon.restart()
        else:
            process.kill()
            process.wait()
        kept += finished(out)[len(kept) :] if (out / "run.json").exists() else []
    process.wait()
    subprocess.run([COMMAND, "resume", "out", "--jobs", "4"], cwd=root, check=True, capture_output=True)
    records = finished(out)
    counts = Counter(record["trial"] for record in records)
    with client() as docker:
        left = len(docker.containers.list(all=True)) + len(docker.volumes.list())
    faults_found = {
        "lost": TRIALS - len(counts) + sum(record not in records for record in kept),
        "doubled": sum(count > 1 for count in counts.values()),
        "wrongly failed": sum(record["status"] != "passed" for record in records),
        "containers or volumes left": left,
    }
    print(f"{KILLS} kills and {RESTARTS} restarts, {len(kept)} of {TRIALS} trials in at the last: {faults_found}")
    raise SystemExit(any(faults_found.values()))


if __name__ == "__main__":
    own = PrivateDaemon([])
    try:
        own.start()
        own.load(default_image())
        with tempfile.TemporaryDirectory() as folder:
            os.environ |= {"DOCKER_HOST": own.address, "AGENT_EVAL_CACHE": f"{folder}/cache"}
            project = write_project(Path(folder, "project"), f"sleep 0.3; {AGENT}")
            ours(project, 1, 1)
            torment(project, own)
    finally:
        own.remove()
