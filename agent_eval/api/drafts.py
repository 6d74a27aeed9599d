"""`draft`: a scenario from a live run, and tighter expectations from repeated ones. Only `save` writes."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from agent_eval.api.chains import recordings_folder
from agent_eval.api.places import open_run, project_folder
from agent_eval.core.errors import InputError
from agent_eval.health.drafts import Recording, UnknownRun, UnusableRun, drafted, read_recording, session_ids
from agent_eval.health.drafts_tighten import FEWEST_RUNS, Suggestion, suggestions
from agent_eval.kinds.chain.loading import find_chain, require_entry_point
from agent_eval.kinds.chain.running import with_all_agents
from agent_eval.kinds.chain.scenario import ChainScenario
from agent_eval.kinds.chain.trace import TRACE, Trace
from agent_eval.results.run import Run
from agent_eval.spec import editing
from agent_eval.spec.design import CONTROL
from agent_eval.spec.document import Resources, shown

__all__ = ["Draft", "Drafts", "UnknownRun", "UnusableRun", "tighten"]

MOST_LISTED = 50


@dataclass(frozen=True)
class Draft:
    session_id: str
    at: datetime
    entry_point: str
    input_preview: str
    scenario: dict[str, Any]

    @property
    def text(self) -> str:
        return editing.dumped(self.scenario)


class Drafts:
    """The drafts that a project's recordings give. `chain` settles an entry point that several chains have."""

    def __init__(self, project: Path | None = None, recordings: Path | None = None, chain: str | None = None) -> None:
        self._project = project or project_folder()
        self._folder = recordings or recordings_folder(project)
        self._chain = chain
        self._resources = Resources()
        self.passed_over: list[str] = []
        """Why each run that the last listing left out cannot be used."""

    def usable(self, entry_point: str | None = None, limit: int = 10) -> list[Draft]:
        """Newest first."""
        if not 1 <= limit <= MOST_LISTED:
            raise InputError(f"the limit {limit} is out of range", f"Give a number from 1 to {MOST_LISTED}.")
        return list(itertools.islice(self._usable(entry_point), limit))

    def newest(self, entry_point: str | None = None) -> Draft:
        """Raises UnknownRun when no run is usable."""
        if found := self.usable(entry_point, 1):
            return found[0]
        cause = f"{shown(self._folder)} has no usable run" + (f" of {entry_point}" if entry_point else "")
        remedy = "Record one with `agent-eval live`, or set AGENT_EVAL_RECORD for your own program."
        raise UnknownRun(cause, " ".join([*self.passed_over[:1], remedy]))

    def of(self, session_id: str) -> Draft:
        """Raises UnknownRun, or UnusableRun with the reason."""
        return self._draft(read_recording(self._folder, session_id))

    def save(self, draft: Draft, name: str | None = None) -> Path:
        """Write it to the project's scenarios. An existing file is never replaced."""
        name = name or draft.scenario["name"]
        if not re.fullmatch(r"\w[\w. -]{0,150}", name):
            raise InputError(f"'{name}' cannot name a scenario's file", "Use letters, digits and hyphens.")
        path = self._project / "scenarios" / f"{name}.yaml"
        editing.save(path, replace(draft, scenario=draft.scenario | {"name": name}).text, None)
        return path

    def _usable(self, entry_point: str | None) -> Iterator[Draft]:
        self.passed_over = []
        for session_id in session_ids(self._folder):
            try:
                recording = read_recording(self._folder, session_id)
                trace = recording.trace
                if entry_point in (None, trace.entry_point) and (not self._chain or trace.chain in (None, self._chain)):
                    yield self._draft(recording)
            except (UnknownRun, UnusableRun) as error:
                self.passed_over.append(f"Left out, as {error.cause}.")

    def _draft(self, recording: Recording) -> Draft:
        trace = recording.trace
        try:
            chain = find_chain(self._project, self._resources, trace.chain or self._chain, trace.entry_point)
            require_entry_point(chain, trace.entry_point)
        except InputError as error:
            if error.place:  # The chain's file is at fault, not the run.
                raise
            raise UnusableRun(f"the run {recording.session_id} cannot be used: {error.cause}", error.remedy) from None
        scenario = drafted(recording, with_all_agents(chain, self._resources))
        return Draft(recording.session_id, recording.at, trace.entry_point, recording.input_preview, scenario)


def tighten(runs: Sequence[str | Path | Run], results: Path | None = None) -> list[Suggestion]:
    """Suggestions from the control's passed trials. Runs are pooled where a scenario is the same in them."""
    scenarios: dict[tuple[str, str], tuple[ChainScenario, list[Trace]]] = {}
    for run in {run.folder.resolve(): run for run in (open_run(name, results) for name in runs)}.values():
        traces = {}
        for entry in run.manifest.scenarios:
            if entry.kind == ChainScenario.kind:
                known = scenarios.setdefault((entry.name, entry.hash), (ChainScenario.model_validate(entry.spec), []))
                traces[entry.name] = known[1]
        for record in run.trials.values():
            healthy = record.scenario in traces and record.arm == CONTROL and record.status == "passed"
            if healthy and (raw := run.evidence(record).read(TRACE)):
                traces[record.scenario].append(Trace.decoded(raw))
    if not any(len(seen) >= FEWEST_RUNS for _, seen in scenarios.values()):
        remedy = "Run it with --trials 10, or name more runs."
        raise InputError(f"no chain scenario has {FEWEST_RUNS} passed trials to learn from", remedy)
    return [suggestion for scenario, seen in scenarios.values() for suggestion in suggestions(scenario, seen)]
