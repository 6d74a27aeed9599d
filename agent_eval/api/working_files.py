"""Today's files, set beside what a run pinned."""

from pathlib import Path

from agent_eval.api.options import Observer
from agent_eval.api.places import project_folder
from agent_eval.core.errors import InputError
from agent_eval.results.records import Manifest
from agent_eval.runner.loading import load
from agent_eval.runner.manifest import describe
from agent_eval.spec.experiment import AnyExperiment


def working_paths(manifest: Manifest) -> list[Path]:
    """The run's files. One that is gone is sought in this project, which may have moved or be another checkout."""

    def found(source: Path) -> Path:
        tails = (project_folder().joinpath(*source.parts[start:]) for start in range(1, len(source.parts)))
        return next(filter(Path.exists, (source, *tails)), source)

    return [found(Path(source)) for source in manifest.sources]


def reload(manifest: Manifest, observer: Observer) -> AnyExperiment | None:
    try:
        return load(working_paths(manifest), manifest.selection, observer.resources())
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
