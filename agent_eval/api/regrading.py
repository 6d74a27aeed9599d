"""`regrade`: saved evidence, today's graders, a new run."""

import dataclasses
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from agent_eval.api.options import Observer, Options
from agent_eval.api.outcome import Outcome
from agent_eval.api.places import open_run, results_folder
from agent_eval.api.preflight import REVISION, reviewed, suite_revision
from agent_eval.api.running import carry_out
from agent_eval.api.working_files import working_paths
from agent_eval.core.endings import POLICY, Ending
from agent_eval.core.errors import InputError
from agent_eval.core.outcomes import Grade
from agent_eval.core.text import counted
from agent_eval.results.records import TrialKey, TrialRecord
from agent_eval.results.run import PINS, Run
from agent_eval.results.writer import new_id, require_empty, writing
from agent_eval.runner.loading import load
from agent_eval.runner.manifest import restore, scenario_entry
from agent_eval.runner.session import open_session
from agent_eval.spec.document import shown
from agent_eval.spec.experiment import AnyExperiment


class _EachOnce:
    def __init__(self, keys: Iterable[TrialKey]) -> None:
        self._left = list(keys)[::-1]
        self.total = len(self._left)

    def next(self) -> TrialKey | None:
        return self._left.pop() if self._left else None

    def record(self, record: TrialRecord) -> None:
        pass

    def withdraw(self, scenario: str) -> None:
        pass


def regrade(run: str | Path | Run, options: Options | None = None, observer: Observer | None = None) -> Outcome:
    """No agent is called, and the original run is left as it is."""
    options, observer = options or Options(), observer or Observer()
    original = open_run(run, options.results)
    if options.out:
        require_empty(options.out)
    experiment = _with_todays_graders(original, observer)
    manifest = original.manifest.model_copy(
        update={
            "id": new_id(f"{original.manifest.name}-regraded"),
            "created": datetime.now(UTC),
            "sources": tuple(map(str, experiment.sources)),
            "folder": None,
            "regraded_from": original.manifest.id,
            "scenarios": tuple(map(scenario_entry, experiment.scenarios)),
        }
    )
    if REVISION in manifest.labels:
        manifest = manifest.model_copy(update={"labels": manifest.labels | {REVISION: suite_revision(manifest)}})
    options = options.on_sandbox_of(manifest)
    with open_session(experiment, options.context(experiment.resources, observer.say, manifest.seed)) as session:
        manifest = manifest.model_copy(update={"findings": tuple(reviewed(session).findings)})
        with writing(options.out or results_folder(options.results) / manifest.id, new=True) as writer:
            experiment.resources.store.share(manifest.pins(), writer.folder / PINS)
            records = [_ungraded(r) if POLICY[r.attempt.ending].scored else r for r in original.trials.values()]
            for record in records:
                writer.take(record, original.folder)
                writer.append(record)
            writer.save_manifest(manifest)
            plan = _EachOnce(record.key for record in records if record.grading_fault)
            return carry_out(session, plan, writer, options, observer, records)


def _ungraded(record: TrialRecord) -> TrialRecord:
    """What stands until the trial is graded, so that `resume` grades it after a stop and calls no agent for it."""
    update = {"status": "error", "reason": "not graded again yet", "score": None, "grade": Grade()}
    return record.model_copy(update={**update, "grading_fault": Ending.BROKEN})


def _with_todays_graders(run: Run, observer: Observer) -> AnyExperiment:
    paths = working_paths(run)
    observer.say(f"Taking the graders from {', '.join(map(shown, paths))}")
    working = load(paths, run.manifest.selection, observer.resources())
    today = {scenario.name: scenario for scenario in working.scenarios}
    experiment = restore(run, working.resources)
    scenarios = []
    for scenario in experiment.scenarios:
        if (current := today.get(scenario.name)) is None or current.kind != scenario.kind:
            raise InputError(f"the project no longer has the scenario '{scenario.name}'", "Restore its file.")
        # Today's scenario knows its place in the files; all that the agent met stays as the run pinned it.
        pinned = type(scenario).model_fields.keys() - scenario.grading - scenario.annotations
        scenarios.append(current.model_copy(update={name: getattr(scenario, name) for name in pinned}))
        if scenario_entry(scenarios[-1]).hash != scenario_entry(current).hash:
            observer.say(f"warning: {scenario.name} has changed in what the agent meets. Only a new run tests that.")
    if added := today.keys() - {scenario.name for scenario in scenarios}:
        observer.say(f"warning: the run has no trials of {counted(len(added), 'scenario')} that the files now have.")
    return dataclasses.replace(experiment, scenarios=scenarios, waive=working.waive, sources=working.sources)
