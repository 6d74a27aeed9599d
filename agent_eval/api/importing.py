"""`import`: outside tasks, as files of the project."""

import importlib
import os
from dataclasses import dataclass
from pathlib import Path

from agent_eval.api.places import project_folder
from agent_eval.core.errors import InputError, choices
from agent_eval.importers import FORMATS, JUDGE
from agent_eval.importers.bundle import Bundle
from agent_eval.importers.source import refusal


@dataclass(frozen=True)
class Imported:
    scenarios: list[str]
    experiments: list[str]
    notes: dict[str, list[str]]
    """For each file written, what could not be carried over as it was."""
    skipped: dict[str, str]
    """Why each of these was left out whole."""


def import_tasks(format: str, source: Path, project: Path | None = None, judge: str = JUDGE) -> Imported:
    """Runs nothing of the source. Writes nothing if any file of the project would be replaced."""
    if format not in FORMATS:
        raise InputError(f"there is no format '{format}'", choices(format, FORMATS, "formats"))
    if not source.exists():
        raise refusal(source, "there is no such file or folder", "Check the path.")
    bundle = Bundle(format, judge)
    importlib.import_module(f"agent_eval.importers.{format.replace('-', '_')}").convert(source.resolve(), bundle)
    if not bundle.scenarios:
        reasons = "\n  ".join(f"{name}: {reason}" for name, reason in list(bundle.skipped.items())[:10])
        raise refusal(source, f"no {format} task here could be imported", reasons or f"Name {FORMATS[format]}.")
    bundle.write(Path(os.path.abspath(project or project_folder())))
    return Imported(bundle.scenarios, bundle.experiments, bundle.notes, bundle.skipped)
