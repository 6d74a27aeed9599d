"""The ways in which a chain scenario can be true and still tell nothing, or raise false alarms."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from agent_eval.core.errors import choices
from agent_eval.core.findings import Finding
from agent_eval.core.text import clip
from agent_eval.kinds.chain.bench import ChainBench, ChainExperiment
from agent_eval.kinds.chain.conditions import condition
from agent_eval.kinds.chain.definition import Chain
from agent_eval.kinds.chain.expectations import expectation, is_prose, visible
from agent_eval.kinds.chain.scenario import ChainScenario
from agent_eval.kinds.chain.schemas import mismatches
from agent_eval.validity.chain_context import added_yields, neighbours
from agent_eval.validity.review import Review

MANY_KEYS = 4
EVERYWHERE = 3

_FILLER = r"test(ing)?|hello( world| there)?|hi|hey|foo|bar|baz|asdf\w*|x+|todo|tbd|string|sample|example|placeholder"
_PLACEHOLDER = re.compile(rf"(?:this is )?(?:an? )?(?:{_FILLER})(?: (?:message|input|text))?[\W\d]*|lorem ipsum.*|\W*")


class _Fault(NamedTuple):
    rule: str
    message: str
    remedy: str
    keys: tuple[str | int, ...]
    severity: Literal["fails", "warns"] = "fails"


def review(experiment: ChainExperiment, bench: ChainBench, thorough: bool) -> Review:
    bench.verify()
    chains: dict[str, list[Chain]] = {}
    for cell in experiment.cells():
        chains.setdefault(cell.scenario.name, []).append(bench.chain(cell))
    findings = []
    for scenario in experiment.scenarios:
        live = chains[scenario.name][0]
        faults = [*_unreachable(scenario, chains[scenario.name]), *_input(scenario, live), *_stubs(scenario, live)]
        faults += [*_keys(scenario, live), *_spread(scenario, live)]
        if thorough:
            faults += [*_repeated(scenario, experiment), *_outdated(scenario, live)]
        findings += [_finding(fault, scenario, scenario.name) for fault in faults]
        findings += [_finding(fault, live, None) for fault in _routes(live)]
    return Review(findings=list(dict.fromkeys(findings)))


def _finding(fault: _Fault, source: ChainScenario | Chain, scenario: str | None) -> Finding:
    rule, message, remedy, keys, severity = fault
    place = source.place(*keys)
    return Finding(rule=rule, message=message, remedy=remedy, place=place, severity=severity, scenario=scenario)


def _unreachable(scenario: ChainScenario, chains: list[Chain]) -> Iterator[_Fault]:
    reachable = {name for chain in chains for name in chain.reachable(scenario.entry_point)}
    for key in ("expected_outcomes", "agent_stubs"):
        for name in getattr(scenario, key):
            if name not in reachable:
                message = f"no `can_call` leads from {scenario.entry_point} to {name}"
                yield _Fault("unreachable-agent", message, "Correct the entry point or the routes.", (key, name))


def _routes(chain: Chain) -> Iterator[_Fault]:
    reachable = {name for entry in chain.entry_points for name in chain.reachable(entry)}
    for name, member in chain.agents.items():
        if name not in reachable:
            message = f"no entry point leads to {name}"
            yield _Fault("unreachable-agent", message, "Route to it, or remove it.", ("agents", name), "warns")
        for index, edge in enumerate(member.can_call or ()):
            for field, *_ in condition(edge.condition).fields if edge.condition and member.yields else ():
                if field not in (member.yields or {}):
                    message = f"the condition reads '{field}', which {name} does not yield; without it, it is false"
                    remedy, keys = choices(str(field), member.yields or {}, "keys"), ("agents", name, "can_call", index)
                    yield _Fault("condition-not-yielded", message, remedy, keys, "warns")


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _input(scenario: ChainScenario, chain: Chain) -> Iterator[_Fault]:
    texts = list(_texts(scenario.input))
    found = [text for text in texts if _PLACEHOLDER.fullmatch(text.strip().lower())]
    if found and (len(found) == len(texts) or any(found)):
        message = f"the input {clip(max(found), 60)!r} is a placeholder, which rarely takes the chain's real branches"
        severity: Literal["fails", "warns"] = "fails" if len(found) == len(texts) else "warns"
        yield _Fault("placeholder-input", message, "Use what a real user would send.", ("input",), severity)
    if first := chain.entry_points[scenario.entry_point].agent:
        for fault in mismatches(chain.agents[first].inputs or {}, scenario.input):
            message = f"the input does not fit the `inputs` of {first}: {fault}"
            yield _Fault("input-breaks-schema", message, "Correct the input.", ("input", fault.key))


def _stubs(scenario: ChainScenario, chain: Chain) -> Iterator[_Fault]:
    for name, stub in scenario.agent_stubs.items():
        if scenario.expected_outcomes.get(name):
            message = f"{name} is stubbed, so its expectations are never checked"
            yield _Fault("expectation-on-stub", message, "Remove them, or the stub.", ("expected_outcomes", name))
        schema = chain.agents[name].yields if name in chain.agents else None
        for index, reply in enumerate(stub if isinstance(stub, list) else [stub]):
            for fault in mismatches(schema or {}, reply):
                message, keys = f"the stub of {name} breaks its `yields`: {fault}", ("agent_stubs", name, index)
                yield _Fault("stub-breaks-schema", message, "Give it the reply that the agent would give.", keys)


def _keys(scenario: ChainScenario, chain: Chain) -> Iterator[_Fault]:
    for name, expected in scenario.expected_outcomes.items():
        member = chain.agents.get(name)
        for key, written in expected.items() if member and name not in scenario.agent_stubs else ():
            keys, wanted = ("expected_outcomes", name, key), expectation(written)
            if key.startswith("_"):
                message = f"{name}.{key} is internal, and is removed before replies are compared"
                yield _Fault("internal-field", message, "Remove the expectation.", keys)
            elif member and member.yields and key not in member.yields:
                # Expecting that a key is absent is a fair thing to do.
                severity: Literal["fails", "warns"] = "warns" if wanted.operator == "falsy" else "fails"
                remedy = choices(key, member.yields, "keys")
                yield _Fault("field-not-yielded", f"{name} does not yield '{key}'", remedy, keys, severity)
            elif member and member.role == "llm" and wanted.operator == "equal" and is_prose(wanted.operand):
                message = f"{name}.{key} must match a model's wording exactly, which any rewording breaks"
                yield _Fault("exact-prose", message, "Use ~contains: with the word that matters.", keys)


def _spread(scenario: ChainScenario, chain: Chain) -> Iterator[_Fault]:
    counted = {name: expected for name in scenario.expected_outcomes if (expected := scenario.expected_of(name))}
    if counted and all(written == "~truthy" for expected in counted.values() for written in expected.values()):
        message = "every expectation is ~truthy, so any reply with the right keys passes"
        remedy = "Use ~in, ~contains or a range where it matters. `agent-eval draft --tighten RUN` suggests some."
        yield _Fault("only-truthy", message, remedy, ("expected_outcomes",))
    for name, expected in counted.items():
        yields = visible(chain.agents[name].yields or {}) if name in chain.agents else {}
        if len(yields) >= MANY_KEYS and yields.keys() <= expected.keys():
            message = f"all {len(yields)} keys of {name} have an expectation, and each can raise a false alarm"
            yield _Fault("every-key", message, "Keep those that users feel.", ("expected_outcomes", name), "warns")
    first, *others = [*counted.values()] or [{}]
    for key, written in first.items():
        if len(counted) >= EVERYWHERE and all(key in other and other[key] == written for other in others):
            message = f"every agent has the expectation {key}: {written}"
            remedy = "Expect of each agent what is particular to it."
            yield _Fault("same-everywhere", message, remedy, ("expected_outcomes",), "warns")


def _repeated(scenario: ChainScenario, experiment: ChainExperiment) -> Iterator[_Fault]:
    group = neighbours(scenario, experiment.resources)
    for name, key, written in group.everywhere if group.size >= EVERYWHERE else ():
        message = f"all {group.size} scenarios of {scenario.entry_point} expect {name}.{key} to be {written}"
        remedy = "One fault would fail them all alike. Keep it in one, or add a scenario where it differs."
        yield _Fault("same-everywhere", message, remedy, ("expected_outcomes", name, key), "warns")


def _outdated(scenario: ChainScenario, chain: Chain) -> Iterator[_Fault]:
    for name, keys in added_yields(scenario, chain).items():
        if unchecked := [key for key in keys if key not in scenario.expected_of(name)]:
            message = f"{name} has come to yield {', '.join(unchecked)} since this scenario was last edited"
            remedy = "Add an expectation if it matters. Any edit of the scenario's file ends this warning."
            yield _Fault("yields-added", message, remedy, ("expected_outcomes", name), "warns")
