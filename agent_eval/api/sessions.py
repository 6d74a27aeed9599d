"""Recorded live runs of chains, and beside them the trials that ran the same chains."""

import contextlib
import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from pydantic import JsonValue

from agent_eval.api.browsing import headings
from agent_eval.api.chains import recordings_folder
from agent_eval.api.confinement import inside, is_inside
from agent_eval.api.drafts import Draft, Drafts, UnknownRun, UnusableRun
from agent_eval.api.places import results_folder
from agent_eval.core.errors import InputError
from agent_eval.health.drafts import LONG_TEXT, Recording, read_recording, session_ids
from agent_eval.kinds.chain.scenario import ChainScenario
from agent_eval.kinds.chain.scoring import preview
from agent_eval.report.content import Report
from agent_eval.results.run import Run


@dataclass(frozen=True)
class Session:
    at: datetime
    entry_point: str
    input_preview: str
    trial: bool
    fault: str
    """What went wrong in it, or why no scenario can be drafted from it."""
    session_id: str | None = None
    run: str | None = None
    trial_id: str | None = None
    """A recording has a session id. A trial of a run has the other two."""


def list_sessions(include_trials: bool = False, limit: int = 100) -> list[Session]:
    """Newest first."""
    recorded = (session for session in _recorded() if include_trials or not session.trial)
    merged = heapq.merge(recorded, _trials() if include_trials else (), key=lambda each: each.at, reverse=True)
    return list(islice(merged, limit))


def recording(session_id: str) -> Recording:
    return read_recording(recordings_folder(), _own(session_id))


def draft_of(session_id: str) -> Draft:
    return Drafts().of(_own(session_id))


def usable_drafts(entry_point: str | None, limit: int) -> list[Draft]:
    return [draft for draft in Drafts().usable(entry_point, limit) if _is_own(draft.session_id)]


def newest_draft(entry_point: str | None) -> Draft:
    draft = Drafts().newest(entry_point)
    _own(draft.session_id)
    return draft


def _own(session_id: str) -> str:
    inside(recordings_folder() / f"{session_id}.json")
    return session_id


def _is_own(session_id: str) -> bool:
    return is_inside(recordings_folder() / f"{session_id}.json")


def _recorded() -> Iterator[Session]:
    for session_id in filter(_is_own, session_ids(recordings_folder())):
        try:
            found = recording(session_id)
        except (UnknownRun, UnusableRun):
            continue
        yield Session(
            found.at, found.trace.entry_point, found.input_preview, found.trial, found.fault() or "", session_id
        )


def _trials() -> Iterator[Session]:
    for heading in headings():
        run = Run(results_folder() / heading.folder)
        chains = {entry.name: entry.spec for entry in run.manifest.scenarios if entry.kind == ChainScenario.kind}
        with contextlib.suppress(InputError):  # The list of runs reports the damage.
            yield from _trials_of(Report.of(run), chains) if chains else ()


def _trials_of(report: Report, chains: dict[str, dict[str, JsonValue]]) -> Iterator[Session]:
    for trial in sorted(report.trials, key=lambda each: each.started, reverse=True):
        if spec := chains.get(trial.scenario):
            entry, given = str(spec["entry_point"]), preview(spec.get("input", {}), LONG_TEXT)
            run, name = report.run.folder.name, report.trial_id(trial)
            yield Session(trial.started, entry, given, True, trial.reason, run=run, trial_id=name)
