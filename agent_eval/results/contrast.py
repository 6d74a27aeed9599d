"""Two arms side by side at one look: the rows of the comparison, their verdicts, and whether to stop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import starmap
from typing import Literal, NamedTuple

from agent_eval.results.planning import Planned
from agent_eval.results.tally import Counts, Sample, Tally
from agent_eval.spec.design import CONTROL, Gate
from agent_eval.stats import rates
from agent_eval.stats.quantiles import two_sided
from agent_eval.stats.sequential import Look, futile

Verdict = Literal["helps", "hurts", "no effect", "undecided", "not delivered", "void"]


@dataclass(frozen=True, slots=True)
class Row:
    """A line of `comparison.csv`. The `control_` fields are the baseline's, and `_n` counts scored trials."""

    agent: str
    model: str | None
    treatment: str
    baseline: str
    scenario: str | None
    """None means all scenarios, or all that have the capability."""
    capability: str | None
    """None means the whole trial."""
    control_passed: int
    control_n: int
    treatment_passed: int
    treatment_n: int
    difference: float | None
    """The mean over scenarios. None when a cell has no scored trial."""
    low: float
    high: float
    verdict: Verdict | None
    """Only for the whole experiment and for gates."""
    fragile: bool | None
    """Whether the verdict depends on how the trials lost to errors would have ended. None without a verdict."""
    why: str
    """The reason for the verdict, as a sentence."""
    control_errors: int
    treatment_errors: int
    unrun: int
    """Trials of either arm that the design calls for and that have no record."""
    bound_low: float
    """With `bound_high`, the interval that holds however the lost and unrun trials would have ended."""
    bound_high: float
    p: float | None
    """Only beside a verdict with every trial in. Show it only with its comparison's `threshold`."""


class Leak(NamedTuple):
    round: int
    arm: str
    saw: str


class Measured(NamedTuple):
    treatment: Counts
    control: Counts
    difference: float | None
    limits: rates.Interval
    bounds: rates.Interval


class Sides(NamedTuple):
    treatment: Sample
    control: Sample


@dataclass(frozen=True)
class Contrast:
    agent: str
    treatment: str
    baseline: str
    scenarios: Mapping[str, Sides]
    capabilities: Mapping[str, Sequence[str]]
    """By scenario."""
    look: Look
    margin: float
    gates: Sequence[Gate] = (Gate(),)
    sequential: bool = False
    leak: Leak | None = None
    model: str | None = None

    @classmethod
    def at(cls, look: Look, plan: Planned, tally: Tally, agent: str, arm: str) -> "Contrast":
        """An arm against the baseline, on the trials up to a look."""
        arms = (arm, plan.baseline)
        leaks = [Leak(tally.leaks[agent, *pair], *pair) for pair in (arms, arms[::-1]) if (agent, *pair) in tally.leaks]
        return cls(
            agent=agent,
            treatment=arm,
            baseline=plan.baseline,
            scenarios={
                name: Sides(*(tally.sample(name, agent, side, look.rounds) for side in arms)) for name in plan.scenarios
            },
            capabilities={name: tally.capabilities(name, look.rounds) for name in plan.scenarios},
            look=look,
            margin=plan.margin,
            gates=plan.gates,
            sequential=plan.sequential,
            leak=min(leaks, default=None),
        )

    @cached_property
    def complete(self) -> bool:
        """Whether every trial up to the look has a record."""
        return not any(side.unrun for sides in self.scenarios.values() for side in sides)

    @cached_property
    def settled(self) -> bool:
        """Whether a sequential run stops the arm here, at a complete look."""
        if self.leak and self.leak.round <= self.look.rounds:
            return True
        return all(self._settles(gate) for gate in self.gates)

    def row(self, scenario: str | None = None, capability: str | None = None) -> Row:
        """The numbers for a part of the experiment, with no verdict."""
        treatment, control, difference, limits, bounds = _measure(
            self._counts(scenario, capability), self.look.critical
        )
        return Row(
            agent=self.agent,
            model=self.model,
            treatment=self.treatment,
            baseline=self.baseline,
            scenario=scenario,
            capability=capability,
            control_passed=control.passed,
            control_n=control.scored,
            treatment_passed=treatment.passed,
            treatment_n=treatment.scored,
            difference=difference,
            low=limits.low,
            high=limits.high,
            verdict=None,
            fragile=None,
            why="",
            control_errors=control.errors,
            treatment_errors=treatment.errors,
            unrun=treatment.unrun + control.unrun,
            bound_low=bounds.low,
            bound_high=bounds.high,
            p=None,
        )

    def judged(self, gate: Gate) -> Row:
        row = self.row(gate.scenario, gate.capability)
        verdict, why = self._invalid(gate) or self._read(row, gate)
        bounded = rates.verdict(rates.Interval(row.bound_low, row.bound_high), self.margin)
        fragile = verdict in ("helps", "hurts", "no effect") and verdict != bounded
        if fragile:
            why += f" It is fragile: trials lost to errors ({row.control_errors + row.treatment_errors}) could undo it."
        p = None if row.unrun or row.difference is None else two_sided(rates.z_score(self.table(gate)))
        return replace(row, verdict=verdict, why=why, fragile=fragile, p=p)

    def table(self, gate: Gate) -> rates.Table:
        return rates.tabulate(starmap(_cell, self._counts(gate.scenario, gate.capability)))

    def _counts(self, scenario: str | None, capability: str | None) -> tuple[tuple[Counts, Counts], ...]:
        return tuple((t.counts(capability), c.counts(capability)) for t, c in self._scope(scenario, capability))

    def _scope(self, scenario: str | None, capability: str | None) -> list[Sides]:
        if scenario is not None:
            return [self.scenarios[scenario]] if scenario in self.scenarios else []
        return [
            sides for name, sides in self.scenarios.items() if capability is None or self._may_have(name, capability)
        ]

    def _may_have(self, scenario: str, capability: str) -> bool:
        # Nothing is known of a scenario with no scored trial, and leaving it out could narrow the interval.
        known = self.capabilities[scenario]
        return capability in known if known else not any(side.scored for side in self.scenarios[scenario])

    def _settles(self, gate: Gate) -> bool:
        # Read from the interval: two arms stuck at the floor are undecided, but more trials would teach nothing.
        row = self.row(gate.scenario, gate.capability)
        decided = rates.verdict(rates.Interval(row.low, row.high), self.margin) != "undecided"
        return decided or self._futile(row, gate) or self._undelivered(gate) is not None

    def _futile(self, row: Row, gate: Gate) -> bool:
        boundary = self.look.futility
        return boundary is not None and row.difference is not None and futile(self.table(gate), self.margin, boundary)

    def _undelivered(self, gate: Gate) -> str | None:
        """An arm whose treatment arrived in none of the trials for which that is known."""
        scope = self._scope(gate.scenario, gate.capability)
        for side, arm in enumerate((self.treatment, self.baseline)):
            known = {trial.attempt.delivered for sides in scope for trial in sides[side].scored} - {None}
            if arm != CONTROL and known == {False}:
                return arm
        return None

    def _invalid(self, gate: Gate) -> tuple[Verdict, str] | None:
        if self.leak:
            return "void", f"A trial of '{self.leak.arm}' saw the treatment '{self.leak.saw}', which it should lack."
        if arm := self._undelivered(gate):
            return "not delivered", f"The treatment '{arm}' never reached the model, so its effect was not tested."
        return None

    def _read(self, row: Row, gate: Gate) -> tuple[Verdict, str]:
        if self.sequential and not self.complete:
            return "undecided", f"The run has not reached its first look, after round {self.look.rounds}."
        verdict = rates.verdict(rates.Interval(row.low, row.high), self.margin)
        passed, scored = row.control_passed + row.treatment_passed, row.control_n + row.treatment_n
        whole = row.difference is not None and not row.unrun
        if passed in (0, scored) and (whole or verdict == "no effect"):
            end = "ceiling: every trial passed" if passed else "floor: no trial passed"
            if gate.capability and not any(gate.capability in names for names in self.capabilities.values()):
                end = f"floor: no trial reported '{gate.capability}'"
            return "undecided", f"Both arms are at the {end}, so this could not show a difference."
        margin = f"{self.margin * 100:g} points"
        return verdict, {
            "helps": "The whole interval lies above zero.",
            "hurts": "The whole interval lies below zero.",
            "no effect": f"Any effect is smaller than the margin of {margin}.",
        }.get(verdict) or self._doubt(row, gate, margin)

    def _doubt(self, row: Row, gate: Gate, margin: str) -> str:
        if row.unrun:
            return f"The run is unfinished, and the interval allows for any result of the trials to come ({row.unrun})."
        if not self._scope(gate.scenario, gate.capability):
            return "No scenario of this run matches."
        if row.difference is None:
            return "A cell has no scored trial, so the interval allows for any result of the lost trials."
        if self._futile(row, gate):
            return f"An effect of {margin} is unlikely, but not ruled out."
        return f"The interval holds both zero and an effect of {margin}."


def _cell(treatment: Counts, control: Counts) -> rates.Cell:
    return rates.Cell(treatment.passed, treatment.scored, control.passed, control.scored)


@lru_cache(maxsize=4096)
def _measure(scenarios: tuple[tuple[Counts, Counts], ...], critical: float) -> Measured:
    """Errors are left out of the interval, since no treatment causes them.

    Unrun trials are not: whoever stopped the run may have chosen the moment by its results.
    """
    if not scenarios:
        return Measured(Counts(), Counts(), None, rates.Interval(-1.0, 1.0), rates.Interval(-1.0, 1.0))
    treatment, control = (Counts(*map(sum, zip(*arm, strict=True))) for arm in zip(*scenarios, strict=True))
    bounds = rates.bounds([(_cell(t, c), t.unrun + t.errors, c.unrun + c.errors) for t, c in scenarios], critical)
    if not all(side.scored + side.unrun for sides in scenarios for side in sides):
        return Measured(treatment, control, None, bounds, bounds)
    limits = rates.bounds([(_cell(t, c), t.unrun, c.unrun) for t, c in scenarios], critical)
    widest = rates.Interval(min(bounds.low, limits.low), max(bounds.high, limits.high))
    if not all(t.scored and c.scored for t, c in scenarios):
        return Measured(treatment, control, None, widest, widest)
    return Measured(treatment, control, rates.estimate(rates.tabulate(starmap(_cell, scenarios))), limits, widest)


def last_look(plan: Planned, tally: Tally, agent: str, arm: str) -> Contrast:
    """The look at which an arm is analysed: the first that settles it, or else the last complete one.

    The looks are replayed from the records, so filled-in errors and changed grades count as if they had been there
    from the start. Before any look is complete it is the first.
    """
    current = Contrast.at(plan.looks[0], plan, tally, agent, arm)
    for look in plan.looks[1:]:
        if not current.complete or current.settled:
            break
        following = Contrast.at(look, plan, tally, agent, arm)
        if not following.complete:
            break
        current = following
    return current
