"""What health keeps beside the runs: an index of the jobs, the start of each baseline, and locks."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from pydantic import TypeAdapter

from agent_eval.core.errors import InfrastructureError, InputError
from agent_eval.core.files import replace_file
from agent_eval.core.text import clip
from agent_eval.health.jobs import Job, summarise
from agent_eval.results.run import MANIFEST, RECORDS, Run

STATE = ".health"
INDEX = "index-1.json"
BASELINE_MARK = "baseline-starts-here"

Stamp = tuple[int, int]
Index = dict[str, tuple[Stamp, Job | None]]


class Busy(InfrastructureError):
    """Another job holds the lock."""


def stored_jobs(results: Path, warn: Callable[[str], None] = lambda _: None) -> list[Job]:
    """Every health job, oldest first. `warn` hears of each run that cannot be read, since it may be one.

    The runs are the truth, and the index only spares reading those that have not changed. So it may be lost or
    damaged, and of two writers either may win.
    """
    adapter, path = TypeAdapter(Index), results / STATE / INDEX
    try:
        known = adapter.validate_json(path.read_bytes())
    except (OSError, ValueError):
        known = {}
    index: Index = {}
    for name in os.listdir(results) if results.is_dir() else ():
        try:
            now = stamp(os.path.join(results, name))
            earlier, job = known.get(name, (None, None))
            fresh = earlier == now and not (job and job.state == "running")
            index[name] = now, job if fresh else summarise(Run(results / name))
        except (OSError, InputError) as error:
            if os.path.exists(results / name / MANIFEST):
                fault = f"{MANIFEST}: {error.cause}" if isinstance(error, InputError) else str(error)
                warn(f"warning: the run {name} is left out of every set's history. {clip(fault, 200)}")
    if index != known:
        with contextlib.suppress(OSError):  # A read-only copy of the results can still be read.
            replace_file(path, adapter.dump_json(index))
    jobs = {job.id: job for _, (_, job) in sorted(index.items(), reverse=True) if job}
    return sorted(jobs.values(), key=lambda job: (job.created, job.id))


def stamp(folder: str | Path) -> Stamp:
    """Changes whenever a run does."""
    files = [os.stat(os.path.join(folder, name)) for name in (MANIFEST, RECORDS)]
    return sum(file.st_size for file in files), sum(file.st_mtime_ns for file in files)


def start_baseline(results: Path, job: Job) -> None:
    (results / job.folder / BASELINE_MARK).touch()


def since_baseline(results: Path, jobs: list[Job]) -> list[Job]:
    """The jobs from the last one that starts a baseline. Without one, the first job does."""
    marked = (i for i in reversed(range(len(jobs))) if os.path.exists(f"{results}/{jobs[i].folder}/{BASELINE_MARK}"))
    return jobs[next(marked, 0) :]


@contextlib.contextmanager
def alone(results: Path, key: str, what: str) -> Iterator[None]:
    """Keep other threads and processes out. The kernel lets go when this process dies, however it dies."""
    from filelock import FileLock, Timeout

    try:
        held = FileLock(results / STATE / f"{key}.lock").acquire(blocking=False)
    except Timeout:
        raise Busy(f"{what} is already running", "Wait for it to end.") from None
    with held:
        yield
