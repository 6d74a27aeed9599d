"""Which node runs which trial."""

from collections import Counter
from collections.abc import Mapping

from agent_eval.results.records import TrialKey


class Spread:
    """Trial N of a scenario runs on one node in every arm, so a slow or odd node weighs on all arms alike."""

    def __init__(self, arms: int) -> None:
        self._arms = arms
        self._nodes: dict[tuple[str, str, int], str] = {}
        self._owed: Counter[str] = Counter()

    def assign(self, key: TrialKey, slots: Mapping[str, int]) -> str:
        """`slots` has the nodes that are alive. A new group goes to the one with the least left to do for its size."""
        group = (key.scenario, key.agent, key.trial)
        if self._nodes.get(group) not in slots:
            self._nodes[group] = min(slots, key=lambda node: self._owed[node] / slots[node])
            self._owed[self._nodes[group]] += self._arms
        return self._nodes[group]

    def ended(self, node: str) -> None:
        self._owed[node] -= 1
