"""Runs that go on in the background of a process that stays up, and can be watched and cancelled."""

import logging
import secrets
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from agent_eval.api.browsing import Summary, run_folder
from agent_eval.api.catalogue import require_agent
from agent_eval.api.confinement import Missing, inside
from agent_eval.api.exploring import carry_on, explore
from agent_eval.api.health import Watch, check_health, watched
from agent_eval.api.options import Observer, Options
from agent_eval.api.places import results_folder
from agent_eval.api.planning import Plan, plan_experiment
from agent_eval.api.preflight import require_agents
from agent_eval.api.running import load_experiment, resume, run_experiment
from agent_eval.core.errors import AgentEvalError, FatalError, InputError
from agent_eval.core.model import Model
from agent_eval.health.jobs import SET_LABEL, being_written
from agent_eval.kinds.protocol import SandboxChoice
from agent_eval.results.run import STOP, Run
from agent_eval.runner.loop import Progress
from agent_eval.runner.session import Session
from agent_eval.spec.design import Selection, Trials
from agent_eval.spec.document import shown
from agent_eval.spec.experiment import AnyExperiment
from agent_eval.spec.fields import Seconds, Text

MOST_AT_ONCE = 8
MOST_REMEMBERED = 200
MOST_MESSAGES = 50

Mode = Literal["run", "health", "explore"]
Dollars = Annotated[float, Field(gt=0, le=1e6)]
Work = Callable[[Observer], tuple[int, str]]
"""Returns an exit code, and what there is to say of it."""


class Busy(InputError):
    """It cannot be done with the runs that are going now."""


class Order(Model, defer_build=False):
    """What to run, as the command line would be told it."""

    paths: Annotated[list[Text], Field(min_length=1, max_length=1000)] = Field(
        description="One experiment, or scenario files and folders, from the project's folder.",
        examples=[["scenarios"]],
    )
    mode: Mode = Field("run", description="A plain run, a health check, or an exploration of a chain's variants.")
    agent: Text | None = Field(None, description="A draft, or NAME@VERSION, in place of the agent that the files name.")
    trials: Trials | Literal["auto"] | None = None
    tags: list[str] = []
    names: list[str] = Field([], description="Keep only the scenarios with these names.")
    jobs: Annotated[int, Field(ge=1, le=1024)] | None = None
    sandbox: SandboxChoice = "auto"
    seed: Annotated[int, Field(ge=0, lt=2**53)] | None = None
    max_cost: Dollars | None = None
    max_time: Seconds | None = Field(None, description="The time cap of a health check, in seconds.")

    @classmethod
    def like(cls, run: str) -> "Order":
        """The order for today's files of an earlier run. Its values are not validated: it only fills in a form."""
        manifest = Run(run_folder(run)).manifest
        asked, paths = manifest.selection, [shown(Path(source)) for source in manifest.sources]
        mode: Mode = (
            "health" if SET_LABEL in manifest.labels else "explore" if "exploration" in manifest.labels else "run"
        )
        kept = asked.model_dump(include={"trials", "tags", "names"})
        return cls.model_construct(paths=paths, mode=mode, agent=asked.adapter, **kept)

    def load(self, observer: Observer | None = None) -> AnyExperiment:
        if self.max_time and self.mode != "health":
            raise InputError("only a health check has a time cap", "Leave `max_time` out.")
        agent = self.agent and require_agent(self.agent)
        selection = Selection(trials=self.trials, tags=(*self.tags,), names=(*self.names,), adapter=agent)
        experiment = load_experiment([inside(path) for path in self.paths], selection, observer)
        for scenario in experiment.scenarios:
            inside(scenario.file)
        require_agents(experiment)
        return experiment

    def estimate(self) -> Plan:
        return plan_experiment(watched(self.load()) if self.mode == "health" else self.load())

    def carry_out(self, experiment: AnyExperiment, observer: Observer) -> tuple[int, str]:
        options = Options(self.jobs, self.sandbox, seed=self.seed, max_cost=self.max_cost)
        if self.mode == "health":
            checkup = check_health(experiment, Watch(max_time=self.max_time), options, observer)
            return checkup.exit_code, " ".join(checkup.problems)
        if self.mode == "explore":
            found = explore(experiment, options, observer)
            return found.last.exit_code, found.conclusion
        outcome = run_experiment(experiment, options, observer)
        return outcome.exit_code, outcome.problem


@dataclass
class Launch:
    id: str
    name: str
    mode: Mode
    state: Literal["preparing", "running", "cancelling", "finished", "cancelled", "stopped"] = "preparing"
    """`finished` says nothing of the result. `stopped` is a run that was refused, or that a fault or a cap ended."""
    run: str | None = None
    """Its run's folder, once the checks before it have passed."""
    total: int = 0
    done: int = 0
    running: int = 0
    arms: dict[str, dict[str, int]] = field(default_factory=dict)
    """Each arm's finished trials, by status."""
    messages: list[str] = field(default_factory=list)
    conclusion: str = ""

    @classmethod
    def elsewhere(cls, summary: Summary) -> "Launch":
        """What can be told of a run that another process is making."""
        run, done = summary.run, sum(summary.counts.values())
        return cls("", run.name, "run", "running", run.folder, summary.planned, done, arms={"all": summary.counts})

    @property
    def over(self) -> bool:
        return self.state in ("finished", "cancelled", "stopped")


def cancel_run(name: str) -> None:
    """Ask whichever process is making a run to stop, as Ctrl-C there would."""
    if not being_written(run := Run(run_folder(name))):
        raise Busy("this run is not going", "There is nothing to cancel.")
    (run.folder / STOP).touch()


class _Watched:
    """Keeps a launch up to date. Its readers are on other threads, so its fields are only ever replaced."""

    def __init__(self, name: str, mode: Mode, stop: threading.Event, run: str | None = None) -> None:
        self.launch = Launch(secrets.token_hex(6), name, mode, run=run)
        self.observer = Observer(self._say, self._started, self._progress, stop, self._preparing)
        self.ended = threading.Event()
        self._lock = threading.Lock()

    def cancel(self) -> None:
        with self._lock:
            if not self.launch.over:
                self.launch.state = "cancelling"
                self.observer.stop.set()

    def work(self, work: Work) -> None:
        try:
            code, conclusion = work(self.observer)
        except (AgentEvalError, OSError) as error:
            code, conclusion = 3, str(error)
        except Exception as error:
            logging.getLogger(__name__).exception("The run failed")
            code, conclusion = 3, f"agent-eval itself failed: {error!r}. The server's log has more."
        self.end(code, conclusion)

    def end(self, code: int, conclusion: str) -> None:
        with self._lock:
            self.launch.conclusion, self.launch.running = conclusion, 0
            cancelled = code == 130 or self.launch.state == "cancelling"
            self.launch.state = "finished" if code in (0, 1) else "cancelled" if cancelled else "stopped"
        self.ended.set()

    @contextmanager
    def _preparing(self, session: Session) -> Iterator[None]:
        """A cancel ends the workers and sandboxes that the checks wait for, and whatever they start after it."""
        checked = threading.Event()

        def watch() -> None:
            while not checked.wait(0.1):
                if self.launch.state == "cancelling":
                    session.cancel()

        (watcher := threading.Thread(target=watch)).start()
        try:
            yield
        finally:
            checked.set()
            watcher.join()
            if self.launch.state == "cancelling":  # What the checks found, or failed on, then means nothing.
                raise FatalError("It was cancelled before any trial began.")

    def _say(self, text: str) -> None:
        self.launch.messages = [*self.launch.messages, text][-MOST_MESSAGES:]

    def _started(self, run: Run) -> None:
        with self._lock:
            self.launch.run = run.folder.name
            if self.launch.state == "preparing":
                self.launch.state = "running"

    def _progress(self, progress: Progress) -> None:
        arms: dict[str, dict[str, int]] = {}
        for (arm, status), count in sorted(progress.counts.items()):
            arms.setdefault(arm, {})[status] = count
        vars(self.launch).update(arms=arms, total=progress.total, done=progress.done, running=progress.running)


class Launcher:
    """Closing it cancels what still runs, and waits until each run is saved and can be resumed."""

    def __init__(self) -> None:
        self._watched: deque[_Watched] = deque()
        self._lock = threading.RLock()
        self._closed = False

    def start(self, order: Order) -> Launch:
        """Files that do not load are refused here. The checks before a run take longer, and end its launch."""
        experiment = order.load()
        return self._begin(experiment.name, order.mode, lambda observer: order.carry_out(experiment, observer))

    def resume(self, name: str, max_cost: float | None = None) -> Launch:
        run = Run(run_folder(name))

        def work(observer: Observer) -> tuple[int, str]:
            outcome = resume(run, Options(max_cost=max_cost), observer)
            if found := carry_on(outcome, Options(), observer):
                return found.last.exit_code, found.conclusion
            return outcome.exit_code, outcome.problem

        return self._begin(run.manifest.name, "run", work, run.folder)

    @contextmanager
    def following(self, name: str, observer: Observer) -> Iterator[Observer]:
        """Show a health check that the caller runs as a launch, which can be cancelled like any other."""
        watched = _Watched(name, "health", observer.stop)
        with self._lock:
            self._remember(watched)
        try:
            yield watched.observer
        except BaseException as error:
            watched.end(3, str(error))
            raise
        watched.end(130 if observer.stop.is_set() else 0, "")

    def launches(self) -> list[Launch]:
        """Newest first."""
        with self._lock:
            return [each.launch for each in self._watched]

    def active(self) -> list[Launch]:
        return [launch for launch in self.launches() if not launch.over]

    def of_run(self, folder: Path) -> Launch | None:
        """The last launch that worked on a run."""
        return next((launch for launch in self.launches() if launch.run == folder.name), None)

    def get(self, launch: str) -> Launch:
        return self._find(launch).launch

    def cancel(self, launch: str) -> Launch:
        self._find(launch).cancel()
        return self.get(launch)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for each in self._watched:
            each.cancel()
        for each in self._watched:
            each.ended.wait()

    def _find(self, launch: str) -> _Watched:
        with self._lock:
            if found := next((each for each in self._watched if each.launch.id == launch), None):
                return found
        raise Missing("this server has no such launch", "It may have been restarted. Look in the list of runs.")

    def _begin(self, name: str, mode: Mode, work: Work, folder: Path | None = None) -> Launch:
        inside(results_folder())
        watched = _Watched(name, mode, threading.Event(), folder.name if folder else None)
        with self._lock:
            active = self.active()
            if self._closed or len(active) >= MOST_AT_ONCE:
                raise Busy(f"{MOST_AT_ONCE} runs are going already, or the server is stopping", "Try again later.")
            if folder and any(launch.run == folder.name for launch in active):
                raise Busy("this run is going already", "Wait for it to end.")
            threading.Thread(target=watched.work, args=[work]).start()
            self._remember(watched)
        return watched.launch

    def _remember(self, watched: _Watched) -> None:
        if len(self._watched) >= MOST_REMEMBERED:
            self._watched.remove(next(each for each in reversed(self._watched) if each.launch.over))
        self._watched.appendleft(watched)
