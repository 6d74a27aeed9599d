"""Firing schedules on time, on APScheduler. The files are the only store, so any process can take over."""

import threading
from collections.abc import Callable
from datetime import UTC, datetime

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from agent_eval.core.errors import AgentEvalError
from agent_eval.health.schedules import Schedule, Schedules
from agent_eval.health.store import Busy, alone

REREAD_SECONDS = 5

Check = Callable[[str, Schedule, threading.Event], tuple[str, str]]
"""Runs a schedule's job, or stops it when the event is set. Returns its outcome in words, and its id."""


class _Cron(BaseTrigger):  # type: ignore[misc]
    """APScheduler's own cron trigger counts weekdays from Monday and joins the two day fields with `and`."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime | None:
        return next(self._schedule.firings(now), None)


class Scheduler:
    """As a context manager, it fires the project's schedules in the background and follows edits to their files."""

    def __init__(self, schedules: Schedules, check: Check, say: Callable[[str], None]) -> None:
        self._schedules, self._check, self._say = schedules, check, say
        self._clock = BackgroundScheduler(timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None})
        self._known: dict[str, Schedule | str] = {}
        self._stops: set[threading.Event] = set()
        self._closed = False

    def __enter__(self) -> "Scheduler":
        self._follow()
        self._clock.add_executor("threadpool", "files", max_workers=1)
        self._clock.add_job(self._follow, "interval", seconds=REREAD_SECONDS, executor="files")
        self._clock.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Running jobs are cancelled. They keep what they scored, and stay due."""
        self._closed = True
        for stop in list(self._stops):
            stop.set()
        self._clock.shutdown()

    def fire(self, name: str) -> bool:
        """Run a schedule if it is due, once however many firings were missed. False if it could not be checked."""
        try:
            with alone(self._schedules.results, f"schedule-{name}", name):
                schedule = self._schedules.read(name)
                return self._schedules.due(name, schedule) > datetime.now(UTC) or self._run(name, schedule)
        except Busy:
            return True  # Another scheduler has this firing.
        except (AgentEvalError, OSError) as error:
            self._say(f"{name}: {error}")
            return False

    def _run(self, name: str, schedule: Schedule) -> bool:
        stop, job = threading.Event(), None
        self._stops.add(stop)
        try:
            if self._closed:
                return True
            outcome, job = self._check(name, schedule, stop)
        except (AgentEvalError, OSError) as error:
            outcome = f"Not run: {error}"
        finally:
            self._stops.discard(stop)
        self._say(f"{name}: {outcome}")
        if not self._closed:
            self._schedules.record(name, outcome, job)
        return job is not None

    def _follow(self) -> None:
        found = {name: self._read(name) for name in self._schedules.names()}
        for name, known in self._known.items():
            if isinstance(known, Schedule) and found.get(name) != known:
                self._clock.remove_job(name)
        for name, schedule in found.items():
            if schedule == self._known.get(name):
                continue
            if isinstance(schedule, str):
                self._say(f"{name}: {schedule}")
            else:
                # Firing at once makes up for a missed firing, and does nothing if there is none.
                self._clock.add_job(self.fire, _Cron(schedule), [name], id=name, next_run_time=datetime.now(UTC))
        self._known = found

    def _read(self, name: str) -> Schedule | str:
        try:
            return self._schedules.read(name)
        except AgentEvalError as error:
            return str(error)
