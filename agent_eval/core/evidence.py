"""The files that one attempt leaves behind. Grading reads nothing else, so a run can be graded again later."""

import os
import shutil
from functools import partial
from pathlib import Path
from typing import IO

from agent_eval.core.secrets import Secrets
from agent_eval.core.transcript import Transcript

TRANSCRIPT = "transcript.json"
OUTPUT = "output.txt"
DIFF = "diff.patch"
GRADER_LOG = "grader.log"


class Evidence:
    """A folder, made on the first write. Secrets are masked on the way in."""

    def __init__(self, folder: Path, secrets: Secrets | None = None) -> None:
        self.folder = folder
        self._secrets = secrets or Secrets()

    def write(self, name: str, data: str | bytes) -> None:
        raw = data.encode(errors="replace") if isinstance(data, str) else data
        with self._create(name) as target:
            target.write(self._secrets.scrub(raw))

    def write_stream(self, name: str, source: IO[bytes]) -> None:
        with self._create(name) as target:
            target.writelines(self._secrets.scrub_stream(iter(partial(source.read, 1 << 20), b"")))

    def write_transcript(self, transcript: Transcript) -> None:
        self.write(TRANSCRIPT, transcript.model_dump_json(exclude_none=True))

    def read(self, name: str) -> bytes | None:
        try:
            with open(f"{self.folder}/{name}", "rb", buffering=0) as file:
                return file.readall()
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

    def _create(self, name: str) -> IO[bytes]:
        # Plain strings and one system call: an instant trial spends a tenth of its time here.
        try:
            os.mkdir(self.folder)
        except OSError:
            os.makedirs(self.folder, exist_ok=True)
        return open(f"{self.folder}/{name}", "wb")
