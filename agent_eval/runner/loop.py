"""Keeping trials going until the plan is done: what to retry, and when to give up."""

import contextlib
import queue
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from agent_eval.core.endings import POLICY, Ending
from agent_eval.core.outcomes import Grade
from agent_eval.results.records import TrialKey, TrialRecord
from agent_eval.results.writer import RunWriter
from agent_eval.runner.executors import Executor
from agent_eval.runner.session import Session
from agent_eval.runner.signals import Signals
from agent_eval.runner.trial import Job

ERRORS_IN_A_ROW = 5
RETRY_SECONDS = 0.5
INSTANT_SECONDS = 0.001


class Plan(Protocol):
    @property
    def total(self) -> int: ...

    def next(self) -> TrialKey | None: ...

    def record(self, record: TrialRecord) -> None: ...

    def withdraw(self, scenario: str) -> None: ...


@dataclass
class Progress:
    total: int = 0
    running: int = 0
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Finished trials by arm and status."""
    last: TrialRecord | None = None

    @property
    def done(self) -> int:
        return self.counts.total()


@dataclass
class Loop:
    session: Session
    plan: Plan
    executor: Executor
    writer: RunWriter
    signals: Signals
    on_progress: Callable[[Progress], None]
    earlier: Sequence[TrialRecord] = ()
    """The last attempts of a run that is being resumed."""

    def __post_init__(self) -> None:
        self.stopped = ""
        """Why the run ended before its plan did, unless it was interrupted."""
        self._abort = False
        self._progress = Progress(counts=Counter((r.arm, r.status) for r in self.earlier if r.status != "error"))
        self._numbers = {record.key: record.number for record in self.earlier}
        self._ungraded = {record.key: record for record in self.earlier if record.grading_fault}
        self._running: dict[TrialKey, tuple[int, float]] = {}
        self._ended: queue.SimpleQueue[TrialRecord] = queue.SimpleQueue()
        self._again: deque[Job] = deque()
        self._retried: Counter[tuple[TrialKey, Ending]] = Counter()
        self._errors = 0
        self._instant_until = 0.0

    def run(self) -> None:
        try:
            while not (self.signals.stop or self._abort) and self._fill():
                with contextlib.suppress(queue.Empty):
                    self._settle(self._ended.get(timeout=0.1))
            while not self._ended.empty():
                self._settle(self._ended.get())
        finally:
            self.executor.close(cancel=bool(self._running))

    def _fill(self) -> bool:
        """Start what may start. False when nothing is running."""
        while not self.stopped and len(self._running) < self._slots() and (job := self._next()):
            if not job.saved and self.session.context.providers.exhausted:
                self.stopped = "the run has spent its --max-cost. Resume it with a higher one."
                break
            self._running[job.key] = self.signals.mark()
            self.executor.submit(job, self._ended.put)
        self._progress.total, self._progress.running = self.plan.total, len(self._running)
        self.on_progress(self._progress)
        self._progress.last = None
        return bool(self._running)

    def _slots(self) -> int:
        """Trials that take no time only compete for this process, so few run until one takes longer."""
        return min(self.executor.slots, 2) if time.monotonic() < self._instant_until else self.executor.slots

    def _next(self) -> Job | None:
        if self._again:
            return self._again.popleft()
        key = self.plan.next()
        return key and Job(key, self._numbers.pop(key, 0) + 1, self._ungraded.get(key))

    def _settle(self, record: TrialRecord) -> None:
        if self.signals.suspended_since(self._running.pop(record.key)):
            record = _slept_through(record, grading_only=record.key in self._ungraded)
        self.writer.append(record)
        instant = (record.attempt.seconds or 1) < INSTANT_SECONDS and time.time() - record.started.timestamp() < 0.05
        self._instant_until = time.monotonic() + 0.05 if instant else 0
        if retry := self._retry(record):
            self._again.append(retry)
            return
        self.plan.record(record)
        self._progress.counts[record.arm, record.status] += 1
        self._progress.last = record
        self._errors = self._errors + 1 if record.status == "error" else 0
        if POLICY[record.ending].stops_run:
            # Trials that the budget cuts end by themselves, and what they cost must be on record.
            self.stopped, self._abort = record.reason, not self.session.context.providers.exhausted
        elif self._errors == ERRORS_IN_A_ROW:
            self.stopped = f"{ERRORS_IN_A_ROW} trials in a row ended in an error. The last: {record.reason}"
        elif record.status == "failed":
            self._fail_fast(record)

    def _retry(self, record: TrialRecord) -> Job | None:
        allowed = POLICY[record.ending].retries
        if allowed is None:
            allowed = 0 if record.key in self._ungraded else self.session.cell(record.key).scenario.retries_allowed()
        if self._retried[record.key, record.ending] >= allowed:
            return None
        self._retried[record.key, record.ending] += 1
        delay = RETRY_SECONDS * self._retried[record.key, record.ending] if record.status == "error" else 0
        return Job(record.key, record.number + 1, record if record.grading_fault else None, delay)

    def _fail_fast(self, record: TrialRecord) -> None:
        experiment, failed = self.session.experiment, self.session.cell(record.key).scenario
        if experiment.suite and failed.fails_fast():
            for scenario in experiment.scenarios:
                if scenario.suite_name() == failed.suite_name():
                    self.plan.withdraw(scenario.name)


def _slept_through(record: TrialRecord, *, grading_only: bool) -> TrialRecord:
    """Deadlines and connections mean nothing across a suspension, whichever way the trial came out."""
    reason = "the host was asleep or the run was suspended during this trial"
    fault = (
        {"grading_fault": Ending.TRANSIENT}
        if grading_only
        else {"grading_fault": None, "attempt": record.attempt.model_copy(update={"ending": Ending.TRANSIENT})}
    )
    return record.model_copy(update={"status": "error", "reason": reason, "score": None, "grade": Grade(), **fault})
