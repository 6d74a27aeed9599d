"""The files that one attempt leaves behind. Grading reads nothing else, so a run can be graded again later."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import IO

from agent_eval.core.secrets import Mask, Secrets
from agent_eval.core.transcript import Transcript

TRANSCRIPT = "transcript.json"
OUTPUT = "output.txt"
DIFF = "diff.patch"
GRADER_LOG = "grader.log"
MASKS = "masks.json"
"""For each file that had secrets, where they stood."""


class Evidence:
    """A folder, made on the first write. Secrets are masked on the way in."""

    def __init__(self, folder: Path, secrets: Secrets | None = None) -> None:
        self.folder = folder
        self.secrets = secrets or Secrets()
        self._masks: dict[str, list[Mask]] = {}
        self._originals: dict[str, dict[Mask, bytes]] = {}

    def unmasked(self) -> "Evidence":
        """For grading: it reads as the agent left it, and what is written to it keeps not even a piece of a secret."""
        if not (stored := self.read(MASKS)):
            return self
        originals = {
            name: {mask: text for mask in map(Mask._make, masks) if (text := self.secrets.masked_by(mask))}
            for name, masks in json.loads(stored).items()
        }
        texts = {text for found in originals.values() for text in found.values()}
        evidence = Evidence(self.folder, self.secrets.with_pieces_of(texts))
        evidence._originals = originals
        return evidence

    def write(self, name: str, data: str | bytes) -> None:
        self._write(name, [data.encode(errors="replace") if isinstance(data, str) else data])

    def write_stream(self, name: str, source: IO[bytes]) -> None:
        self._write(name, iter(partial(source.read, 1 << 20), b""))

    def write_transcript(self, transcript: Transcript) -> None:
        self.write(TRANSCRIPT, transcript.model_dump_json(exclude_none=True))

    def open(self, name: str) -> IO[bytes]:
        stored = open(f"{self.folder}/{name}", "rb")  # noqa: SIM115
        if not self._originals.get(name):
            return stored
        with stored:
            copy = tempfile.SpooledTemporaryFile(8 << 20)  # noqa: SIM115
            shutil.copyfileobj(stored, copy)
        for mask, text in self._originals[name].items():
            copy.seek(mask.offset)
            copy.write(text)
        copy.seek(0)
        return copy

    def read(self, name: str) -> bytes | None:
        try:
            with self.open(name) as file:
                return file.read()
        except FileNotFoundError:
            return None

    def text(self, name: str) -> str:
        return (self.read(name) or b"").decode(errors="replace")

    def transcript(self) -> Transcript | None:
        raw = self.read(TRANSCRIPT)
        return Transcript.model_validate_json(raw) if raw else None

    def clear(self) -> None:
        if os.path.exists(self.folder):
            shutil.rmtree(self.folder)

    def _write(self, name: str, chunks: Iterable[bytes]) -> None:
        masks: list[Mask] = []
        with self._create(name) as target:
            target.writelines(self.secrets.scrub_stream(chunks, masks))
        # What grading writes is never graded.
        if (masks or name in self._masks) and not self._originals:
            self._masks[name] = masks
            (self.folder / MASKS).write_text(json.dumps(self._masks), encoding="utf-8")

    def _create(self, name: str) -> IO[bytes]:
        # Plain strings and one system call: an instant trial spends a tenth of its time here.
        try:
            os.mkdir(self.folder)
        except OSError:
            os.makedirs(self.folder, exist_ok=True)
        return open(f"{self.folder}/{name}", "wb")
