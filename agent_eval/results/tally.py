"""Trial records, sorted into cells and counted."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

from agent_eval.results.records import TrialRecord

CellKey = tuple[str, str, str]
"""Scenario, agent and arm."""


class Measure(NamedTuple):
    read: Callable[[TrialRecord], float | None]
    span: float = 0
    """Its range, where it has one."""


MEASURES = {
    "score": Measure(lambda trial: trial.score, span=1),
    "seconds": Measure(lambda trial: trial.attempt.seconds),
    "input_tokens": Measure(lambda trial: trial.attempt.usage.input_tokens),
    "cached_tokens": Measure(lambda trial: trial.attempt.usage.cached_tokens),
    "output_tokens": Measure(lambda trial: trial.attempt.usage.output_tokens),
    "cost_usd": Measure(lambda trial: trial.attempt.usage.cost_usd),
}


class Counts(NamedTuple):
    passed: int = 0
    scored: int = 0
    errors: int = 0
    unrun: int = 0


class Sample:
    """Some trials, usually one cell's, out of a planned number."""

    def __init__(self, trials: list[TrialRecord], planned: int = 0) -> None:
        self.trials = trials
        self.scored = [trial for trial in trials if trial.status != "error"]
        self._passed = sum(trial.status == "passed" for trial in self.scored)
        self.errors = len(trials) - len(self.scored)
        self.unrun = max(planned - len(trials), 0)

    def passed(self, capability: str | None = None) -> int:
        """A scored trial that does not report the capability has failed it."""
        return self._passed if capability is None else self._capabilities[capability]

    def counts(self, capability: str | None) -> Counts:
        return Counts(self.passed(capability), len(self.scored), self.errors, self.unrun)

    def values(self, measure: Measure) -> list[float]:
        return [value for value in map(measure.read, self.scored) if value is not None]

    @cached_property
    def _capabilities(self) -> Counter[str]:
        names: list[str] = []
        for trial in self.scored:
            results = trial.grade.capabilities
            names += {each.name for each in results} - {each.name for each in results if each.status != "passed"}
        return Counter(names)


class Tally:
    """Records by cell, one for each trial. What it tells of the first N rounds does not depend on later ones."""

    def __init__(self, trials: Iterable[TrialRecord] = ()) -> None:
        self.cells: dict[CellKey, list[TrialRecord]] = defaultdict(list)
        self.leaks: dict[tuple[str, str, str], int] = {}
        """By agent, arm and the arm whose treatment it saw: the first round in which it did."""
        self._reported: dict[str, dict[str, int]] = defaultdict(dict)
        # Sorted, so that the order in which trials ended or shards were joined leaves no trace.
        for _, trial in sorted({trial.key: trial for trial in trials}.items()):
            self.add(trial)

    def add(self, trial: TrialRecord) -> None:
        number = trial.trial
        self.cells[trial.scenario, trial.agent, trial.arm].append(trial)
        for seen in trial.attempt.saw:
            leak = (trial.agent, trial.arm, seen)
            self.leaks[leak] = min(self.leaks.get(leak, number), number)
        if trial.status != "error":
            reported = self._reported[trial.scenario]
            for capability in trial.grade.capabilities:
                if number < reported.setdefault(capability.name, number):
                    reported[capability.name] = number

    def trials(self, scenario: str, agent: str, arm: str) -> list[TrialRecord]:
        return self.cells.get((scenario, agent, arm), [])

    def sample(self, scenario: str, agent: str, arm: str, rounds: int) -> Sample:
        return Sample([trial for trial in self.trials(scenario, agent, arm) if trial.trial <= rounds], rounds)

    def capabilities(self, scenario: str, rounds: float = float("inf")) -> list[str]:
        """Those that any scored trial of the scenario reported in the first rounds."""
        return [name for name, first in self._reported[scenario].items() if first <= rounds]
