"""`schedule`: health checks that run by themselves."""

import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from tzlocal import get_localzone_name

from agent_eval.api.health import Watch, check_health, watched
from agent_eval.api.options import Observer, Options
from agent_eval.api.places import project_folder
from agent_eval.api.planning import estimate
from agent_eval.api.preflight import require_agents
from agent_eval.api.running import load_experiment
from agent_eval.core.errors import AgentEvalError, InputError
from agent_eval.core.secrets import Secrets
from agent_eval.health.scheduler import Scheduler
from agent_eval.health.schedules import YEAR, Firing, Schedule, Schedules, daily
from agent_eval.health.store import Busy
from agent_eval.health.webhook import Webhook, about_failure
from agent_eval.results.planning import planned
from agent_eval.runner.manifest import describe
from agent_eval.spec.experiment import AnyExperiment


@dataclass(frozen=True)
class Cost:
    """From earlier trials of the same scenarios and agents. Dollars are None where none of them has a known cost."""

    jobs_a_year: float
    trials_a_job: int
    usd_a_job: float | None
    usd_a_day: float | None
    usd_a_year: float | None


@dataclass(frozen=True)
class Scheduled:
    name: str
    schedule: Schedule | None = None
    due: datetime | None = None
    """In the past when a firing was missed."""
    last: Firing | None = None
    cost: Cost | None = None
    problem: str = ""
    """Why it cannot run."""


def add_schedule(
    name: str,
    paths: list[str | Path],
    *,
    at: str | None = None,
    cron: str | None = None,
    timezone: str | None = None,
    project: Path | None = None,
    **settings: object,
) -> Scheduled:
    """Run `paths` daily `at` a time, or by `cron`. The settings are the other fields of a Schedule."""
    schedules = _schedules(project)
    if (at is None) == (cron is None):
        raise InputError("a schedule needs one time", "Give either --daily HH:MM or --cron EXPRESSION.")
    schedule = Schedule.of(
        cron=cron if at is None else daily(at),
        timezone=timezone or get_localzone_name() or "UTC",
        paths=[os.path.relpath(schedules.project / path, schedules.project) for path in paths],
        **settings,
    )
    if schedule.headers and not schedule.webhook:
        raise InputError("there are headers and no webhook", "Give --webhook too, or leave the headers out.")
    cost = _cost(schedules, schedule)
    schedules.add(name, schedule)
    return Scheduled(name, schedule, schedules.due(name, schedule), None, cost)


def list_schedules(project: Path | None = None) -> list[Scheduled]:
    schedules = _schedules(project)
    return [_described(schedules, name) for name in schedules.names()]


def remove_schedule(name: str, project: Path | None = None) -> None:
    _schedules(project).remove(name)


def scheduler(
    project: Path | None = None,
    say: Callable[[str], None] = Observer.say,
    follow: Callable[[str, Observer], AbstractContextManager[Observer]] = lambda _, observer: nullcontext(observer),
) -> Scheduler:
    """`with scheduler():` fires the project's schedules on threads of this process. `follow` can watch each job."""
    schedules = _schedules(project)

    def check(name: str, schedule: Schedule, stop: threading.Event) -> tuple[str, str]:
        watch = Watch(schedule.arm, schedule.max_time, webhook=schedule.webhook, headers=schedule.headers)
        options = Options(schedule.jobs, schedule.sandbox, results=schedules.results, max_cost=schedule.max_cost)
        try:
            with follow(name, Observer(say, stop=stop)) as observer:
                checkup = check_health(_load(schedules, schedule), watch, options, observer)
        except AgentEvalError as error:
            # Nobody is watching, and silence would pass for health.
            if schedule.webhook and not isinstance(error, Busy):
                webhook = Webhook.of(schedule.webhook, schedule.headers, Secrets())
                if failure := webhook.post(about_failure(name)):
                    say(f"{name}: warning: {failure}")
            raise
        if checkup.exit_code == 130 and not stop.is_set():
            raise KeyboardInterrupt  # The run took the signal, and the firing stays due.
        return " ".join([checkup.health.line, *checkup.problems]), checkup.health.job.id

    return Scheduler(schedules, check, say)


def fire_due(project: Path | None = None, say: Callable[[str], None] = Observer.say) -> bool:
    """Run the schedules that are due, one after another. False if any could not be run."""
    schedules = _schedules(project)
    before = {name: schedules.last(name) for name in schedules.names()}
    fine = all(list(map(scheduler(project, say).fire, before)))
    if fine and all(schedules.last(name) == last for name, last in before.items()):
        say("Nothing was due. `agent-eval schedule list` shows what is next.")
    return fine


def _schedules(project: Path | None) -> Schedules:
    return Schedules(project or project_folder())


def _load(schedules: Schedules, schedule: Schedule) -> AnyExperiment:
    return load_experiment([schedules.project / path for path in schedule.paths], schedule.selection)


def _described(schedules: Schedules, name: str) -> Scheduled:
    schedule, last = None, schedules.last(name)
    try:
        schedule = schedules.read(name)
        return Scheduled(name, schedule, schedules.due(name, schedule), last, _cost(schedules, schedule))
    except AgentEvalError as error:
        return Scheduled(name, schedule, last=last, problem=str(error))


def _cost(schedules: Schedules, schedule: Schedule) -> Cost:
    experiment = watched(_load(schedules, schedule), schedule.arm)
    require_agents(experiment)
    manifest = describe(experiment, 0)
    plan, jobs = planned(manifest), schedule.firings_a_year(datetime.now(UTC))
    each = estimate(manifest, plan.rounds, schedules.results).cost_usd
    if each is None:
        return Cost(jobs, plan.most_trials, None, None, None)
    return Cost(jobs, plan.most_trials, each, each * jobs / YEAR.days, each * jobs)
