"""What each arm and each cell did by itself, over all of its trials. Unknown is None, never 0."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from agent_eval.results.records import AgentEntry, ScenarioEntry
from agent_eval.results.tally import MEASURES, Sample, Tally
from agent_eval.stats.means import Mean, mean, pass_at_k, pass_hat_k

MOST_TRIES = 10


class Share(NamedTuple):
    yes: int
    known: int


@dataclass(frozen=True, slots=True)
class CellSummary:
    scenario: str
    agent: str
    arm: str
    passed: int
    scored: int
    errors: int
    score: float | None
    capabilities: Mapping[str, int]
    """Passes out of `scored`, for every capability of the scenario."""


@dataclass(frozen=True)
class ArmSummary:
    agent: str
    model: str | None
    arm: str
    passed: int
    scored: int
    errors: int
    means: Mapping[str, Mean | None]
    """For `score`, `seconds` and each field of `Usage`, over the scored trials that report it."""
    weighted_score: float | None
    """The mean of the scenarios' mean scores, each by its `weight`."""
    cost_per_pass: float | None
    """None unless every scored trial has a cost and one passed."""
    pass_at_k: Mapping[int, float]
    """The chance of at least one pass in k trials, for each k up to 10 that every scored scenario has trials for."""
    pass_hat_k: Mapping[int, float]
    """The chance that all of k trials pass."""
    delivered: Share | None
    """Among the scored trials for which it is known."""
    used: Share | None
    cells: tuple[CellSummary, ...]

    @property
    def pass_rate(self) -> float | None:
        return self.passed / self.scored if self.scored else None


def summarise(
    tally: Tally, scenarios: Sequence[ScenarioEntry], agent: AgentEntry, arm: str, critical: float
) -> ArmSummary:
    cells = tuple(_cell(tally, scenario.name, agent.key, arm) for scenario in scenarios)
    sample = Sample([trial for scenario in scenarios for trial in tally.trials(scenario.name, agent.key, arm)])
    passed, costs = sample.passed(), sample.values(MEASURES["cost_usd"])
    counts = [(cell.passed, cell.scored) for cell in cells if cell.scored]
    tries = range(1, min(min((n for _, n in counts), default=0), MOST_TRIES) + 1)
    return ArmSummary(
        agent=agent.key,
        model=model_of([sample]) or agent.model,
        arm=arm,
        passed=passed,
        scored=len(sample.scored),
        errors=sample.errors,
        means={name: _mean(sample.values(measure), critical, measure.span) for name, measure in MEASURES.items()},
        weighted_score=_weighted_score(cells, scenarios),
        cost_per_pass=sum(costs) / passed if passed and len(costs) == len(sample.scored) else None,
        pass_at_k={k: pass_at_k(counts, k) for k in tries},
        pass_hat_k={k: pass_hat_k(counts, k) for k in tries},
        delivered=_share(trial.attempt.delivered for trial in sample.scored),
        used=_share(trial.attempt.used for trial in sample.scored),
        cells=cells,
    )


def model_of(samples: Iterable[Sample]) -> str | None:
    """The model that ran, if the trials name just one."""
    models = {trial.attempt.model for sample in samples for trial in sample.trials} - {None}
    return models.pop() if len(models) == 1 else None


def _cell(tally: Tally, scenario: str, agent: str, arm: str) -> CellSummary:
    sample = Sample(tally.trials(scenario, agent, arm))
    scores = sample.values(MEASURES["score"])
    return CellSummary(
        scenario=scenario,
        agent=agent,
        arm=arm,
        passed=sample.passed(),
        scored=len(sample.scored),
        errors=sample.errors,
        score=fmean(scores) if scores else None,
        capabilities={name: sample.passed(name) for name in tally.capabilities(scenario)},
    )


def _mean(values: Sequence[float], critical: float, span: float) -> Mean | None:
    found = mean(values, critical, span)
    return found and found.clipped(0, span or float("inf"))


def _weighted_score(cells: Sequence[CellSummary], scenarios: Sequence[ScenarioEntry]) -> float | None:
    scores = [
        (cell.score, entry.weight) for cell, entry in zip(cells, scenarios, strict=True) if cell.score is not None
    ]
    total = sum(weight for _, weight in scores)
    return sum(score * weight for score, weight in scores) / total if total else None


def _share(flags: Iterable[bool | None]) -> Share | None:
    known = [flag for flag in flags if flag is not None]
    return Share(sum(known), len(known)) if known else None
