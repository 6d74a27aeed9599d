"""What every form of a report is made from."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from agent_eval.results.comparison import Analysis, ArmSummary, CellSummary, compare_arms
from agent_eval.results.records import TrialRecord
from agent_eval.results.run import Run, collector_paused
from agent_eval.results.tally import CellKey

Standing = Literal["failed", "error", "not run", "passed"]
WORST_FIRST: tuple[Standing, ...] = ("failed", "error", "not run", "passed")

_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")


class Failure(NamedTuple):
    """Trials that went wrong in the same words."""

    capability: str
    """Empty where the trial as a whole ended badly."""
    message: str
    trials: list[TrialRecord]


@dataclass(frozen=True)
class Report:
    run: Run
    analysis: Analysis

    @classmethod
    @collector_paused()
    def of(cls, run: Run) -> "Report":
        return cls(run, compare_arms(run.manifest, run.trials.values()))

    @cached_property
    def trials(self) -> list[TrialRecord]:
        """The last attempt at each trial, in the order of the run's scenarios, agents and arms."""
        return [trial for arms in self.scenarios.values() for cell in arms for trial in self.trials_of(cell)]

    @cached_property
    def scenarios(self) -> dict[str, tuple[CellSummary, ...]]:
        """Each scenario's cells, in the order of `analysis.arms`."""
        return {cells[0].scenario: cells for cells in zip(*(arm.cells for arm in self.analysis.arms), strict=True)}

    @cached_property
    def standings(self) -> dict[str, Standing]:
        """Each scenario as a test, which one failed trial fails."""
        return {name: min(map(standing, cells), key=WORST_FIRST.index) for name, cells in self.scenarios.items()}

    @property
    def as_suite(self) -> bool:
        """Whether the news is which scenarios failed, and not a comparison."""
        return self.run.manifest.suite or not self.analysis.comparisons

    @cached_property
    def several_agents(self) -> bool:
        return len(self.run.manifest.agents) > 1

    @property
    def hypotheses(self) -> list[str]:
        """The experiment's own, or else those of its first scenarios."""
        manifest = self.run.manifest
        stated = [manifest.hypothesis] if manifest.hypothesis else [each.hypothesis for each in manifest.scenarios]
        return [text.strip() for text in dict.fromkeys(stated) if text][:3]

    def trials_of(self, cell: CellSummary) -> list[TrialRecord]:
        return self._cells.get((cell.scenario, cell.agent, cell.arm), [])

    def arm(self, agent: str, name: str) -> ArmSummary:
        return next(arm for arm in self.analysis.arms if (arm.agent, arm.arm) == (agent, name))

    def label(self, agent: str, arm: str) -> str:
        """An arm's name, with its agent where the run has several."""
        return f"{arm} ({agent})" if self.several_agents else arm

    def trial_id(self, trial: TrialRecord) -> str:
        agent = f"{trial.agent}/" if self.several_agents else ""
        return f"{trial.scenario}/{agent}{trial.arm}/{trial.trial}"

    @cached_property
    def _cells(self) -> dict[CellKey, list[TrialRecord]]:
        cells = defaultdict(list)
        for key, trial in self.run.trials.items():
            cells[key[:3]].append(trial)
        return {key: sorted(trials, key=lambda trial: trial.trial) for key, trials in cells.items()}


def standing(cell: CellSummary) -> Standing:
    if cell.scored:
        return "passed" if cell.passed == cell.scored else "failed"
    return "error" if cell.errors else "not run"


def faults(trial: TrialRecord) -> Iterator[tuple[str, str]]:
    """Why a trial did not pass, as pairs of capability and message. A cause is given once."""
    if trial.status == "passed":
        return
    missed = [(each.name, each.message or each.status) for each in trial.grade.capabilities if each.status != "passed"]
    if trial.ending != "finished" or not missed:
        yield "", trial.reason or trial.status
        missed = [(name, message) for name, message in missed if not (trial.reason and message.endswith(trial.reason))]
    yield from missed


def failures(trials: Iterable[TrialRecord]) -> list[Failure]:
    """Grouped by capability and the first line of the message, the commonest first."""
    groups: dict[tuple[str, str], Failure] = {}
    for trial in trials:
        for capability, message in faults(trial):
            key = capability, _ADDRESS.sub("", message.lstrip().partition("\n")[0])
            if key not in groups:
                groups[key] = Failure(capability, message, [])
            groups[key].trials.append(trial)
    return sorted(groups.values(), key=lambda failure: -len(failure.trials))


def tally(standings: Iterable[Standing]) -> dict[Standing, int]:
    counts = Counter(standings)
    return {name: counts[name] for name in WORST_FIRST if counts[name]}
