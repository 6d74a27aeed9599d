"""A project's runs and their files, for a process that stays up: what has not changed is not read again."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Literal

from agent_eval.api import exploring
from agent_eval.api.confinement import Missing, inside, is_inside, require_no_way_out
from agent_eval.api.health import list_sets, read_health, read_note, save_note
from agent_eval.api.places import results_folder
from agent_eval.api.reading import show_trials
from agent_eval.core.errors import InputError
from agent_eval.core.evidence import OUTPUT, TRANSCRIPT
from agent_eval.core.text import clip
from agent_eval.health.assessment import Health
from agent_eval.health.jobs import NAME_LABEL, SET_LABEL, Job, being_written
from agent_eval.health.notes import NOTE
from agent_eval.health.store import Stamp, stamp, stored_jobs
from agent_eval.kinds.chain.proposals import DIFF, PROPOSAL, Proposal
from agent_eval.report import outline
from agent_eval.report.content import Report
from agent_eval.report.exhibits import Exhibit
from agent_eval.report.files import WRITERS
from agent_eval.results.run import MANIFEST, Run
from agent_eval.spec.editing import Conflict

PAGE_SIZE = 30
MOST_BASELINES = 50
DOWNLOADS = (*WRITERS, DIFF)
"""The rest of a run's folder is not served: its pins are copies of whole folders, hidden files and all."""

RunState = Literal["running", "finished", "unfinished", "damaged"]


@dataclass(frozen=True)
class Heading:
    id: str
    folder: str
    """Its name in the results folder, by which requests name the run."""
    name: str
    created: datetime
    health: bool
    versions: list[str]
    """The published agents that it tested, as NAME@VERSION."""


@dataclass(frozen=True)
class Verdict:
    headline: str
    tone: str


@dataclass(frozen=True)
class Summary:
    run: Heading
    state: RunState
    planned: int
    """The most trials that it can take."""
    counts: dict[str, int]
    """Its trials by status."""
    verdicts: list[Verdict]

    @property
    def passed(self) -> bool:
        return self.state == "finished" and self.counts.keys() == {"passed"}


@dataclass(frozen=True)
class RunList:
    runs: list[Summary]
    total: int
    pages: int


def headings() -> list[Heading]:
    """Newest first."""
    return sorted(_headings(results_folder()), key=lambda run: (run.created, run.folder), reverse=True)


def _headings(results: Path) -> Iterator[Heading]:
    for name in os.listdir(inside(results)) if results.is_dir() else ():
        try:
            yield _heading(results / name, stamp(os.path.join(results, name)))
        except (OSError, InputError):  # Whatever has no readable manifest is not a run.
            continue


@lru_cache(maxsize=100_000)
def _heading(folder: Path, _: Stamp) -> Heading:
    require_no_way_out(folder)
    manifest = Run(folder).manifest
    versions = [value for label, value in manifest.labels.items() if label.startswith("version of ")]
    name = manifest.labels.get(NAME_LABEL, manifest.name)
    return Heading(manifest.id, folder.name, name, manifest.created, SET_LABEL in manifest.labels, versions)


def list_runs(page: int = 1, search: str = "") -> RunList:
    found = [run for run in headings() if search.casefold() in " ".join([run.id, run.name, *run.versions]).casefold()]
    shown = found[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
    return RunList([summary(results_folder() / run.folder) for run in shown], len(found), -(-len(found) // PAGE_SIZE))


def last_runs() -> dict[str, Summary]:
    """The newest run of each published version."""
    newest = {version: run for run in reversed(headings()) for version in run.versions}
    return {version: summary(results_folder() / run.folder) for version, run in newest.items()}


def baselines_for(run: Heading) -> list[Heading]:
    """Earlier runs of the same name come first."""
    others = (other for other in headings() if other != run)
    return sorted(others, key=lambda other: (other.name != run.name, other.created > run.created))[:MOST_BASELINES]


def summary(folder: Path) -> Summary:
    found = _summary(folder, stamp(folder))
    return replace(found, state="running") if being_written(Run(folder)) else found


@lru_cache(maxsize=10_000)
def _summary(folder: Path, stamped: Stamp) -> Summary:
    heading = _heading(folder, stamped)
    try:
        report = _report(folder, stamped)
    except InputError as error:
        return Summary(heading, "damaged", 0, {}, [Verdict(f"{error.place}: {error.cause}", "error")])
    counts = dict(Counter[str](trial.status for trial in report.trials))
    verdicts = [Verdict(said.headline, said.tone) for said in outline.verdicts(report)]
    state: RunState = "finished" if report.analysis.finished else "unfinished"
    return Summary(heading, state, report.analysis.plan.most_trials, counts, verdicts)


def run_folder(name: str) -> Path:
    """A run in the project's results, by its folder's name, its id or `latest`."""
    folder = inside(results_folder() / name)
    if folder.parent != results_folder() or not (folder / MANIFEST).is_file():
        if not (found := next((run for run in headings() if name in (run.id, "latest")), None)):
            raise Missing(f"there is no run '{clip(name, 200)}'", "Choose one from the list of runs.")
        folder = results_folder() / found.folder
    require_no_way_out(folder)
    return folder


def report_of(name: str) -> Report:
    folder = run_folder(name)
    return _report(folder, stamp(folder))


@lru_cache(maxsize=2)
def _report(folder: Path, _: Stamp) -> Report:
    return Report.of(Run(folder))


def trial_of(report: Report, trial: str) -> Exhibit:
    try:
        found = show_trials(report, trial)
    except InputError as error:
        raise Missing(error.cause, error.remedy) from None
    if isinstance(found, list):
        raise Missing(f"'{trial}' names no single trial", "Give a whole id, such as SCENARIO/ARM/1.")
    return found


def evidence_file(run: str, trial: str, name: str) -> Path:
    report = report_of(run)
    exhibit = trial_of(report, trial)
    if name not in [file.name for file in exhibit.files]:
        raise Missing(f"the trial has no evidence '{clip(name, 200)}'", "Choose a file that the trial lists.")
    return inside(report.run.evidence(exhibit.trial).folder / name)


def downloads(folder: Path) -> dict[str, Path]:
    return {name: folder / name for name in DOWNLOADS if (folder / name).is_file()}


def download(run: str, name: str) -> Path:
    if not (path := downloads(run_folder(run)).get(name)):
        raise Missing(f"the run has no '{clip(name, 200)}'", f"A run's files are {', '.join(DOWNLOADS)}.")
    return path


def proposal_of(folder: Path) -> str:
    """The change to a chain that an exploration confirmed in this run, as a diff. Empty for any other run."""
    path = downloads(folder).get(DIFF)
    return path.read_text("utf-8", "replace") if path else ""


def apply_proposal(run: str) -> list[Path]:
    folder = run_folder(run)
    try:
        edits = Proposal.model_validate_json((folder / PROPOSAL).read_bytes()).edits
    except (OSError, ValueError):
        edits = []  # `apply` says what is wrong with it.
    for edit in edits:
        inside(os.path.abspath(folder / edit.file))
    return exploring.apply(folder)


def health_sets() -> list[Job]:
    return [job for job in list_sets(inside(results_folder())) if is_inside(results_folder() / job.folder)]


def standings() -> Iterator[Health]:
    """Of each set's latest job."""
    for job in health_sets():
        with contextlib.suppress(InputError):  # The job's own page says what is wrong with it.
            yield health_of(job.folder)


def job_folder(name: str) -> Path:
    """A health job's folder, by its name or id; or the latest job of a set."""
    jobs = reversed(stored_jobs(inside(results_folder())))
    if not (job := next((job for job in jobs if name in (job.id, job.folder, job.set, "latest")), None)):
        raise Missing(f"there is no health job or set '{clip(name, 200)}'", "Run a health check first.")
    return run_folder(job.folder)


def health_of(name: str) -> Health:
    """It quotes replies from two jobs and notes from several, so none of those may be links out of the project."""
    health = read_health(job_folder(name).name)
    for noted in health.known_causes:
        run_folder(noted)
    for job in filter(None, (health.job, health.reference)):
        run = Run(run_folder(job.folder))
        quoted = {(pair.now.scenario, s.trial) for pair in health.breakdown for s in (pair.now, pair.before) if s}
        for record in run.trials.values() if job.score is not None else ():
            for file in (OUTPUT, TRANSCRIPT) if (record.scenario, record.trial) in quoted else ():
                inside(run.evidence(record).folder / file)
    return health


def save_note_over(name: str, text: str, base: str | None) -> None:
    """`base` is the note as it was read. Browsers drop the carriage returns from it."""
    folder = job_folder(name)
    if base is not None and (folder / NOTE).exists() and read_note(folder.name).split() != base.split():
        raise Conflict("the note has changed meanwhile", "Copy your text, and load the page again.")
    save_note(folder.name, text)
