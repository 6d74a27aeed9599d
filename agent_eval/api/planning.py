"""`plan`: what a run would be, and what it might cost. Nothing is spent."""

import statistics
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from agent_eval.api.options import Options
from agent_eval.api.places import results_folder
from agent_eval.core.pins import Pin
from agent_eval.results.planning import planned
from agent_eval.results.records import Manifest
from agent_eval.results.run import recent_runs
from agent_eval.runner.manifest import describe
from agent_eval.runner.schedule import Schedule
from agent_eval.runner.session import open_session
from agent_eval.spec.experiment import AnyExperiment

RUNS_CONSULTED = 20


@dataclass(frozen=True)
class Estimate:
    """For all of a run's trials, from earlier trials of the same scenarios and agents. None where there are none."""

    cost_usd: float | None
    agent_seconds: float | None
    based_on: int


@dataclass(frozen=True)
class Plan:
    name: str
    scenarios: list[str]
    agents: list[str]
    arms: list[str]
    hashes: dict[str, str]
    pins: list[Pin]
    trials: int
    """The most that the run can take."""
    rounds: int
    looks: list[int]
    detectable_effect: float | None
    estimate: Estimate
    warnings: list[str]


def plan_experiment(experiment: AnyExperiment, results: Path | None = None) -> Plan:
    manifest = describe(experiment, 0)
    Schedule(manifest)
    with open_session(experiment, Options().context(experiment.resources, lambda _: None)):
        pass  # Opening refuses an agent that is badly described, and a treatment that an agent cannot take.
    design, warnings = planned(manifest), []
    if design.treatments and design.detectable is None:
        warnings.append("no result could be significant with so few trials. Raise `trials`, or add scenarios.")
    elif design.detectable and design.detectable > 2 * design.margin:
        warnings.append(f"an effect near the margin of {design.margin:g} would be missed. Consider `trials: auto`.")
    return Plan(
        name=manifest.name,
        scenarios=list(design.scenarios),
        agents=[agent.key for agent in manifest.agents],
        arms=list(experiment.arms),
        hashes={" ".join(part): entry.hash for part, entry in manifest.parts().items()},
        pins=manifest.pins(),
        trials=design.rounds * len(design.scenarios) * max(len(manifest.agents), 1) * len(manifest.arms),
        rounds=design.rounds,
        looks=[look.rounds for look in design.looks],
        detectable_effect=design.detectable,
        estimate=estimate(manifest, design.rounds, results_folder(results)),
        warnings=warnings,
    )


def estimate(manifest: Manifest, rounds: int, results: Path) -> Estimate:
    wanted = {(scenario.name, agent.key) for scenario in manifest.scenarios for agent in manifest.agents}
    scenarios = {name for name, _ in wanted}
    alike = (run for run in recent_runs(results) if any(s.name in scenarios for s in run.manifest.scenarios))
    costs, seconds = defaultdict(list), defaultdict(list)
    for run in islice(alike, RUNS_CONSULTED):
        for key, record in run.trials.items():
            if key[:2] in wanted and record.status != "error":
                judged = (record.grade.usage and record.grade.usage.cost_usd) or 0
                cost = record.attempt.usage.cost_usd
                costs[key[:2]].append(None if cost is None else cost + judged)
                seconds[key[:2]].append(record.attempt.seconds)

    def total(samples: dict[tuple[str, ...], list[float | None]]) -> float | None:
        known = [[value for value in samples.get(pair, ()) if value is not None] for pair in wanted]
        return rounds * len(manifest.arms) * sum(map(statistics.fmean, known)) if known and all(known) else None

    return Estimate(total(costs), total(seconds), sum(map(len, seconds.values())))  # type: ignore[arg-type]
