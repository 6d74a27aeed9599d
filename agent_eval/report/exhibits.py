"""One trial's evidence, cut to a size that can be shown. However large the files are, little of them is read."""

import os
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeGuard

from pydantic import JsonValue, ValidationError
from pydantic_core import to_json

from agent_eval.core.evidence import DIFF, GRADER_LOG, MASKS, OUTPUT, TRANSCRIPT
from agent_eval.core.outcomes import Capability
from agent_eval.core.text import clip
from agent_eval.core.transcript import Step, Transcript
from agent_eval.report import numbers
from agent_eval.results.records import TrialRecord
from agent_eval.results.run import Run

TITLES = {DIFF: "Diff", TRANSCRIPT: "Transcript", OUTPUT: "Output", GRADER_LOG: "Grader log"}
LARGEST_TRANSCRIPT = 4 << 20
"""A larger one is not parsed, and is shown as an excerpt like any other file."""
MOST_FILES = 20
WIDEST_CELL = 40


class Turn(NamedTuple):
    step: Step
    cited_by: list[Capability]
    """The capabilities whose result rests on the step."""
    skipped: int
    """The steps left out just before it."""

    @property
    def caption(self) -> str:
        names = [f"{each.name} ({each.status})" for each in self.cited_by if each.status != "passed"]
        names = names or [each.name for each in self.cited_by]
        return f"evidence for {', '.join(names)}" if self.cited_by else ""

    @property
    def at_fault(self) -> bool:
        return any(each.status != "passed" for each in self.cited_by)


class File(NamedTuple):
    name: str
    size: int
    text: str | None = None
    """The start and the end. None for a binary file, and for a transcript that has `turns`."""
    turns: list[Turn] | None = None

    @property
    def title(self) -> str:
        return TITLES.get(self.name, self.name)


class Tabulated(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    below: list[dict[str, str]]
    """For each row, its cells from the columns that are too wide for a table."""


@dataclass(frozen=True)
class Exhibit:
    trial: TrialRecord
    files: list[File]
    room: int
    """About how many characters of each file are shown."""

    @property
    def quotes(self) -> list[str]:
        return [quote for capability in self.trial.grade.capabilities for quote in capability.quotes if quote.strip()]


def exhibit(run: Run, trial: TrialRecord, room: int) -> Exhibit:
    return Exhibit(trial, [_file(path, trial, room) for path in _paths(run, trial)], room)


def facts(trial: TrialRecord) -> list[str]:
    """What the trial measured, in a few words each."""
    attempt, usage = trial.attempt, trial.attempt.usage
    measured = (
        ("score {}", trial.score, numbers.percent),
        ("{}", attempt.seconds, numbers.seconds),
        ("{} tokens in", usage.input_tokens, numbers.tokens),
        ("{} out", usage.output_tokens, numbers.tokens),
        ("{}", usage.cost_usd, numbers.dollars),
    )
    words = [pattern.format(form(value)) for pattern, value, form in measured if value is not None]
    for how, seen in (("delivered", attempt.delivered), ("used", attempt.used)):
        if seen is not None:
            words.append(f"treatment {how}" if seen else f"treatment not {how}")
    words += [f"saw the treatment {arm}" for arm in attempt.saw]
    return [*words, f"attempt {trial.number}"] if trial.number > 1 else words


def within(value: JsonValue, room: int) -> JsonValue:
    """A large value keeps its shape for as long as it can: texts are cut first, then lists and mappings."""
    for letters, items in ((room, room), (room // 4, 200), (200, 50), (80, 20)):
        if len(to_json(cut := _cut(value, letters, items))) <= 2 * room:
            return cut
    return clip(to_json(value).decode(), room)


def _cut(value: JsonValue, letters: int, items: int) -> JsonValue:
    if not isinstance(value, list | dict):
        return clip(value, letters) if isinstance(value, str) else value
    rest: dict[str, JsonValue] = {"...": f"{len(value) - items:,} more"} if len(value) > items else {}
    if isinstance(value, dict):
        return {key: _cut(item, letters, items) for key, item in islice(value.items(), items)} | rest
    kept = [_cut(item, letters, items) for item in value[:items]]
    return [*kept, rest if isinstance(kept[0], dict) else f"... {rest['...']}"] if rest else kept


def is_flat(value: JsonValue) -> bool:
    """Whether a value fits on a line: a scalar, or a list of them."""
    items = value if isinstance(value, list) else [value]
    return value == {} or not any(isinstance(item, list | dict) for item in items)


def is_table(value: JsonValue) -> TypeGuard[list[dict[str, JsonValue]]]:
    rows = value if isinstance(value, list) else []
    return bool(rows) and all(isinstance(row, dict) and row and all(map(is_flat, row.values())) for row in rows)


def tabulate(rows: list[dict[str, JsonValue]]) -> Tabulated:
    """Columns that are empty throughout are dropped."""
    texts = [{name: as_text(cell) for name, cell in row.items() if cell not in (None, "", [])} for row in rows]
    names = [name for name in dict.fromkeys(name for row in rows for name in row) if any(name in row for row in texts)]
    wide = [name for name in names[1:] if any(len(row.get(name, "")) > WIDEST_CELL for row in texts)]
    header = [name for name in names if name not in wide]
    cells = [[row.get(name, "") for name in header] for row in texts]
    return Tabulated(header, cells, [{name: row[name] for name in wide if name in row} for row in texts])


def as_text(value: JsonValue) -> str:
    if isinstance(value, list) and is_flat(value):
        return ", ".join(map(as_text, value)) or "[]"
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 0.01 else str(round(value, 4)).removesuffix(".0")
    return value if isinstance(value, str) else to_json(value).decode()


def _paths(run: Run, trial: TrialRecord) -> list[Path]:
    """A run may come from someone else, so neither its records nor its links may lead out of its folder."""
    folder = run.evidence(trial).folder.resolve()
    if not (folder.is_dir() and folder.is_relative_to(run.folder.resolve())):
        return []
    names = {entry.name for entry in os.scandir(folder) if entry.is_file(follow_symlinks=False)} - {MASKS}
    ordered = [*(name for name in TITLES if name in names), *sorted(names - TITLES.keys())]
    return [folder / name for name in ordered[:MOST_FILES]]


def _file(path: Path, trial: TrialRecord, room: int) -> File:
    size = path.stat().st_size
    if path.name == TRANSCRIPT and size <= LARGEST_TRANSCRIPT:
        try:
            steps = Transcript.model_validate_json(path.read_bytes()).steps
            return File(path.name, size, turns=_turns(steps, trial, room))
        except ValidationError:
            pass
    with path.open("rb") as file:
        data = file.read(room if size <= room else room // 2)
        if b"\0" in data and path.name not in TITLES:
            return File(path.name, size)
        if size > room:
            file.seek(-(room // 2), os.SEEK_END)
            data += f"\n[... {size - 2 * len(data):,} bytes left out ...]\n".encode() + file.read(room // 2)
    return File(path.name, size, data.decode(errors="replace"))


def _turns(steps: list[Step], trial: TrialRecord, room: int) -> list[Turn]:
    """Of many steps, those that results rest on are kept, and then the first and the last."""
    cited: dict[int, list[Capability]] = {}
    for capability in trial.grade.capabilities:
        for number in capability.steps:
            cited.setdefault(number, []).append(capability)
    last = len(steps) - 1
    wanted = sorted(range(len(steps)), key=lambda at: (steps[at].step_id not in cited, min(at, last - at)))
    kept = sorted(wanted[: max(room // 200, 4)])
    return [
        Turn(steps[at], cited.get(steps[at].step_id, []), at - before - 1)
        for before, at in zip([-1, *kept], kept, strict=False)
    ]
