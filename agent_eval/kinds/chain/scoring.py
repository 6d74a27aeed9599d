"""From a trace to its breakdown and its grade, whichever way the chain was brought."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

from agent_eval.agents.workers.patterns import PatternError
from agent_eval.core.endings import Ending
from agent_eval.core.model import digest
from agent_eval.core.outcomes import Capability, Grade
from agent_eval.core.text import clip
from agent_eval.kinds.chain.absence import Absences
from agent_eval.kinds.chain.breakdown import PREVIEW, AgentRow, Breakdown, KeyCheck, SchemaIssue
from agent_eval.kinds.chain.definition import Chain, Member
from agent_eval.kinds.chain.expectations import Search, expectation, visible
from agent_eval.kinds.chain.scenario import ChainScenario
from agent_eval.kinds.chain.schemas import Mismatch, mismatches
from agent_eval.kinds.chain.trace import Call, Trace

CAPS = {"timeout": 30, "error": 50}
LONGEST_VALUE = 300


def preview(value: Any, limit: int = PREVIEW) -> str:
    raw = json.dumps(value, ensure_ascii=False).encode(errors="replace")
    return raw.decode() if len(raw) <= limit else raw[: limit - 3].decode(errors="ignore") + "..."


@dataclass
class _Part:
    """One agent's part in a run."""

    name: str
    member: Member
    calls: list[Call]
    expected: Mapping[str, Any]
    stubbed: bool

    def __post_init__(self) -> None:
        self.last = next((call for call in reversed(self.calls) if call.ended), None)
        reply = visible(self.last.output) if self.last and self.last.replied else False
        # Returning nothing is how a step with nothing declared leaves the state as it is.
        reply = {} if reply is None and not (self.member.yields or self.expected) else reply
        self.reply = reply if isinstance(reply, dict) else None
        self.schema = visible(self.member.yields or {})
        self.issues: list[Mismatch] = [] if self.reply is None else list(mismatches(self.schema, self.reply))

    def checks(self, search: Search) -> Iterator[KeyCheck]:
        for key, written in self.expected.items():
            actual = preview(self.reply[key], LONGEST_VALUE) if self.reply and key in self.reply else None
            wanted = expectation(written)
            shown = preview(wanted.operand, LONGEST_VALUE) if wanted.operator == "equal" else written
            try:
                matched = self.reply is not None and wanted.holds(self.reply, key, search)
            except PatternError as error:
                matched, shown = False, f"{shown} ({error})"
            yield KeyCheck(agent=self.name, key=key, matched=matched, expected=shown, actual=actual)

    def scores(self, checks: list[KeyCheck]) -> dict[str, float]:
        if self.reply is None:
            return {"score": 0, "structure": 0, "values": 0}
        structure = 1 - len(self.issues) / len(self.schema) if self.schema else 1
        values = fmean(check.matched for check in checks) if checks else 1
        return {"score": 50 * structure + 50 * values, "structure": structure, "values": values}

    def facts(self) -> dict[str, Any]:
        shown = self.last or (self.calls[-1] if self.calls else None)
        return {
            "agent": self.name,
            "type": self.member.role,
            "stubbed": self.stubbed,
            "took_part": self.last is not None,
            "error": clip(next((call.error for call in reversed(self.calls) if call.error), ""), 1000),
            "calls": len(self.calls),
            "seconds": round(sum(call.seconds or 0 for call in self.calls), 6) if self.last else None,
            "input": preview(visible(shown.input)) if shown else "",
            "reply": preview(visible(shown.output)) if shown and shown.replied else "",
            "version": digest(self.member.model_dump(exclude_none=True, exclude={"description"}))[:12],
        }


def break_down(chain: Chain, scenario: ChainScenario, trace: Trace, search: Search) -> Breakdown:
    chain = chain.with_steps(trace.agents) if chain.in_python else chain
    calls, absences, timed_out = trace.by_agent(), Absences(chain, trace), trace.ending is Ending.TIMEOUT
    rows, checks, issues = [], list[KeyCheck](), list[SchemaIssue]()
    for name in dict.fromkeys([*calls, *chain.reachable(trace.entry_point), *scenario.expected_outcomes]):
        member, stubbed = chain.agents.get(name) or Member(), name in scenario.agent_stubs
        part = _Part(name, member, calls.get(name, []), scenario.expected_of(name), stubbed)
        row = part.facts() | {"score": None}
        if not stubbed and (part.last or part.expected or (part.calls and timed_out)):
            own = list(part.checks(search))
            row |= part.scores(own)
            checks += own
            issues += [SchemaIssue(agent=name, **issue._asdict()) for issue in part.issues]
        if part.last is None:
            row["absence"], row["upstream"], row["why"] = absences.of(name)
        rows.append(AgentRow(**row))
    scores, cap = [row.score for row in rows if row.score is not None], _cap(trace)
    score = min(fmean(scores) if scores else 0, CAPS[cap] if cap else 100)
    return Breakdown(
        chain=chain.name, score=score, capped_by=cap, agents=(*rows,), expectations=(*checks,), schema_issues=(*issues,)
    )


def _cap(trace: Trace) -> Literal["timeout", "error"] | None:
    return None if trace.ending is Ending.FINISHED else "timeout" if trace.ending is Ending.TIMEOUT else "error"


def graded(breakdown: Breakdown, trace: Trace) -> Grade:
    steps = {call.agent: (number,) for number, call in enumerate(trace.calls, 2) if call.ended}
    capabilities = []
    for row in breakdown.agents:
        if row.score is None:
            continue
        silence = "" if row.structure or row.values or breakdown.issues(row.agent) else _silence(row)
        issues = (Mismatch(i.key, i.problem, i.declared, i.found) for i in breakdown.issues(row.agent))
        faults = {f"{row.agent} schema": silence or "; ".join(map(str, issues))}
        faults |= {
            f"{row.agent}.{check.key}": "" if check.matched else silence or _missed(check)
            for check in breakdown.expectations
            if check.agent == row.agent
        }
        capabilities += [
            Capability(name=name, status="failed" if fault else "passed", message=fault, steps=steps.get(row.agent, ()))
            for name, fault in faults.items()
        ]
    return Grade(capabilities=(*capabilities,), score=breakdown.score / 100, details=breakdown.model_dump(mode="json"))


def _silence(row: AgentRow) -> str:
    if not row.took_part:
        return f"expected to participate; {row.why}"
    return f"the reply is not a mapping: {row.reply[:LONGEST_VALUE]}" if row.reply else row.error


def _missed(check: KeyCheck) -> str:
    return f"expected {check.expected}, " + (f"got {check.actual}" if check.actual else "but the key is missing")
