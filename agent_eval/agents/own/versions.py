"""An agent's published versions on disk: `versions/NAME/VERSION/` never changes, and `promotions.jsonl` only grows."""

import contextlib
import json
import os
import shutil
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from agent_eval.core.errors import InputError, Place, choices
from agent_eval.core.model import Model
from agent_eval.core.pins import Pin
from agent_eval.spec.store import Store

DEFINITION = "agent.json"
PROMOTIONS = "promotions.jsonl"


class Promotion(Model):
    version: str
    run: str
    suite_revision: str
    trials: int
    time: datetime


class Versions:
    def __init__(self, project: Path, name: str) -> None:
        self.name = name
        self.project = project
        self.folder = project / "versions" / quote(name, safe="")

    def published(self) -> list[str]:
        """Oldest first."""
        return [path.parent.name for path in sorted(self.folder.glob(f"*/{DEFINITION}"), key=os.path.getmtime)]

    def promotions(self) -> list[Promotion]:
        path = self.folder / PROMOTIONS
        try:
            lines = path.read_text("utf-8-sig").splitlines() if path.exists() else []
            return [Promotion.model_validate_json(line) for line in lines if line.strip()]
        except ValueError:
            raise InputError("a line is damaged", "Restore or delete it.", Place(str(path))) from None

    def live(self) -> str | None:
        return next((promotion.version for promotion in reversed(self.promotions())), None)

    def find(self, wanted: str) -> str:
        """A version by the start of its id, or `live`."""
        if wanted == "live" and not self.live():
            raise InputError(f"no version of {self.name} is live", "Promote one after a passing run.")
        start = self.live() if wanted == "live" else wanted
        matches = [version for version in self.published() if start and version.startswith(start)]
        if len(matches) != 1:
            cause = f"{self.name} has {'more than one' if matches else 'no'} published version '{wanted}'"
            raise InputError(cause, choices(wanted, self.published(), "versions"))
        return matches[0]

    def keep(self, version: str, definition: dict[str, Any], store: Store) -> None:
        if (self.folder / version).exists():
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        code = Pin.model_validate(definition["code"])
        # The project may be moved or cloned.
        source = os.path.relpath(code.source, self.project) if os.path.isabs(code.source) else "."
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            shutil.copytree(store.folder(code), f"{scratch}/new/code", symlinks=True)
            stored = {**definition, "code": {**definition["code"], "source": source}}
            Path(scratch, "new", DEFINITION).write_text(json.dumps(stored, indent=1) + "\n")
            with contextlib.suppress(OSError):  # Another process got there first.
                os.rename(f"{scratch}/new", self.folder / version)

    def definition(self, version: str, store: Store) -> dict[str, Any]:
        """With its code pinned from the files as they are now, so that a change shows in the hash."""
        definition: dict[str, Any] = json.loads((self.folder / version / DEFINITION).read_bytes())
        code = self.folder / version / "code"
        source = os.path.normpath(self.project / definition["code"]["source"])
        pin = store.pin(code, source) if code.exists() else store.add("code", {})  # Git keeps no empty folder.
        definition["code"] |= {"hash": pin.hash, "source": source}
        return definition

    def promote(self, promotion: Promotion) -> None:
        with (self.folder / PROMOTIONS).open("a", encoding="utf-8") as file:
            file.write(promotion.model_dump_json() + "\n")
