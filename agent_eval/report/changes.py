"""One run set against an earlier one: what differed between them, and what came of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from pydantic import JsonValue

from agent_eval.core.model import digest
from agent_eval.core.text import counted
from agent_eval.report import exports, outline
from agent_eval.report.content import Report, Standing
from agent_eval.report.exhibits import as_text, is_flat
from agent_eval.report.outline import SHORT_HASH, Block, Listing, Statement
from agent_eval.results.comparison import Comparison, compare_records
from agent_eval.results.records import Entry, Manifest


@dataclass(frozen=True)
class Difference:
    part: str
    """agent, arm or scenario, followed by each pin and setting of it that differs; or environment, label or design."""
    name: str
    before: str
    """Empty where only the later run has it, as `after` is where only the earlier one does."""
    after: str


@dataclass(frozen=True)
class Moved:
    scenario: str
    before: Standing
    after: Standing


@dataclass(frozen=True)
class Changes:
    before: str
    after: str
    agent_changed: bool
    suite_changed: bool
    differences: list[Difference]
    comparable: int
    """The scenarios that are the same in both runs. No other counts in `comparisons`."""
    not_comparable: dict[str, str]
    """Each of the other scenarios, and why."""
    moved: list[Moved]
    """Comparable scenarios that stand differently as tests."""
    comparisons: list[Comparison]
    """The earlier run fills the `control_` fields."""

    def data(self) -> dict[str, object]:
        return {**vars(self), "comparisons": list(map(exports.named_fields, self.comparisons))}

    def outline(self) -> list[Block]:
        names = [f"{each.overall.treatment} ({each.overall.agent})" for each in self.comparisons]
        named = list(zip(self.comparisons, names, strict=True))
        differences = [(each.part, each.name, each.before or "-", each.after or "-") for each in self.differences]
        moved = [(each.scenario, each.before, each.after) for each in self.moved]
        return [
            Statement(f"{self.after} against {self.before}", list(self._sentences())),
            *(
                outline.verdict(each, f"In {name}, the change" if names[1:] else "The change", "the earlier run")
                for each, name in named
            ),
            Listing("What differs", ("Part", "Name", "Before", "After"), differences),
            Listing("Not comparable", ("Scenario", "Why"), list(self.not_comparable.items())),
            Listing("Scenarios whose result changed", ("Scenario", "Before", "After"), moved),
            *(outline.effects(_differing(each), f"Where {name} differs", ("Before", "After")) for each, name in named),
        ]

    def _sentences(self) -> Iterator[str]:
        yield {
            (True, True): "Both the agent and the suite changed.",
            (True, False): "The agent changed, and the suite did not.",
            (False, True): "The suite changed, and the agent did not.",
            (False, False): "Neither the agent nor the suite changed.",
        }[self.agent_changed, self.suite_changed]
        if arms := [each.name for each in self.differences if each.part == "arm"]:
            yield f"Arms that differ: {outline.some(arms)}."
        if self.not_comparable:
            yield f"Left out as not comparable: {counted(len(self.not_comparable), 'scenario')}."
        if not self.comparisons:
            yield "The runs share no scenario, agent and arm, so there is nothing to compare."


def compare_reports(before: Report, after: Report) -> Changes:
    old, new = before.run.manifest, after.run.manifest
    earlier, later = ({scenario.name: scenario.hash for scenario in each.scenarios} for each in (old, new))
    same = {name for name, hashed in later.items() if earlier.get(name) == hashed}
    reasons = {
        (True, True): "it changed",
        (True, False): "only in the earlier run",
        (False, True): "only in the later run",
    }
    differences = list(_differences(old, new))
    return Changes(
        before=old.id,
        after=new.id,
        agent_changed=any(each.part == "agent" for each in differences),
        suite_changed=earlier != later,
        differences=differences,
        comparable=len(same),
        not_comparable={name: reasons[name in earlier, name in later] for name in earlier | later if name not in same},
        moved=[
            Moved(name, before.standings[name], standing)
            for name, standing in after.standings.items()
            if name in same and before.standings[name] != standing
        ],
        comparisons=compare_records(
            [trial for trial in before.trials if trial.scenario in same],
            [trial for trial in after.trials if trial.scenario in same],
            (_only(old, same), _only(new, same)),
        ),
    )


def _differing(comparison: Comparison) -> Comparison:
    return replace(comparison, rows=tuple(row for row in comparison.rows if row.verdict or row.difference != 0))


def _only(manifest: Manifest, names: set[str]) -> Manifest:
    return manifest.model_copy(update={"scenarios": tuple(each for each in manifest.scenarios if each.name in names)})


def _differences(old: Manifest, new: Manifest) -> Iterator[Difference]:
    earlier, later = old.parts(), new.parts()
    if len(old.agents) == len(new.agents) == 1:
        # A lone agent is the same one under another name or model, as it is for `compare_records`.
        earlier = {("agent", new.agents[0].key): earlier.pop(("agent", old.agents[0].key)), **earlier}
    for part, name in earlier | later:
        first, second = earlier.get((part, name)), later.get((part, name))
        if _short(first) != _short(second):
            yield Difference(part, name, _short(first), _short(second))
            if first and second:
                yield from _unequal("pin", _pins(first), _pins(second))
                yield from _unequal("setting", _settings(name, first), _settings(name, second))
    yield from _unequal("environment", *({"agent-eval": each.version, **each.environment} for each in (old, new)))
    yield from _unequal("label", old.labels, new.labels)
    yield from _unequal("design", *(each.design.model_dump(exclude={"gates"}) for each in (old, new)))


def _unequal(part: str, before: Mapping[str, object], after: Mapping[str, object]) -> Iterator[Difference]:
    for name in {**before, **after}:
        if before.get(name) != after.get(name):
            yield Difference(
                part, name, *("" if side.get(name) is None else str(side[name]) for side in (before, after))
            )


def _short(entry: Entry | None) -> str:
    return entry.hash[:SHORT_HASH] if entry else ""


def _pins(entry: Entry) -> dict[str, str]:
    """By name, since the same files have another path in another checkout."""
    pins: dict[str, str] = {}
    for pin in entry.pins:
        version = pin.hash[:SHORT_HASH] + (f" (commit {pin.commit[:SHORT_HASH]})" if pin.commit else "")
        name = pin.source if pin.name in pins else pin.name
        pins[name] = version
    return pins


def _settings(name: str, entry: Entry) -> dict[str, str]:
    """Each value of a definition. One that a line cannot show is named by its hash, unless pins stand for it."""
    shown = {key: value for key, value in entry.spec.items() if value is not None and not _is_pinned(value, entry)}
    return {
        f"{name}: {key}": as_text(value) if is_flat(value) else digest(value)[:SHORT_HASH]
        for key, value in shown.items()
    }


def _is_pinned(value: JsonValue, entry: Entry) -> bool:
    return not is_flat(value) and any(pin.hash in as_text(value) for pin in entry.pins)
