"""What a trial costs beside a bare Engine API loop and a bare pytest, and how that scales.

python -m benchmarks.overhead [bare] [output] [local] [parallel] [scale]
"""

import io
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import docker

from agent_eval.sandbox.settings import default_image
from benchmarks.workload import AGENT, TESTS, ours, write, write_fixture, write_project

TRIALS, JOBS, ROUNDS = 40, 4, 3


def _archive(folder: Path, name: str) -> bytes:
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        archive.add(folder, name)
    return data.getvalue()


def bare_loop(root: Path) -> float:
    """The least that two containers a trial can cost: the fixture is in the image, and nothing is recorded."""
    api = docker.from_env(max_pool_size=JOBS).api
    dockerfile = f"FROM {default_image()}\nRUN python3 -m pytest --version || pip install pytest\nCOPY . /workspace\n"
    shutil.copytree(root / "fixtures/work", root / "context", dirs_exist_ok=True)
    write(root / "context", {"Dockerfile": dockerfile})
    image, _ = docker.from_env().images.build(path=str(root / "context"), network_mode="host", forcerm=True)
    tests = _archive(root / "graders/work", "tests")

    def container(command: str) -> str:
        host = api.create_host_config(network_mode="none")
        options = {"working_dir": "/workspace", "network_disabled": True, "host_config": host}
        return api.create_container(image.id, ["sh", "-c", command], **options)["Id"]

    def trial(_: int) -> int:
        agent = container(AGENT)
        api.start(agent)
        api.wait(agent)
        work = b"".join(api.get_archive(agent, "/workspace/solution.py")[0])
        api.remove_container(agent)
        grader = container("python3 -m pytest -q tests")
        # Two archives make one when the first loses its padding.
        api.put_archive(grader, "/workspace", work[:1024] + tests)
        api.start(grader)
        code = api.wait(grader)["StatusCode"]
        api.remove_container(grader)
        return code

    try:
        began = time.perf_counter()
        with ThreadPoolExecutor(JOBS) as pool:
            if any(pool.map(trial, range(TRIALS))):
                raise SystemExit("a trial of the bare loop failed")
        return time.perf_counter() - began
    finally:
        api.remove_image(image.id, force=True)


def bare(root: Path) -> None:
    ours(write_project(root), 1, 1)
    pairs = [(ours(root, TRIALS, JOBS).seconds / TRIALS, bare_loop(root) / TRIALS) for _ in range(ROUNDS)]
    we, loop = map(statistics.median, zip(*pairs, strict=True))
    print(f"Docker trial: {we:.3f} s, bare loop {loop:.3f} s: {we / loop:.2f}x as long (at most 1.25)")


def output(root: Path) -> None:
    peak = ours(write_project(root, f"yes | head -c 200000000; {AGENT}"), 1, 1).peak_mb
    print(f"An agent that prints 200 MB: {peak:.0f} MB of memory (under 150)")


def local(root: Path) -> None:
    ours(write_project(root), 1, 1, "local")
    write_fixture(root / "bare")
    write(root / "bare", {"test_work.py": TESTS})

    def pytest_alone() -> float:
        subprocess.run(AGENT, shell=True, cwd=root / "bare", check=True)
        # Without the plugins that happen to be installed here, which would flatter us.
        command = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", "test_work.py"]
        began = time.perf_counter()
        subprocess.run(command, cwd=root / "bare", check=True, capture_output=True)
        return time.perf_counter() - began

    pairs = [
        (ours(root, TRIALS, 1, "local").seconds / TRIALS, statistics.mean(pytest_alone() for _ in range(TRIALS)))
        for _ in range(ROUNDS)
    ]
    we, alone = map(statistics.median, zip(*pairs, strict=True))
    print(f"Local trial: {we:.3f} s, bare pytest {alone:.3f} s: {we / alone:.2f}x as long (at most 1.5)")


def parallel(root: Path) -> None:
    ours(write_project(root, f"sleep 20; {AGENT}"), 1, 1)
    seconds = ours(root, 64, 64).seconds
    print(f"64 trials at once that sleep 20 s: {seconds:.1f} s, {seconds / 20:.2f}x the ideal (at most 2)")


def scale(root: Path) -> None:
    ours(write_project(root), 1, 1)
    few, many = ours(root, 200, JOBS), ours(root, 2000, JOBS)
    print(
        f"2,000 trials against 200: {many.seconds / few.seconds / 10:.2f}x the time per trial, "
        f"{many.peak_mb / few.peak_mb:.2f}x the memory ({many.peak_mb:.0f} MB) (at most 1.2)"
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (bare, output, local, parallel, scale)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))
