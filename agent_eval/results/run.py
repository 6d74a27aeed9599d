"""A run's folder, for reading."""

import gc
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import from_json

from agent_eval.core.errors import InputError, Place, choices
from agent_eval.core.evidence import Evidence
from agent_eval.core.outcomes import Capability
from agent_eval.results.records import FORMAT, Manifest, TrialKey, TrialRecord

MANIFEST = "run.json"
RECORDS = "trials.jsonl"
PINS = "pins"
STOP = "stop-requested"
"""An empty file, by which another process asks the one that is writing the run to stop."""
START_BYTES = 2048


@contextmanager
def collector_paused() -> Iterator[None]:
    """Records hold no cycles, and searching them for some takes longer than reading and analysing them."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


class Run:
    """What the folder held when it was first asked. Open it again to see newer trials."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def manifest(self) -> Manifest:
        path = self.folder / MANIFEST
        try:
            data = json.loads(path.read_bytes())
            if data["format"] <= FORMAT:
                return Manifest.model_validate(data)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"cannot be read: {error}", "Restore the file from a copy.", Place(str(path))) from None
        raise InputError(f"this run is in the newer format {data['format']}", "Upgrade agent-eval.", Place(str(path)))

    @cached_property
    def attempts(self) -> list[TrialRecord]:
        """Every attempt, in the order in which they ended."""
        path = self.folder / RECORDS
        if not path.exists():
            return []
        with path.open("rb") as file:
            lines = list(file)
        records: dict[int, TrialRecord] = {}
        known: dict[tuple[object, ...], Capability] = {}
        with collector_paused():
            # A line starts with its cell, and records that lie in memory cell by cell are much quicker to analyse.
            for at in sorted(range(len(lines)), key=lines.__getitem__):
                try:
                    records[at] = _sharing(TrialRecord.model_validate_json(lines[at]), known)
                except ValidationError:
                    # Only a last line with no end is a write that was cut short. That trial runs again.
                    if lines[at].endswith(b"\n") and lines[at].strip():
                        remedy = "Restore or delete the line. `agent-eval resume` runs a missing trial again."
                        raise InputError("this record is damaged", remedy, Place(str(path), at + 1)) from None
        return [records[at] for at in sorted(records)]

    @cached_property
    def trials(self) -> dict[TrialKey, TrialRecord]:
        """The last attempt at each trial."""
        return {record.key: record for record in self.attempts}

    def evidence(self, record: TrialRecord) -> Evidence:
        return Evidence(self.folder / record.evidence)


def _sharing(record: TrialRecord, known: dict[tuple[object, ...], Capability]) -> TrialRecord:
    """Most trials repeat the same few results, and one frozen copy of each halves the memory of a large run."""
    results = tuple([known.setdefault(tuple(vars(each).values()), each) for each in record.grade.capabilities])
    if results:
        vars(record.grade)["capabilities"] = results
    return record


def _newest_first(results: Path) -> list[tuple[Run, str]]:
    """Each run with its id. Both stand at the start of a manifest, and the rest may be megabytes."""
    dated = []
    for path in results.glob(f"*/{MANIFEST}"):
        try:
            with path.open("rb") as file:
                start = from_json(file.read(START_BYTES), allow_partial=True)
            start = start if "created" in start else json.loads(path.read_bytes())
            dated.append((datetime.fromisoformat(start["created"]).timestamp(), path, str(start["id"])))
        except (OSError, ValueError, KeyError, TypeError):
            # A damaged run that may be the latest is not passed over: reading it then says what is wrong.
            dated.append((path.lstat().st_mtime, path, path.parent.name))
    return [(Run(path.parent), name) for _, path, name in sorted(dated, reverse=True)]


def recent_runs(results: Path) -> Iterator[Run]:
    """The runs in a results folder that can be read, newest first. Each is read when it is reached."""
    for run, _ in _newest_first(results):
        with suppress(InputError):
            if run.manifest:
                yield run


def stored_runs(results: Path) -> list[Run]:
    """The same, oldest first."""
    return list(recent_runs(results))[::-1]


def find_run(name: str | Path, results: Path) -> Run:
    """A run by its folder, its id or `latest`."""
    for folder in (Path(name), results / name):
        if (folder / MANIFEST).is_file():
            return Run(folder)
    runs = _newest_first(results)
    if found := next((run for run, its_id in runs if name in ("latest", its_id)), None):
        return found
    remedy = choices(str(name), {its_id for _, its_id in runs}, "runs")
    raise InputError(f"there is no run '{name}', as a folder or in {results}", remedy)
