"""The triage tree: from what each agent did, now and in an earlier job, to the likely causes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from agent_eval.core.text import clip, counted
from agent_eval.health.bands import figure, reaches
from agent_eval.health.breakdown import AgentState, Miss
from agent_eval.health.changes import Changes

Symptom = Literal[
    "scenario-edited",
    "everything-at-once",
    "oscillation",
    "timeout",
    "crashed",
    "not-a-mapping",
    "schema-changed",
    "upstream-error",
    "routing",
    "not-called",
    "small-value-drops",
    "one-agent",
    "several-by-the-same-amount",
    "several-by-different-amounts",
    "same-expectation",
]

ADVICE: dict[Symptom, str] = {
    "scenario-edited": "The yardstick moved. Back out too tight an expectation, or accept it with --rebaseline.",
    "everything-at-once": "Look first at what they share: the set-up, the model's provider, a deployment.",
    "oscillation": "Look for a value that differs each time, such as a time or an id. "
    "Drop the expectation, or match its shape with ~regex.",
    "timeout": "Raise the scenario's timeout to 1.5 times the slowest call at least, and run it again.",
    "crashed": "Fix the error first: whatever follows it is a consequence.",
    "not-a-mapping": "Look for a lost format instruction, another model, or a changed return value.",
    "schema-changed": "Variance does not change a reply's shape. Read the history of its prompt, model and code.",
    "upstream-error": "This is a secondary symptom. Fix the agent that failed.",
    "routing": "See whether the can_call condition was tightened, or the value that it tests has moved.",
    "not-called": "See whether a can_call entry, or the call in your code, was removed.",
    "small-value-drops": "If the new replies are acceptable, loosen the expectation (~contains, ~in) or lower the "
    "scenario's weight.",
    "one-agent": "Compare its replies, and pass the breakdown to whoever last changed it.",
    "several-by-the-same-amount": "Suspect shared input or settings. Check the entry point's input and the routing.",
    "several-by-different-amounts": "Suspect a real loss of quality. Walk the chain from its first agent.",
    "same-expectation": "The agent's behaviour changed for several journeys. Act now.",
}


@dataclass(frozen=True)
class Cause:
    symptom: Symptom
    summary: str
    advice: str
    scenarios: tuple[str, ...]
    agents: tuple[str, ...] = ()


@dataclass(frozen=True)
class Pair:
    now: AgentState
    before: AgentState | None

    @property
    def change(self) -> float:
        """With nothing to compare, an agent is set against full marks."""
        earlier = self.before.score if self.before and self.before.score is not None else 100
        return 0 if self.now.score is None else self.now.score - earlier

    @property
    def dropped(self) -> bool:
        return reaches(self.change, "slightly down")

    @property
    def vanished(self) -> bool:
        """Whether it took part before, and does not now."""
        return bool(self.now.absence and self.before and not self.before.absence)

    @property
    def new_misses(self) -> list[Miss]:
        known = {miss.key for miss in self.before.missed} if self.before else ()
        return [miss for miss in self.now.missed if miss.key not in known]


@dataclass(frozen=True)
class Triage:
    pairs: Sequence[Pair]
    changes: Changes
    scenario_changes: dict[str, float]
    """Of the scenarios that both jobs scored."""
    change: float | None
    """Of the whole job. None when it is the first, or is not complete."""

    def causes(self) -> list[Cause]:
        """The widest explanation first, then faults in the order of the chain, then changed values."""
        return _merged([*self._edits(), *self._everything(), *self._faults(), *self._values(), *self._repeats()])

    def unrelated(self) -> list[str]:
        """Several scenarios that regressed at once, unless one agent of a chain is behind them all."""
        if not any(pair.now.in_chain for pair in self.pairs):
            return self._regressed if self._all_regressed else []
        behind: dict[str, set[str]] = {scenario: set() for scenario in self._regressed}
        for pair in self.pairs:
            if pair.dropped and pair.now.scenario in behind:
                behind[pair.now.scenario].add(pair.now.upstream or pair.now.agent)
        return self._regressed if len(behind) > 1 and not set.intersection(*behind.values()) else []

    @cached_property
    def _regressed(self) -> list[str]:
        unedited = (name for name in self.scenario_changes if name not in self.changes.scenarios)
        return [name for name in unedited if reaches(self.scenario_changes[name], "REGRESSED")]

    @property
    def _all_regressed(self) -> bool:
        return self.change is not None and len(self._regressed) == len(self.scenario_changes) > 1

    @cached_property
    def _slipped(self) -> list[Pair]:
        """Agents that answered in good shape, and worse than before."""
        return [pair for pair in self.pairs if pair.before and pair.dropped and not _fault(pair)]

    def _edits(self) -> Iterator[Cause]:
        for name, edits in self.changes.scenarios.items():
            if reaches(self.scenario_changes.get(name, 0), "slightly down") or reaches(self.change or 0, "declined"):
                yield cause("scenario-edited", f"The scenario was edited: {listed(edits, '; ')}", [name])

    def _everything(self) -> Iterator[Cause]:
        if self._all_regressed:
            yield cause("everything-at-once", f"All {len(self._regressed)} scenarios regressed", self._regressed)

    def _faults(self) -> Iterator[Cause]:
        faults = [fault for pair in self.pairs if (fault := _fault(pair))]
        yield from faults
        # A chain can also stop between its agents: in its own code, or at its limit of calls.
        explained = {fault.scenarios[0] for fault in faults if fault.symptom in ("timeout", "crashed")}
        for state in {pair.now.scenario: pair.now for pair in self.pairs}.values():
            if state.stopped and state.scenario not in explained:
                summary = f"The chain stopped: {clip(state.stopped, 300)}"
                yield cause("timeout" if state.timed_out else "crashed", summary, [state.scenario])

    def _values(self) -> Iterator[Cause]:
        by_agent: dict[str, list[Pair]] = defaultdict(list)
        for pair in self._slipped:
            by_agent[pair.now.agent].append(pair)
        if not by_agent:
            return
        scenarios = [pair.now.scenario for pair in self._slipped]
        details = listed((self._drill(pairs) for pairs in by_agent.values()), ". ")
        drops = [min(pair.change for pair in pairs) for pairs in by_agent.values()]
        if len(by_agent) == 1:
            yield cause("one-agent", f"One agent dropped. {details}", scenarios, by_agent)
        elif max(drops) - min(drops) < 1:
            summary = f"{len(drops)} agents dropped by the same {figure(-drops[0])} points. {details}"
            yield cause("several-by-the-same-amount", summary, scenarios, by_agent)
        else:
            summary = f"{len(drops)} agents dropped by different amounts. {details}"
            yield cause("several-by-different-amounts", summary, scenarios, by_agent)
        broken = self.changes.scenarios or any(pair.dropped and _fault(pair) for pair in self.pairs)
        if self.change is not None and not reaches(self.change, "REGRESSED") and len(by_agent) <= 2 and not broken:
            summary = "The drop is small and no agent is broken, as when a model words its replies a little differently"
            yield cause("small-value-drops", summary, scenarios, by_agent)

    def _drill(self, pairs: list[Pair]) -> str:
        """An agent's worst drop, and whether the scenario, the agent or its input is what changed."""
        pair = min(pairs, key=lambda pair: pair.change)
        now, before = pair.now, pair.before or pair.now
        if now.scenario in self.changes.scenarios:
            origin = "in an edited scenario"
        elif now.version != before.version:
            origin = "after its definition was edited"
        elif now.input != before.input:
            origin = "on changed input, so look upstream"
        else:
            origin = "on the same input" + ("" if self.changes.setup else " and set-up, so its model or data moved")
        misses = listed((f"{miss.key}: {clip(miss.detail, 200)}" for miss in pair.new_misses or now.missed), "; ")
        return f"{now.agent} fell {figure(-pair.change)} {origin}" + (f" ({misses})" if misses else "")

    def _repeats(self) -> Iterator[Cause]:
        failing: dict[tuple[str, str], list[str]] = defaultdict(list)
        for pair in self._slipped:
            for miss in pair.new_misses:
                failing[pair.now.agent, miss.key].append(pair.now.scenario)
        for (agent, key), scenarios in failing.items():
            if len(scenarios) > 1:
                summary = f"{agent}.{key} now fails in {counted(len(scenarios), 'scenario')}"
                yield cause("same-expectation", summary, scenarios, [agent])


def _fault(pair: Pair) -> Cause | None:
    """What is wrong with an agent whatever it did before, if anything is."""
    now = pair.now

    def found(symptom: Symptom, summary: str) -> Cause:
        return cause(symptom, f"{now.agent} {summary}", [now.scenario], [now.agent])

    if now.error:
        return found("crashed", f"failed: {clip(now.error, 300)}")
    if now.timed_out and (now.absence == "deadline" or not now.in_chain):
        return found("timeout", f"had not answered by the scenario's timeout{now.why and ': '}{now.why}")
    if now.absence and (now.score is not None or pair.vanished):
        symptoms: dict[str, Symptom] = {"routing": "routing", "upstream_error": "upstream-error"}
        return found(symptoms.get(now.absence, "not-called"), f"did not fire: {now.why}")
    if now.not_a_mapping:
        return found("not-a-mapping", "replied with something other than a mapping")
    if now.schema_issues:
        unedited = ", with its definition unchanged" if pair.before and pair.before.version == now.version else ""
        return found("schema-changed", f"broke its schema{unedited}: {listed(now.schema_issues)}")
    return None


def oscillation(scores: Sequence[float], jobs: Sequence[Sequence[AgentState]]) -> Cause:
    """Name the expectations that are met in some of the jobs and missed in others."""
    met = {(*state.place, key) for states in jobs for state in states for key in state.matched}
    flips = sorted(met & {(*state.place, miss.key) for states in jobs for state in states for miss in state.missed})
    summary = f"The score keeps swinging between {figure(min(scores))} and {figure(max(scores))}"
    keys = listed(dict.fromkeys(f"{agent}.{key}" for _, agent, key in flips))
    summary += f"; what flips is {keys}" if keys else ""
    return cause("oscillation", summary, (flip[0] for flip in flips), (flip[1] for flip in flips))


def cause(symptom: Symptom, summary: str, scenarios: Iterable[str], agents: Iterable[str] = ()) -> Cause:
    return Cause(symptom, summary, ADVICE[symptom], (*dict.fromkeys(scenarios),), (*dict.fromkeys(agents),))


def listed(items: Iterable[str], separator: str = ", ", most: int = 5) -> str:
    found = list(items)
    return separator.join(found[:most] + ([f"and {len(found) - most:,} more"] if len(found) > most else []))


def _merged(causes: list[Cause]) -> list[Cause]:
    """One fault that shows in several scenarios is one cause."""
    alike: dict[tuple[Symptom, str], list[Cause]] = defaultdict(list)
    for found in causes:
        alike[found.symptom, found.summary].append(found)
    return [replace(same[0], scenarios=tuple(name for c in same for name in c.scenarios)) for same in alike.values()]
