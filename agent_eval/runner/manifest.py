"""An experiment as a run stores it, and back."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from agent_eval import __version__
from agent_eval.core.pins import fingerprint
from agent_eval.kinds import kind_named
from agent_eval.results.records import AgentEntry, ArmEntry, Manifest, ScenarioEntry
from agent_eval.results.run import PINS, Run
from agent_eval.results.writer import new_id
from agent_eval.spec.document import Resources, Spec
from agent_eval.spec.experiment import AnyExperiment, Experiment
from agent_eval.spec.parts import Scenario


def describe(experiment: AnyExperiment, seed: int) -> Manifest:
    return Manifest(
        id=new_id(experiment.name),
        name=experiment.name,
        sources=tuple(map(str, experiment.sources)),
        selection=experiment.selection,
        created=datetime.now(UTC),
        version=__version__,
        seed=seed,
        design=experiment.design,
        suite=experiment.suite,
        hypothesis=experiment.hypothesis,
        scenarios=tuple(map(scenario_entry, experiment.scenarios)),
        agents=tuple(
            AgentEntry(name=a.label or a.name, key=a.key, model=a.model, effort=a.effort, **_pinned(a, {"label"}))
            for a in experiment.agents
        ),
        arms=tuple(ArmEntry(name=name, **_pinned(arm, {"placebo"})) for name, arm in experiment.arms.items()),
        labels=experiment.labels,
    )


def scenario_entry(scenario: Scenario) -> ScenarioEntry:
    return ScenarioEntry(
        name=scenario.name,
        kind=scenario.kind,
        file=scenario.file,
        prompt=scenario.task(),
        hypothesis=scenario.hypothesis,
        tags=scenario.tags,
        weight=scenario.importance(),
        metadata=scenario.notes(),
        **_pinned(scenario, scenario.annotations),
    )


def _pinned(spec: Spec, unhashed: set[str]) -> dict[str, Any]:
    hashed, pins = fingerprint(spec, unhashed)
    return {"hash": hashed, "pins": pins, "spec": spec.model_dump(mode="json", by_alias=True)}


def restore(run: Run, resources: Resources) -> AnyExperiment:
    """The experiment as it was when the run began, from the run's folder alone."""
    manifest = run.manifest
    resources.store.adopt(run.folder / PINS)
    kind = kind_named(manifest.scenarios[0].kind)
    sources = tuple(map(Path, manifest.sources))
    return Experiment(
        name=manifest.name,
        scenarios=[kind_named(entry.kind).scenario.model_validate(entry.spec) for entry in manifest.scenarios],
        agents=[kind.agent.model_validate(entry.spec) for entry in manifest.agents],
        arms={entry.name: kind.treatment.model_validate(entry.spec) for entry in manifest.arms},
        design=manifest.design,
        resources=resources,
        project=sources[0].parent.parent if sources else Path.cwd(),
        sources=sources,
        selection=manifest.selection,
        suite=manifest.suite,
        hypothesis=manifest.hypothesis,
        seed=manifest.seed,
        labels=manifest.labels,
    )
