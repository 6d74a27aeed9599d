"""The one place where trial records become the numbers that reports show."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

from agent_eval.results.contrast import Contrast, Row, Sides, Verdict, last_look
from agent_eval.results.planning import Planned, planned
from agent_eval.results.records import Manifest, TrialRecord
from agent_eval.results.summaries import ArmSummary, CellSummary, Share, model_of, summarise
from agent_eval.results.tally import MEASURES, CellKey, Measure, Sample, Tally
from agent_eval.spec.design import Design, Gate
from agent_eval.stats import rates
from agent_eval.stats.means import Mean, mean_difference
from agent_eval.stats.quantiles import ALPHA, normal_critical, two_sided
from agent_eval.stats.sequential import Look

__all__ = [
    "Analysis",
    "ArmSummary",
    "CellSummary",
    "Comparison",
    "Planned",
    "Row",
    "Saturated",
    "Share",
    "Verdict",
    "compare_arms",
    "compare_records",
    "planned",
]


@dataclass(frozen=True)
class Comparison:
    """One agent's treatment against its baseline."""

    rows: tuple[Row, ...]
    """The whole experiment, the gates on a capability alone, then each scenario followed by its capabilities."""
    rounds: int
    """The rounds that were analysed. A sequential run may hold later trials, which do not count."""
    threshold: float
    """The p-value that a verdict needs. Every interval here has the level 1 - threshold."""
    finished: bool
    """Whether the design asks for no more trials of this arm."""
    differences: Mapping[str, Mean | None]
    """Treatment less baseline, for the measures of `ArmSummary.means`. Without intervals while trials are unrun."""
    new_scenarios: rates.Interval | None
    """The effect on other scenarios like these. It needs 20 scenarios and every trial in."""
    errors_differ: bool
    """Whether one arm lost more trials to errors than chance explains."""
    notes: tuple[str, ...]
    """Sentences that belong beside the verdict."""

    @property
    def overall(self) -> Row:
        return self.rows[0]

    @property
    def gates(self) -> list[Row]:
        return [row for row in self.rows[1:] if row.verdict]


@dataclass(frozen=True)
class Saturated:
    """A scenario that an agent always failed (floor) or always passed (ceiling), in every arm."""

    agent: str
    scenario: str
    end: Literal["floor", "ceiling"]


@dataclass(frozen=True)
class Analysis:
    plan: Planned
    comparisons: tuple[Comparison, ...]
    """By agent, then treatment. Empty for a run with one arm."""
    arms: tuple[ArmSummary, ...]
    """By agent, then arm."""
    saturated: tuple[Saturated, ...]

    @property
    def rows(self) -> list[Row]:
        return [row for comparison in self.comparisons for row in comparison.rows]

    @property
    def finished(self) -> bool:
        """Whether every trial that the design asks for has a record, if only of an error."""
        if self.comparisons:
            return all(comparison.finished for comparison in self.comparisons)
        return all(cell.scored + cell.errors >= self.plan.rounds for arm in self.arms for cell in arm.cells)


def compare_arms(manifest: Manifest, trials: Iterable[TrialRecord]) -> Analysis:
    """Analyse a run, finished or not. Of several records of one trial, the last counts."""
    plan, tally = planned(manifest), Tally(trials)
    critical = normal_critical(plan.summary_alpha)
    arms: list[ArmSummary] = []
    comparisons: list[Comparison] = []
    saturated: list[Saturated] = []
    for agent in manifest.agents:
        summaries = {arm.name: summarise(tally, manifest.scenarios, agent, arm.name, critical) for arm in manifest.arms}
        arms += summaries.values()
        saturated += _saturated(list(summaries.values()))
        for arm in plan.treatments:
            contrast = replace(last_look(plan, tally, agent.key, arm), model=summaries[arm].model)
            finished = contrast.complete and (contrast.look == plan.looks[-1] or contrast.settled)
            comparisons.append(_compare(contrast, finished, _progress(contrast, plan, finished)))
    return Analysis(plan, tuple(comparisons), tuple(arms), tuple(saturated))


def compare_records(
    before: Iterable[TrialRecord], after: Iterable[TrialRecord], manifests: tuple[Manifest, Manifest] | None = None
) -> list[Comparison]:
    """Each agent and arm of one run against itself in an earlier run, on the scenarios that they share.

    `before` fills the `control_` fields. Runs of one agent each are paired whatever its name. Pass the two
    `manifests` where there are any: the second gives the margin, and a stopped run widens the intervals.
    """
    old, new = Tally(before), Tally(after)
    earlier, later = map(_samples, (old, new), manifests or (None, None))
    shared = _match(earlier, later)
    alpha = min((planned(manifest).summary_alpha for manifest in manifests or ()), default=ALPHA) / max(len(shared), 1)
    names = {scenario for scenario, _, _ in [*earlier, *later]}
    capabilities = {name: list(dict.fromkeys(new.capabilities(name) + old.capabilities(name))) for name in names}
    comparisons = []
    for (agent, arm), scenarios in shared.items():
        rounds = max(len(side.trials) + side.unrun for sides in scenarios.values() for side in sides)
        look, margin = Look(rounds, normal_critical(alpha)), (manifests[1].design if manifests else Design()).margin
        model = model_of(sides.treatment for sides in scenarios.values())
        contrast = Contrast(agent, arm, arm, scenarios, capabilities, look, margin, model=model)
        notes = ["The runs were not interleaved, so anything else that changed between them is part of the effect."]
        if len(scenarios) < len(names):
            notes.append(f"Only the scenarios in both runs count: {len(scenarios)} of {len(names)}.")
        comparisons.append(_compare(contrast, contrast.complete, notes))
    return comparisons


def _samples(tally: Tally, manifest: Manifest | None) -> dict[CellKey, Sample]:
    if manifest is None or manifest.design.trials == "auto":
        return {cell: Sample(trials) for cell, trials in tally.cells.items()}
    cells = product(manifest.scenarios, manifest.agents, manifest.arms)
    keys = [(scenario.name, agent.key, arm.name) for scenario, agent, arm in cells]
    return {key: tally.sample(*key, manifest.design.trials) for key in keys}


def _match(earlier: dict[CellKey, Sample], later: dict[CellKey, Sample]) -> dict[tuple[str, str], dict[str, Sides]]:
    """By the later run's agent and arm, then by scenario."""
    old, new = ({agent for _, agent, _ in samples} for samples in (earlier, later))
    renamed = {new.pop(): old.pop()} if len(old) == len(new) == 1 else {}
    shared: dict[tuple[str, str], dict[str, Sides]] = {}
    for (scenario, agent, arm), sample in later.items():
        if match := earlier.get((scenario, renamed.get(agent, agent), arm)):
            shared.setdefault((agent, arm), {})[scenario] = Sides(sample, match)
    return shared


def _compare(contrast: Contrast, finished: bool, notes: list[str]) -> Comparison:
    rows = {(gate.scenario, gate.capability): contrast.judged(gate) for gate in contrast.gates}
    parts = [(name, capability) for name in contrast.scenarios for capability in (None, *contrast.capabilities[name])]
    by_scenario = [rows.pop(part) if part in rows else contrast.row(*part) for part in parts]
    overall, critical = rows[None, None], contrast.look.critical
    errors_differ = _errors_differ(overall)
    if errors_differ:
        notes = [
            *notes,
            f"Errors differ by arm: {overall.treatment_errors} in '{overall.treatment}' and {overall.control_errors} "
            f"in '{overall.baseline}'. The lost trials may not be like the scored ones, so go by the bounds.",
        ]
    whole = contrast.complete and overall.difference is not None
    return Comparison(
        rows=(*rows.values(), *by_scenario),
        rounds=contrast.look.rounds,
        threshold=two_sided(critical),
        finished=finished,
        differences={name: _difference(contrast, measure) for name, measure in MEASURES.items()},
        new_scenarios=rates.new_scenarios(contrast.table(Gate()), critical) if whole else None,
        errors_differ=errors_differ,
        notes=tuple(notes),
    )


def _progress(contrast: Contrast, plan: Planned, finished: bool) -> list[str]:
    if not contrast.complete:
        return ["The run is unfinished, so intervals allow for any result of the trials that have not run."]
    where = f"round {contrast.look.rounds} of at most {plan.rounds}"
    if not finished:
        return [f"The run is unfinished. It is analysed at its last complete look, after {where}."]
    if contrast.look != plan.looks[-1]:
        return [f"Stopped early, after {where}. The interval allows for that, but the estimate tends to overstate."]
    return []


def _difference(contrast: Contrast, measure: Measure) -> Mean | None:
    values = [
        (treatment.values(measure), control.values(measure)) for treatment, control in contrast.scenarios.values()
    ]
    found = mean_difference(values, contrast.look.critical, measure.span)
    if found and not contrast.complete:
        return Mean(found.value)
    return found.clipped(-measure.span, measure.span) if found and measure.span else found


def _errors_differ(row: Row) -> bool:
    treatment, control = row.treatment_errors, row.control_errors
    cell = rates.Cell(treatment, treatment + row.treatment_n, control, control + row.control_n)
    return bool(cell.treatment_n and cell.control_n) and two_sided(rates.z_score(rates.tabulate([cell]))) < ALPHA


def _saturated(arms: Sequence[ArmSummary]) -> Iterator[Saturated]:
    if len(arms) < 2:
        return
    for cells in zip(*(arm.cells for arm in arms), strict=True):
        passed = sum(cell.passed for cell in cells)
        if all(cell.scored for cell in cells) and passed in (0, sum(cell.scored for cell in cells)):
            yield Saturated(cells[0].agent, cells[0].scenario, "ceiling" if passed else "floor")
