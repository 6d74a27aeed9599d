"""The harness's own cost on a chain: 1,000 trials of five instant agents, from the command's start to its reports."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TRIALS = 1000
AGENTS = [f"agent_{number}" for number in range(1, 6)]

_DECLARED = "def add(given):\n    return {'count': given['count'] + 1}\n"
_DECORATED = f"""
from agent_eval import step
from declared import add

STEPS = [step(name=name, yields={{"count": int}})(add) for name in {AGENTS}]

def start(given):
    for each in STEPS:
        given = each(given)
"""


def _project(root: Path) -> None:
    agents = "".join(
        f"  {name}: {{run: 'declared:add', yields: {{count: integer}}, can_call: {AGENTS[index : index + 1]}}}\n"
        for index, name in enumerate(AGENTS, 1)
    )
    expected = "".join(f"  {name}: {{count: {index}}}\n" for index, name in enumerate(AGENTS, 1))
    files = {
        "chains/declared.py": _DECLARED,
        "chains/decorated.py": _DECORATED,
        "chains/declared.yaml": f"entry_points: {{start: {AGENTS[0]}}}\nagents:\n{agents}",
        "chains/decorated.yaml": "entry_points: {start: {run: 'decorated:start'}}\n",
    }
    for chain in ("declared", "decorated"):
        scenario = f"chain: {chain}\nentry_point: start\ninput: {{count: 0}}\nexpected_outcomes:\n{expected}"
        files[f"scenarios/{chain}.yaml"] = scenario
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        _project(Path(scratch))
        environment = {**os.environ, "AGENT_EVAL_CACHE": f"{scratch}/cache"}
        for chain in ("declared", "decorated"):
            command = [sys.executable, "-m", "agent_eval", "run", f"scenarios/{chain}.yaml", "--trials", str(TRIALS)]
            start = time.perf_counter()
            # A suite exits with 0 only if every trial passed.
            subprocess.run(command, cwd=scratch, env=environment, check=True, capture_output=True)
            seconds = time.perf_counter() - start
            print(f"{chain}: {TRIALS:,} trials of {len(AGENTS)} steps in {seconds:.2f} s ({seconds / 5:.0%} of 5 s)")


if __name__ == "__main__":
    main()
