"""Where jobs run."""

import importlib.util
import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from agent_eval.core.errors import missing_extra
from agent_eval.results.records import TrialRecord
from agent_eval.results.run import Run
from agent_eval.runner.session import Session
from agent_eval.runner.trial import Job, run_job


class Executor(Protocol):
    @property
    def slots(self) -> int:
        """How many jobs may run at once."""

    def submit(self, job: Job, done: Callable[[TrialRecord], None]) -> None:
        """`done` is called once, from any thread, when the job's evidence is in the run's folder."""

    def close(self, *, cancel: bool) -> None: ...


@contextmanager
def executor_for(session: Session, run: Run, ray: str | None) -> Iterator[Executor]:
    if ray is None:
        yield Threads(session, run.folder)
        return
    if importlib.util.find_spec("ray") is None:
        raise missing_extra("--ray", "ray")
    from agent_eval.runner.cluster.executor import equipped

    with equipped(ray, session, run) as cluster:
        yield cluster


class Threads:
    """On this machine. The work is in sandboxes and other processes, so a thread mostly waits."""

    def __init__(self, session: Session, folder: Path) -> None:
        self.slots = session.jobs()
        self._session = session
        self._folder = folder
        self._jobs: queue.SimpleQueue[tuple[Job, Callable[[TrialRecord], None]] | None] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []

    def submit(self, job: Job, done: Callable[[TrialRecord], None]) -> None:
        if len(self._threads) < self.slots:
            # Unlike a pool's threads, a daemon cannot keep a stopped run from exiting.
            self._threads.append(threading.Thread(target=self._work, daemon=True))
            self._threads[-1].start()
        self._jobs.put((job, done))

    def close(self, *, cancel: bool) -> None:
        for _ in self._threads:
            self._jobs.put(None)
        if cancel:
            self._session.cancel()

    def _work(self) -> None:
        for job, done in iter(self._jobs.get, None):
            done(run_job(job, self._session, self._folder))
