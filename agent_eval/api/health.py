"""`health`: run a scenario set as a job, and read its jobs, their health and their notes."""

import dataclasses
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from agent_eval.api.options import Observer, Options
from agent_eval.api.places import results_folder
from agent_eval.api.running import run_experiment
from agent_eval.core.errors import InputError, choices
from agent_eval.core.secrets import Secrets
from agent_eval.health import notes, wording
from agent_eval.health.assessment import Health, assess
from agent_eval.health.bands import DOWN, figure, reaches
from agent_eval.health.jobs import NAME_LABEL, SET_LABEL, Job, set_of
from agent_eval.health.store import alone, start_baseline, stored_jobs
from agent_eval.health.triage import listed
from agent_eval.health.webhook import Webhook, about_job
from agent_eval.runner.manifest import describe
from agent_eval.spec.design import CONTROL, Design
from agent_eval.spec.experiment import AnyExperiment

GATES = {band.lower().replace(" ", "-"): band for band in DOWN}


@dataclass(frozen=True)
class Watch:
    """What callers may ask of a health check, beside the options of any run."""

    arm: str | None = None
    """The arm of an experiment to watch. By default its baseline."""
    max_time: float | None = None
    rebaseline: bool = False
    fail_on: Collection[str] = ()
    """`slightly-down`, `declined` or `regressed`, each with the worse bands and until the set recovers; or `drift`."""
    webhook: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Checkup:
    health: Health
    folder: Path
    note: Path | None
    """The job's investigation note, if it has one."""
    exit_code: int
    problems: tuple[str, ...]
    """Why the exit code is not 0, and whatever else could not be done."""


def watched(experiment: AnyExperiment, arm: str | None = None) -> AnyExperiment:
    """The experiment as a health job runs it: one arm, a fixed number of trials, and every scenario to its end."""
    arm = arm or experiment.design.baseline
    if arm not in experiment.arms:
        raise InputError(f"there is no arm '{arm}'", choices(arm, experiment.arms, "arms"))
    name = listed(path.stem for path in experiment.sources) or experiment.name
    name += "" if arm == CONTROL else f" ({arm})"
    labels = {SET_LABEL: set_of(describe(experiment, 0), "" if experiment.suite else name), NAME_LABEL: name}
    trials = experiment.design.trials
    return dataclasses.replace(
        experiment,
        arms={arm: experiment.arms[arm]},
        design=Design(trials=Design().trials if trials == "auto" else trials, baseline=arm),
        suite=experiment.suite and not any(scenario.fails_fast() for scenario in experiment.scenarios),
        labels=experiment.labels | labels,
    )


def check_health(
    experiment: AnyExperiment,
    watch: Watch | None = None,
    options: Options | None = None,
    observer: Observer | None = None,
) -> Checkup:
    """Run a job and assess it. Raises `Busy` while another job of the same set runs, in any process."""
    watch, options, observer = watch or Watch(), options or Options(), observer or Observer()
    if options.out or options.shard or options.smoke:
        raise InputError("a health job is a whole run in the results folder", "Leave out `out`, `shard` and `smoke`.")
    webhook = _checked(watch, experiment)
    experiment, results = watched(experiment, watch.arm), results_folder(options.results)
    with alone(results, experiment.labels[SET_LABEL], f"a health check of {experiment.labels[NAME_LABEL]}"):
        with _time_cap(watch.max_time, observer.stop) as capped:
            outcome = run_experiment(experiment, options, observer)
        checkup = _conclude(results, outcome.run.manifest.id, watch, webhook)
    if checkup.health.job.state == "completed":
        return checkup
    problem = f"The job reached its time cap of {watch.max_time:g} s." if capped.is_set() else outcome.problem
    code = 130 if outcome.exit_code == 130 and not capped.is_set() else 3
    return dataclasses.replace(checkup, exit_code=code, problems=(problem, *checkup.problems))


def review_health(
    subject: AnyExperiment | str = "latest", watch: Watch | None = None, results: Path | None = None
) -> Checkup:
    """All that `check_health` does after its run, for a stored job or the latest of an experiment's set."""
    watch, experiment = watch or Watch(), None if isinstance(subject, str) else subject
    webhook = _checked(watch, experiment)
    name = subject if isinstance(subject, str) else watched(subject, watch.arm).labels[SET_LABEL]
    return _conclude(results_folder(results), name, watch, webhook)


def read_health(name: str = "latest", results: Path | None = None) -> Health:
    """A job's health as it stood then. `name` is a job's id or folder, a set for its latest job, or `latest`."""
    results = results_folder(results)
    return assess(results, _history(results, name))


def list_sets(results: Path | None = None) -> list[Job]:
    """The latest job of every set, newest first."""
    latest = {job.set: job for job in stored_jobs(results_folder(results))}
    return sorted(latest.values(), key=lambda job: job.created, reverse=True)


def read_note(name: str, results: Path | None = None) -> str:
    """A job's note as it was saved, or else a draft."""
    results = results_folder(results)
    jobs = _history(results, name)
    saved = notes.read(results / jobs[-1].folder)
    return wording.note(assess(results, jobs)) if saved is None else saved


def save_note(name: str, text: str, results: Path | None = None) -> None:
    results = results_folder(results)
    notes.save(results / _history(results, name)[-1].folder, text)


def _history(results: Path, name: str, problems: list[str] | None = None) -> list[Job]:
    """The jobs of one set, up to the one that is named. Runs that cannot be read are added to `problems`."""
    problems = [] if problems is None else problems
    jobs, word = stored_jobs(results, problems.append), Path(name).name
    job = next((job for job in reversed(jobs) if word in (job.id, job.folder, job.set, "latest")), None)
    if job is None:
        remedy = "Run `agent-eval health PATH` first. Other scenarios, filters or agents make another set."
        raise InputError(f"there is no health job or set '{name}' in {results}", "\n".join([remedy, *problems]))
    return [other for other in jobs[: jobs.index(job) + 1] if other.set == job.set]


def _checked(watch: Watch, experiment: AnyExperiment | None) -> Webhook | None:
    for gate in watch.fail_on:
        if gate not in (*GATES, "drift"):
            raise InputError(f"there is no band '{gate}' to fail on", choices(gate, [*GATES, "drift"], "bands"))
    if watch.webhook is None:
        if watch.headers:
            raise InputError("there are headers and no webhook", "Give --webhook too, or leave the headers out.")
        return None
    return Webhook.of(watch.webhook, watch.headers, experiment.resources.secrets if experiment else Secrets())


@contextmanager
def _time_cap(seconds: float | None, stop: threading.Event) -> Iterator[threading.Event]:
    reached = threading.Event()

    def end() -> None:
        reached.set()
        stop.set()

    timer = threading.Timer(seconds or 0, end)
    if seconds:
        timer.start()
    try:
        yield reached
    finally:
        timer.cancel()


def _conclude(results: Path, name: str, watch: Watch, webhook: Webhook | None) -> Checkup:
    problems: list[str] = []
    jobs = _history(results, name, problems)
    folder, complete = results / jobs[-1].folder, jobs[-1].state == "completed"
    if watch.rebaseline and complete:
        start_baseline(results, jobs[-1])
    elif watch.rebaseline:
        problems.append("The baseline was not moved, because the job is not complete.")
    health = assess(results, jobs)
    if complete and (not health.healthy or (health.noise and health.noise.reading == "drift")):
        notes.save_draft(folder, wording.note(health))
    if webhook and (failure := webhook.post(about_job(health))):
        problems.append(f"warning: {failure}. To post again, repeat the command with --job {health.job.id}")
    failed = [f"--fail-on {gate}: {reason}" for gate in watch.fail_on if (reason := _failure(health, gate))]
    code = 3 if watch.fail_on and not complete else int(bool(failed))
    note = folder / notes.NOTE
    return Checkup(health, folder, note if note.exists() else None, code, (*failed, *problems))


def _failure(health: Health, gate: str) -> str:
    """A fall fails its gate until it is mended or accepted, or running the job again would turn any build green."""
    if gate == "drift":
        return wording.noise_line(health.noise) if health.noise and health.noise.reading == "drift" else ""
    if health.change is not None and reaches(health.change, GATES[gate]):
        return health.line
    if health.unrecovered is not None and reaches(health.unrecovered, GATES[gate]):
        return f"the set is {figure(-health.unrecovered)} points below its healthy level. --rebaseline accepts that."
    return ""
