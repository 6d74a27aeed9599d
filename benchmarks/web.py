"""How the web app's pages grow with the number of stored runs: python -m benchmarks.web"""

import statistics
import tempfile
import time
from pathlib import Path

from tests.support.server import Server, lay_out, serving
from tests.support.watched import store_job

SIZES = (100, 1000)
PAGES = ("runs", "runs/job-50", "health", "health/latest", "agents", "sessions?include_trials=true")
REPEATS = 5


def seconds(server: Server, page: str) -> float:
    start = time.perf_counter()
    server.send("GET", f"/studio/{page}")
    return time.perf_counter() - start


def measure(runs: int) -> dict[str, tuple[float, float]]:
    """For each page, its first showing by a new server, and the median of later ones."""
    with tempfile.TemporaryDirectory() as scratch:
        project = lay_out(Path(scratch, "project"))
        for day in range(runs):
            store_job(project.root / "results", day, {f"scenario-{n}": [100, 100 - day % 3] for n in range(10)})
        with serving(project, "--no-schedules") as server:
            times = {page: [seconds(server, page) for _ in range(1 + REPEATS)] for page in PAGES}
    return {page: (first, statistics.median(later)) for page, (first, *later) in times.items()}


def main() -> None:
    few, many = map(measure, SIZES)
    print(f"Milliseconds with {SIZES[0]:,} and {SIZES[1]:,} runs of 20 trials")
    print(f"{'page':30}{'first':>16}{'later':>16}{'ratio':>8}")
    for page in PAGES:
        pairs = "".join(f"{1000 * a:8.0f}{1000 * b:8.0f}" for a, b in zip(few[page], many[page], strict=True))
        print(f"{page:30}{pairs}{many[page][1] / few[page][1]:8.1f}")


if __name__ == "__main__":
    main()
