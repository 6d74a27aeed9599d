"""Trials and their evidence, for the terminal."""

from collections.abc import Iterator, Mapping

from pydantic import JsonValue
from pydantic_core import to_json

from agent_eval.core.text import clip, counted
from agent_eval.report.content import Report
from agent_eval.report.exhibits import Exhibit, Turn, as_text, facts, is_flat, is_table, tabulate
from agent_eval.report.numbers import percent
from agent_eval.report.outline import Block, Listing, Statement, Verbatim
from agent_eval.results.records import TrialRecord


def outline(report: Report, found: Exhibit | list[TrialRecord]) -> list[Block]:
    if isinstance(found, Exhibit):
        return list(_evidence(report, found))
    rows = [(report.trial_id(trial), trial.status, percent(trial.score), trial.reason) for trial in found]
    title = f"{report.run.manifest.id}: {counted(len(rows), 'trial')}"
    return [Listing(title, ("Trial", "Status", "Score", "Reason"), rows) if rows else Statement(title)]


def data(report: Report, found: Exhibit | list[TrialRecord]) -> object:
    if isinstance(found, list):
        return [_record(report, trial) for trial in found]
    files = {
        file.name: {"size": file.size, "text": file.text, "steps": [turn.step for turn in file.turns or ()]}
        for file in found.files
    }
    return {**_record(report, found.trial), "files": files}


def _evidence(report: Report, exhibit: Exhibit) -> Iterator[Block]:
    trial = exhibit.trial
    scenario = next(each for each in report.run.manifest.scenarios if each.name == trial.scenario)
    folder = f"Evidence: {report.run.evidence(trial).folder}" if exhibit.files else ""
    sentences = filter(None, (trial.reason, ", ".join(facts(trial)), folder))
    yield Statement(f"{report.trial_id(trial)}: {trial.status}", list(sentences))
    yield Verbatim("Prompt", clip(scenario.prompt, exhibit.room))
    yield from _values("Metadata", scenario.metadata)
    yield Verbatim("Capabilities", "\n".join(_capabilities(trial)))
    yield from _values("Details", trial.grade.details)
    for file in exhibit.files:
        lines = [line for turn in file.turns or () for line in _turn(turn, exhibit.room)]
        yield Verbatim(file.title, "\n".join(lines) or file.text or f"({counted(file.size, 'byte')})")


def _record(report: Report, trial: TrialRecord) -> dict[str, object]:
    return {"id": report.trial_id(trial), **dict(trial)}


def _capabilities(trial: TrialRecord) -> Iterator[str]:
    for each in trial.grade.capabilities:
        yield f"{each.status:8}{each.name}" + (f" (score {percent(each.score)})" if each.score is not None else "")
        steps = [f"steps: {', '.join(map(str, each.steps))}"] if each.steps else []
        for text in (each.message, *steps, *(f"quote: {quote}" for quote in each.quotes)):
            yield from (f"{'':8}{line}" for line in text.splitlines())


def _values(title: str, values: Mapping[str, JsonValue]) -> Iterator[Block]:
    yield Verbatim(title, _pairs(values))
    for key, value in values.items():
        if is_table(value):
            header, rows, below = tabulate(value)
            yield Listing(key, header, rows if header else [])
            for row, wide in zip(rows, below, strict=True):
                yield Verbatim(f"{key}: {''.join(row[:1])}", _pairs(wide))
        elif not is_flat(value):
            yield Verbatim(key, to_json(value, indent=2).decode())


def _pairs(values: Mapping[str, JsonValue]) -> str:
    return "\n".join(f"{key}: {as_text(value)}" for key, value in values.items() if is_flat(value))


def _turn(turn: Turn, room: int) -> Iterator[str]:
    step = turn.step
    if turn.skipped:
        yield f"[... {counted(turn.skipped, 'step')} left out ...]"
    yield f"{step.step_id}. {step.source}" + (turn.caption and f"  <-- {turn.caption}")
    texts = [
        # An agent's own system prompt is pages long, and the same in every trial.
        clip(step.message, 400) if step.source == "system" else step.message,
        *(f"calls {call.function_name} {as_text(call.arguments)}" for call in step.tool_calls or ()),
        *(f"result: {result.content or ''}" for result in (step.observation.results if step.observation else ())),
        *(f"{key}: {as_text(value)}" for key, value in (step.extra or {}).items()),
    ]
    yield from (f"   {line}" for text in texts for line in clip(text, room // 10).splitlines())
