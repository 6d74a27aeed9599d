"""How `agent-eval report` scales, and how quickly its page opens: python -m benchmarks.reports"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support.browser import launch
from tests.support.example_run import write_example

REPEATS = 3

# A run has already imported the records and read its trials by the time it reports.
SUITE = """
import sys, time
from pathlib import Path
import agent_eval.results.comparison
from agent_eval.results.run import Run
run = Run(Path(sys.argv[1]))
run.manifest, run.trials
start = time.perf_counter()
from agent_eval.report import files, terminal
terminal.summary(files.write_reports(run))
print(time.perf_counter() - start)
"""


def build(folder: Path, **shape: object) -> Path:
    """In a process of its own, since a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_example, folder, **shape).result()
    return folder


def report(folder: Path) -> tuple[float, float]:
    """Seconds and megabytes."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "agent_eval", "report", str(folder)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"agent-eval report {folder} failed")
    return time.perf_counter() - start, usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def seconds_to_a_diff(page: Path) -> float:
    """From opening the page to seeing the diff behind the verdict."""
    with sync_playwright() as playwright:
        tab = launch(playwright).new_page()
        start = time.perf_counter()
        tab.goto(page.as_uri())
        tab.click(".verdicts a")
        tab.wait_for_selector(".panel[open] .diff")
        return time.perf_counter() - start


def suite_seconds(folder: Path, cache: Path) -> float:
    environment = os.environ | {"AGENT_EVAL_CACHE": str(cache)}
    return float(subprocess.check_output([sys.executable, "-c", SUITE, folder], env=environment))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        runs = {size: build(root / str(size), scenarios=50, trials=size // 100) for size in (2000, 10_000, 100_000)}
        best = {size: min(report(folder) for _ in range(REPEATS)) for size, folder in runs.items()}
        page = runs[2000] / "report.html"
        suite = build(root / "suite", scenarios=1000, arms=("control",), trials=1, suite=True)
        first, *later = (suite_seconds(suite, root / "cache") for _ in range(REPEATS + 1))
        figures = [
            ("report on 100,000 trials, seconds", best[100_000][0], 10),
            ("report on 100,000 trials, MB", best[100_000][1], 1000),
            ("100,000 trials against 10,000, times", best[100_000][0] / best[10_000][0], 11),
            ("page for 2,000 trials, MB", page.stat().st_size / 1e6, 10),
            ("page for 2,000 trials, seconds to a diff", seconds_to_a_diff(page), 2),
            ("reports of a 1,000-scenario suite, seconds", min(later), None),
            ("  the first time on a machine", first, None),
        ]
    for name, value, limit in figures:
        print(f"{name:45}{value:8.2f}" + (f"  {'within' if value <= limit else 'OVER'} {limit}" if limit else ""))
    sys.exit(any(limit and value > limit for _, value, limit in figures))


if __name__ == "__main__":
    main()
