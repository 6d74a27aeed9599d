"""A run's folder, for writing. One process holds it at a time."""

import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from agent_eval.core.errors import InputError, Place
from agent_eval.core.files import replace_file
from agent_eval.core.model import digest
from agent_eval.results.records import Manifest, TrialKey, TrialRecord
from agent_eval.results.run import MANIFEST, RECORDS, STOP


def _slug(text: str, length: int) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "-", text)[:length].strip("-")


def new_id(name: str) -> str:
    return "-".join(filter(None, (f"{datetime.now():%Y%m%d-%H%M%S}", _slug(name, 40), secrets.token_hex(2))))


def evidence_name(key: TrialKey, number: int) -> str:
    return f"evidence/{_slug(key.scenario, 40)}-{_slug(key.arm, 24)}-{key.trial}-{digest(key, number)[:10]}"


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        remedy = "Name a new or empty folder. To finish the run in it, use `agent-eval resume`."
        raise InputError("the output folder is not empty", remedy, Place(str(folder)))


class RunWriter:
    def __init__(self, folder: Path, descriptor: int) -> None:
        self.folder = folder
        self._descriptor = descriptor
        self._synced = 0.0

    def save_manifest(self, manifest: Manifest) -> None:
        placed = manifest.model_copy(update={"folder": manifest.folder or os.path.abspath(self.folder)})
        replace_file(self.folder / MANIFEST, placed.model_dump_json(indent=1).encode())

    def append(self, record: TrialRecord) -> None:
        line = record.model_dump_json(exclude_defaults=True).encode() + b"\n"
        while line:
            line = line[os.write(self._descriptor, line) :]
        # A write outlives this process at once. Reaching the disk is slow, so quick trials share a sync.
        if time.monotonic() - self._synced > 1:
            os.fsync(self._descriptor)
            self._synced = time.monotonic()

    def take(self, record: TrialRecord, source: Path) -> None:
        """Copy a record's evidence from another run."""
        if (source / record.evidence).is_dir():
            shutil.copytree(source / record.evidence, self.folder / record.evidence, dirs_exist_ok=True)


@contextmanager
def writing(folder: Path, *, new: bool) -> Iterator[RunWriter]:
    """Hold a run's folder. The kernel lets go of it when this process dies, however it dies."""
    import fcntl

    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder / RECORDS, os.O_RDWR | os.O_APPEND | os.O_CREAT | (os.O_EXCL if new else 0), 0o666)
    except OSError as error:
        raise InputError(f"cannot write a run here: {error.strerror}", "Name another.", Place(str(folder))) from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            remedy = "Wait for it to end, or stop it first."
            raise InputError("another process is writing this run", remedy, Place(str(folder))) from None
        _end_last_line(descriptor, folder / RECORDS)
        (folder / STOP).unlink(missing_ok=True)  # It was meant for an earlier writer.
        yield RunWriter(folder, descriptor)
    finally:
        os.close(descriptor)


def _end_last_line(descriptor: int, path: Path) -> None:
    """Drop a record that was cut short. One that lacks only its line end is whole."""
    data = path.read_bytes()
    if tail := data.rpartition(b"\n")[2]:
        try:
            TrialRecord.model_validate_json(tail)
            os.write(descriptor, b"\n")
        except ValueError:
            os.ftruncate(descriptor, len(data) - len(tail))
