"""What follows from a run's design before any trial has run."""

from dataclasses import dataclass

from agent_eval.results.records import Manifest
from agent_eval.spec.design import MOST_TRIALS, Gate
from agent_eval.stats.quantiles import ALPHA, normal_critical, two_sided
from agent_eval.stats.sequential import Look, budget, detectable_effect, plan_looks


@dataclass(frozen=True)
class Planned:
    sequential: bool
    scenarios: tuple[str, ...]
    baseline: str
    treatments: tuple[str, ...]
    """Every arm but the baseline."""
    gates: tuple[Gate, ...]
    """What gets a verdict in each comparison: the whole experiment, as an empty gate, then the declared ones."""
    verdicts: int
    """How many verdicts share the run's chance of a false one."""
    margin: float
    looks: tuple[Look, ...]
    """A fixed design has one, at its end."""
    most_trials: int
    """Over all scenarios, agents, arms and shards."""

    @property
    def rounds(self) -> int:
        """The most trials of one cell."""
        return self.looks[-1].rounds

    @property
    def summary_alpha(self) -> float:
        """The chance of error for an interval that takes in all of an arm's trials, wherever the run stopped."""
        return two_sided(max(look.critical for look in self.looks)) if self.sequential else ALPHA

    @property
    def detectable(self) -> float | None:
        """The smallest overall effect that is found four times in five. None if no result could be significant."""
        if not (self.treatments and self.scenarios):
            return None
        return min(filter(None, (detectable_effect(len(self.scenarios), look) for look in self.looks)), default=None)

    @property
    def can_be_significant(self) -> bool:
        return self.detectable is not None


def planned(manifest: Manifest) -> Planned:
    design = manifest.design
    scenarios = tuple(scenario.name for scenario in manifest.scenarios)
    treatments = tuple(arm.name for arm in manifest.arms if arm.name != design.baseline)
    gates = tuple(dict.fromkeys((Gate(), *design.gates)))
    verdicts = len(manifest.agents) * len(treatments) * len(gates)
    alpha = ALPHA / max(verdicts, 1)
    if design.trials == "auto":
        strata = max(len(scenarios), 1)
        rounds = design.max_trials or min(budget(design.margin, strata), MOST_TRIALS)
        looks = plan_looks(rounds, strata, alpha, design.futility)
    else:
        looks = (Look(design.trials, normal_critical(alpha)),)
    return Planned(
        sequential=design.trials == "auto",
        scenarios=scenarios,
        baseline=design.baseline,
        treatments=treatments,
        gates=gates,
        verdicts=verdicts,
        margin=design.margin,
        looks=looks,
        most_trials=looks[-1].rounds * len(scenarios) * len(manifest.agents) * len(manifest.arms),
    )
