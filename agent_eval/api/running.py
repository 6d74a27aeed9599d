"""`run` and `resume`."""

import dataclasses
import errno
import os
import random
from collections.abc import Sequence
from pathlib import Path

from agent_eval.api.options import Observer, Options
from agent_eval.api.outcome import Outcome, conclude, resume_command
from agent_eval.api.places import open_run, results_folder
from agent_eval.api.preflight import preflight, require_agents
from agent_eval.api.working_files import changes_since, reload
from agent_eval.core.errors import FatalError, InputError
from agent_eval.core.findings import Finding
from agent_eval.results.records import Manifest, TrialRecord
from agent_eval.results.run import PINS, STOP, Run
from agent_eval.results.writer import RunWriter, require_empty, writing
from agent_eval.runner.executors import executor_for
from agent_eval.runner.loading import load
from agent_eval.runner.loop import Loop, Plan
from agent_eval.runner.manifest import describe, restore
from agent_eval.runner.schedule import Schedule
from agent_eval.runner.session import Session, open_session
from agent_eval.runner.signals import Signals
from agent_eval.spec.design import Design, Selection
from agent_eval.spec.experiment import AnyExperiment

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def load_experiment(
    paths: Paths, selection: Selection | None = None, observer: Observer | None = None
) -> AnyExperiment:
    """Read and pin an experiment, or scenario files and folders as a test suite."""
    listed = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    return load(listed, selection or Selection(), (observer or Observer()).resources())


def run_experiment(
    experiment: AnyExperiment, options: Options | None = None, observer: Observer | None = None
) -> Outcome:
    options, observer = options or Options(), observer or Observer()
    require_agents(experiment)
    if options.out:
        require_empty(options.out)
    if options.fail_on and len(experiment.arms) == 1:
        raise InputError("--fail-on needs a verdict, and there is no treatment", "Add one, or leave the option out.")
    manifest = _manifest(experiment, options)
    schedule = Schedule(manifest)
    with open_session(experiment, options.context(experiment.resources, observer.say, manifest.seed)) as session:
        with observer.preparing(session):
            manifest = preflight(session, manifest)
        with writing(options.out or results_folder(options.results) / manifest.id, new=True) as writer:
            experiment.resources.store.share(manifest.pins(), writer.folder / PINS)
            writer.save_manifest(manifest)
            return carry_out(session, schedule, writer, options, observer)


def _manifest(experiment: AnyExperiment, options: Options) -> Manifest:
    # Shards are started apart, and must still agree on the plan.
    fallback = 0 if options.shard else random.randrange(2**31)
    seed = next(seed for seed in (options.seed, experiment.seed, fallback) if seed is not None)
    labels = {**experiment.labels, **options.labels}
    if options.smoke:
        design = Design(trials=1, baseline=experiment.design.baseline, margin=experiment.design.margin)
        experiment = dataclasses.replace(experiment, scenarios=experiment.scenarios[:1], design=design)
        labels["smoke"] = "one trial for each agent and arm"
    update = {"max_cost": options.max_cost, "shard": options.shard, "labels": labels}
    return describe(experiment, seed).model_copy(update=update)


def resume(run: str | Path | Run, options: Options | None = None, observer: Observer | None = None) -> Outcome:
    """Finish a run from its own pinned content. Errors run again; every other finished trial stands."""
    options, observer = options or Options(), observer or Observer()
    with writing(open_run(run, options.results).folder, new=False) as writer:
        stored = Run(writer.folder)
        manifest, resources = stored.manifest, observer.resources()
        if "sandbox" in manifest.environment:
            from agent_eval.api.machine import clean

            clean()
        working = reload(stored, observer)
        changed = changes_since(manifest, working) if working else {}
        for part, how in changed.items():
            observer.say(f"Changed since the run began, which goes on with its own copy: {part}{how}")
        if working and not any(part.startswith(("agent", "arm")) for part in changed):
            resources = working.resources  # It holds the credentials that the files spell out and no run stores.
        options = dataclasses.replace(options.on_sandbox_of(manifest), max_cost=options.max_cost or manifest.max_cost)
        context = options.context(resources, observer.say, manifest.seed, _spent(stored))
        with open_session(restore(stored, resources), context) as session:
            with observer.preparing(session):
                findings = dict.fromkeys((*manifest.findings, *_moved(manifest, session)))
            writer.save_manifest(manifest.model_copy(update={"max_cost": options.max_cost, "findings": (*findings,)}))
            earlier = list(stored.trials.values())
            return carry_out(session, Schedule(manifest, earlier), writer, options, observer, earlier)


def _spent(run: Run) -> float:
    # An attempt that was graded twice is in two records, with the same evidence.
    usages = [*{record.evidence: record.attempt.usage for record in run.attempts}.values()]
    usages += [record.grade.usage for record in run.attempts if record.grade.usage]
    return sum(usage.cost_usd or 0 for usage in usages)


def _moved(manifest: Manifest, session: Session) -> list[Finding]:
    """Whatever the later trials will run on that the earlier ones did not."""
    findings = [
        Finding(
            rule="environment-changed",
            message=f"{label} was {manifest.environment[label]} when the run began, and {fact} when it was resumed",
            remedy="Arms are affected alike. Start a new run if the difference could matter.",
            severity="warns",
        )
        for label, fact in session.ready().items()
        if manifest.environment.get(label, fact) != fact
    ]
    for finding in findings:
        session.context.say(finding.message)
    return findings


def carry_out(
    session: Session,
    plan: Plan,
    writer: RunWriter,
    options: Options,
    observer: Observer,
    earlier: Sequence[TrialRecord] = (),
) -> Outcome:
    signals, run = Signals(observer.stop, writer.folder / STOP), Run(writer.folder)
    with executor_for(session, run, options.ray) as executor, signals.handled():
        loop = Loop(session, plan, executor, writer, signals, observer.progress, earlier)
        observer.started(run)
        try:
            loop.run()
            return conclude(Run(writer.folder), options.fail_on, stopped=loop.stopped, interrupted=signals.stop)
        except OSError as error:
            cause = "the disk is full" if error.errno == errno.ENOSPC else str(error)
            remedy = f"Finished trials are kept. Put it right, then: {resume_command(writer.folder)}"
            raise FatalError(f"the run cannot be saved: {cause}", remedy) from error
