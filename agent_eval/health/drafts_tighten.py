"""Tighter expectations, from what healthy trials of a scenario really gave."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from agent_eval.core.values import same
from agent_eval.kinds.chain.expectations import escaped, expectation, is_prose
from agent_eval.kinds.chain.scenario import ChainScenario
from agent_eval.kinds.chain.trace import Trace

FEWEST_RUNS = 3
MOST_MEMBERS = 5

_LOOSE = ("~truthy", "~gte:0", "~lte:0")
_LABEL = re.compile(r"[^\W\d][\w./ -]{0,39}(?<! )")
_WORD = re.compile(
    r"\b(?!(?:about|could|from|have|please|should|th\w{2,3}|wh\w{2,3}|will|with|would|your)\b)[^\W\d_]{4,}"
)


@dataclass(frozen=True)
class Suggestion:
    scenario: str
    agent: str
    key: str
    now: Any
    suggested: Any
    runs: int


def suggestions(scenario: ChainScenario, traces: Sequence[Trace]) -> Iterator[Suggestion]:
    """For each loose expectation, one that every trace meets. They must all be of trials that passed."""
    replies = [{call.agent: call.output for call in trace.calls if call.replied} for trace in traces]
    for agent in scenario.expected_outcomes:
        for key, now in scenario.expected_of(agent).items():
            values = [reply[agent][key] for reply in replies] if now in _LOOSE else []
            tighter = _tighter(values) if len(values) >= FEWEST_RUNS else None
            if tighter is not None and _narrows(tighter, now):
                yield Suggestion(scenario.name, agent, key, now, tighter, len(values))


def _narrows(tighter: Any, now: str) -> bool:
    """A bound that lets through what the present expectation stops would be no tighter."""
    wanted = expectation(tighter)
    if wanted.operator not in ("gte", "lte"):
        return True
    return bool(wanted.operand > 0 if wanted.operator == "gte" else wanted.operand < 0)


def _tighter(values: list[Any]) -> Any:
    if all(isinstance(value, str) for value in values):
        return _for_texts(values)
    if all(isinstance(value, list) for value in values):
        least = _bound([len(value) for value in values])
        return f"~gte:{least}" if least > 1 else None
    if all(type(value) in (int, float) and math.isfinite(value) for value in values):
        negative = min(values) < 0
        if negative and max(values) > 0:
            return None
        return f"~lte:{-_bound([-value for value in values])}" if negative else f"~gte:{_bound(values)}"
    return True if all(same(value, True) for value in values) else None


def _bound(values: list[float]) -> float:
    """Below the least by half the spread, since the next run may well fall outside a few."""
    bound = min(values) - (max(values) - min(values)) / 2
    if all(type(value) is int for value in values):
        return math.floor(bound)
    return math.floor(bound * 100) / 100


def _for_texts(texts: list[str]) -> Any:
    distinct = sorted(set(texts))
    if len(distinct) == 1 and not is_prose(texts[0]):
        return escaped(texts[0])
    if any(map(is_prose, texts)):
        words = [set(_WORD.findall(text.casefold())) for text in texts]
        shared = set.intersection(*words)
        return f"~contains:{max(sorted(shared), key=len)}" if shared else None
    # A value that was seen once says that there are others still unseen.
    settled = len(distinct) <= MOST_MEMBERS and all(texts.count(text) > 1 for text in distinct)
    if settled and all(map(_LABEL.fullmatch, distinct)):
        return f"~in:[{','.join(distinct)}]"
    shapes = {re.sub(r"[0-9]+", lambda digits: rf"\d{{{len(digits[0])}}}", re.escape(text)) for text in texts}
    return f"~regex:^{shapes.pop()}$" if len(shapes) == 1 else None
