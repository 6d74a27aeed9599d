"""Workers that have loaded the same code. Give each agent and arm a pool of its own, and they share no state."""

import math
import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self

from agent_eval.agents.workers.worker import Answer, Result, Setup, Worker
from agent_eval.core.endings import Ending
from agent_eval.core.errors import FatalError, InputError, TransientError
from agent_eval.core.text import clip

MOST_JOBS = 32

# Calls this short are served sooner by waiting for a worker than by starting one.
_QUICK = 0.002
_PATIENCE = 0.02
_LEAVING_SECONDS = 2


class Pool:
    """Any thread may call any method. Workers are started when calls would otherwise wait."""

    def __init__(self, setup: Setup) -> None:
        self.memory = 0
        """About how many bytes one more worker takes. Known once the pool is ready."""
        self._setup = setup
        self._first = threading.Lock()
        self._template: Worker | None = None
        self._changed = threading.Condition()
        self._all: set[Worker] = set()
        self._idle: list[Worker] = []
        self._starting = 0
        self._most = math.inf
        self._slow = False
        self._returned = 0.0
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def ready(self) -> None:
        """Raises InputError when the code cannot be imported."""
        with self._first:
            if self.memory:
                return
            worker = self._start(as_template=True)
            with self._changed:
                if worker.facts["template"]:
                    self._template = worker
                else:
                    self._idle.append(worker)
            self.memory = worker.facts["memory"] // (4 if self._template else 1)

    def call(self, name: str, *arguments: object, timeout: float, answer: Answer | None = None) -> Result:
        """`Worker.call`, on any worker."""
        with self.lease() as worker:
            return worker.call(name, *arguments, timeout=timeout, answer=answer)

    @contextmanager
    def lease(self) -> Iterator[Worker]:
        """One worker for several calls, which then share its state."""
        worker = self._take()
        try:
            yield worker
        finally:
            self._give_back(worker)

    def close(self) -> None:
        """End every worker. Running calls end as crashes, and later ones raise FatalError."""
        with self._changed:
            self._closed = True
            unused = [*self._idle, *filter(None, [self._template])]
            for worker in self._all:
                worker.dismiss() if worker in unused else worker.kill()
            self._idle, self._template = [], None
            self._changed.notify_all()
        deadline = time.monotonic() + _LEAVING_SECONDS
        for worker in unused:
            self._discard(worker, max(deadline - time.monotonic(), 0))

    def _take(self) -> Worker:
        if not self.memory:
            self.ready()
        with self._changed:
            while not self._idle and not self._worth_starting():
                self._changed.wait(_PATIENCE)
            if self._idle:
                return self._idle.pop()
            self._starting += 1
        try:
            return self._start()
        except (InputError, OSError) as error:
            # Some code can run only once at a time, as when it listens on a port. The workers that it has will do.
            with self._changed:
                if template := self._template:
                    self._template = None
                    self._discard(template)
                elif self._all:
                    self._most = len(self._all)
                else:
                    raise TransientError(f"a worker could not be started: {error}") from None
        finally:
            with self._changed:
                self._starting -= 1
                self._returned = time.monotonic()
                self._changed.notify()
        return self._take()

    def _worth_starting(self) -> bool:
        stalled = time.monotonic() - self._returned > _PATIENCE
        room = self._starting < (os.cpu_count() or 1) and len(self._all) < self._most
        return self._closed or (room and (self._slow or stalled))

    def _start(self, *, as_template: bool = False) -> Worker:
        with self._changed:
            if self._closed:
                raise FatalError("the run was stopped")
            worker = Worker(self._setup, self._template, as_template=as_template)
            self._all.add(worker)
            self._returned = time.monotonic()
        result = worker.loaded()
        if result.ending is not Ending.FINISHED:
            self._discard(worker)
            raise _not_loaded(result, self._setup)
        return worker

    def _give_back(self, worker: Worker) -> None:
        with self._changed:
            self._slow, self._returned = worker.last_seconds > _QUICK, time.monotonic()
            if worker.alive and not self._closed:
                self._idle.append(worker)
                self._changed.notify()
                return
        self._discard(worker)

    def _discard(self, worker: Worker, patience: float = 0) -> None:
        with self._changed:
            self._all.discard(worker)
        worker.close(patience)


def _not_loaded(result: Result, setup: Setup) -> InputError:
    cause, _, name = result.reason.partition("\nwhile loading ")
    name = name or [*setup.load, *setup.build, ""][-2:][0]
    own = tuple(f'  File "{folder}/' for folder in setup.path)
    frames = [f" ({line.strip()})" for line in result.printed.splitlines() if line.startswith(own)]
    return InputError(
        f"cannot load {name or 'a worker'}: {clip(cause, 1000)}{frames[-1] if frames else ''}",
        "Name it as module:name or module.Class, importable from the working directory with this Python's packages. "
        "A class is built without arguments.",
    )


def jobs_that_fit(pools: Sequence[Pool]) -> int:
    """How many trials may run at once, if each of these ready pools grows to that size."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    by_memory = memory // 2 // max(sum(pool.memory for pool in pools), 1)
    by_descriptors = os.sysconf("SC_OPEN_MAX") // 5 // max(len(pools), 1)
    return max(1, min(MOST_JOBS, by_memory, by_descriptors))
