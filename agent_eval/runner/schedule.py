"""Which trial starts next: seeded, shuffled rounds, until the design asks for no more."""

import random
from collections.abc import Iterable, Iterator

from agent_eval.core.errors import InputError
from agent_eval.results.contrast import Contrast
from agent_eval.results.planning import Planned, planned
from agent_eval.results.records import Manifest, TrialKey, TrialRecord
from agent_eval.results.tally import CellKey, Tally
from agent_eval.stats.sequential import Look


class Schedule:
    """Hands out each trial once. Call it from one thread.

    Of the `finished` trials, those that ended in an error run again and the others stand.
    """

    def __init__(self, manifest: Manifest, finished: Iterable[TrialRecord] = ()) -> None:
        self._plan = planned(manifest)
        _refuse_impossible(manifest, self._plan)
        self._seed = manifest.seed
        self._as_written = manifest.suite
        self._agents = [agent.key for agent in manifest.agents]
        self._arms = [arm.name for arm in manifest.arms]
        self._cells = _share(manifest, self._plan.rounds)
        last = {record.key: record for record in finished}
        self._standing = {
            key
            for key, record in last.items()
            if record.status != "error" and key.trial in self._cells.get(key[:3], ())
        }
        self._tally = Tally(last[key] for key in self._standing if self._plan.sequential)
        self._unstarted = {cell: len(trials) for cell, trials in self._cells.items()}
        self.total = sum(self._unstarted.values())
        """The most trials that the run can come to, counting those that stand. It shrinks as arms stop."""
        self.recorded = len(self._standing)
        """How many of `total` have ended."""
        for key in self._standing:
            self._unstarted[key[:3]] -= 1
        self._running: set[TrialKey] = set()
        self._queue = self._trials()
        self._head: TrialKey | None = None
        self._peek()

    def next(self) -> TrialKey | None:
        """A trial to start. None when all is done, or when nothing may start until a running trial is recorded."""
        key, self._head = self._peek(), None
        if key:
            self._running.add(key)
            self._unstarted[key[:3]] -= 1
        return key

    def record(self, record: TrialRecord) -> None:
        """Take the last attempt at a trial that `next` gave out."""
        self._running.remove(record.key)
        self.recorded += 1
        if self._plan.sequential:
            self._tally.add(record)
        self._peek()

    def withdraw(self, scenario: str) -> None:
        """Start no more trials of a scenario. A sequential run then ends at the first look that lacks them."""
        self._close((scenario, agent, arm) for agent in self._agents for arm in self._arms)

    @property
    def done(self) -> bool:
        return self._peek() is None and not self._running

    def _peek(self) -> TrialKey | None:
        while self._head is None or self._head[:3] not in self._unstarted:
            self._head = next(self._queue, None)
            if self._head is None:
                break
        return self._head

    def _trials(self) -> Iterator[TrialKey | None]:
        """Every trial in order, with None for as long as a look waits for running trials."""
        done = 0
        for look in self._plan.looks:
            for number in range(done + 1, look.rounds + 1):
                if not self._unstarted:
                    return
                yield from self._round(number)
            done = look.rounds
            if done < self._plan.rounds:
                while self._running:
                    yield None
                self._stop_arms(look)

    def _round(self, number: int) -> list[TrialKey]:
        # Python keeps `random()` the same from version to version, which it does not promise of `shuffle`.
        draw = random.Random(f"{self._seed}/{number}").random
        # A test suite has no arms to interleave, and with fail_fast its order is part of what it says.
        order = list(self._cells) if self._as_written else sorted(self._cells, key=lambda _: draw())
        keys = (TrialKey(*cell, number) for cell in order if number in self._cells[cell])
        return [key for key in keys if key not in self._standing]

    def _stop_arms(self, look: Look) -> None:
        plan = self._plan
        for agent in self._agents:
            open_arms = {arm for _, its_agent, arm in self._unstarted if its_agent == agent} - {plan.baseline}
            contrasts = [Contrast.at(look, plan, self._tally, agent, arm) for arm in open_arms]
            stopped = {contrast.treatment for contrast in contrasts if not contrast.complete or contrast.settled}
            if stopped == open_arms:
                stopped.add(plan.baseline)
            self._close((scenario, agent, arm) for scenario in plan.scenarios for arm in stopped)

    def _close(self, cells: Iterable[CellKey]) -> None:
        self.total -= sum(self._unstarted.pop(cell, 0) for cell in cells)


def _share(manifest: Manifest, rounds: int) -> dict[CellKey, range]:
    """The trial numbers of each cell that fall to this shard.

    Shards are dealt one trial of every arm at a time, so that a slow or faulty machine cannot pass for an effect.
    """
    shard, shards = manifest.shard or (1, 1)
    blocks = [(scenario.name, agent.key) for scenario in manifest.scenarios for agent in manifest.agents]
    return {
        (*block, arm.name): range((shard - 1 - index * rounds) % shards + 1, rounds + 1, shards)
        for index, block in enumerate(blocks)
        for arm in manifest.arms
    }


def _refuse_impossible(manifest: Manifest, plan: Planned) -> None:
    if plan.sequential and manifest.shard:
        raise InputError(
            "a run with `trials: auto` cannot be sharded, because each look needs every trial so far",
            "Give a number with --trials, or run without --shard.",
        )
    if plan.sequential and not plan.treatments:
        raise InputError(
            "`trials: auto` stops at a verdict, and this run has no treatment to give one on",
            "Give a number of trials, or add a treatment.",
        )
