"""Today's files, set beside what a run pinned."""

import os
from pathlib import Path

from agent_eval.api.options import Observer
from agent_eval.api.places import project_folder
from agent_eval.core.errors import InputError
from agent_eval.results.records import Manifest
from agent_eval.results.run import Run
from agent_eval.runner.loading import load
from agent_eval.runner.manifest import describe
from agent_eval.spec.experiment import AnyExperiment


def working_paths(run: Run) -> list[Path]:
    """The run's files: in the copy of the project that holds the run, or where they were, or else in this project."""

    def found(source: Path) -> Path:
        tails = (project_folder().joinpath(*source.parts[start:]) for start in range(1, len(source.parts)))
        return next(filter(Path.exists, (_copied_along(run, source), source, *tails)), source)

    return [found(Path(os.path.abspath(source))) for source in run.manifest.sources]


def _copied_along(run: Run, source: Path) -> Path:
    if run.manifest.folder is None:
        return source
    project = Path(os.path.commonpath([source, run.manifest.folder]))
    inside, now = Path(run.manifest.folder).relative_to(project).parts, Path(os.path.abspath(run.folder)).parts
    depth = len(now) - len(inside)
    return Path(*now[:depth], source.relative_to(project)) if now[depth:] == inside else source


def reload(run: Run, observer: Observer) -> AnyExperiment | None:
    try:
        return load(working_paths(run), run.manifest.selection, observer.resources())
    except InputError as error:
        observer.say(f"The run's working files have changed, and no longer load: {error.place or ''} {error.cause}")
        return None


def changes_since(manifest: Manifest, working: AnyExperiment) -> dict[str, str]:
    """Each part of the run that today's files would make differently, and which files those are."""
    now, changed = describe(working, manifest.seed).parts(), {}
    for part, entry in manifest.parts().items():
        if part not in now:
            changed[" ".join(part)] = " (removed)"
        elif now[part].hash != entry.hash:
            kept = {pin.hash for pin in entry.pins}
            files = [pin.source for pin in now[part].pins if pin.hash not in kept]
            changed[" ".join(part)] = f" ({', '.join(files) or getattr(entry, 'file', manifest.sources[0])})"
    return changed
