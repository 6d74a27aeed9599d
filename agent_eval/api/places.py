"""Where a command finds the project and its runs."""

from pathlib import Path

from agent_eval.results.run import Run, find_run

FOLDERS = ("experiments", "scenarios", "fixtures", "graders", "treatments", "agents", "chains", "schedules", "results")


def project_folder() -> Path:
    """The working directory, or its parent from inside one of the project's own folders."""
    here = Path.cwd()
    inside = here.name in FOLDERS and not any((here / name).is_dir() for name in ("experiments", "scenarios"))
    return here.parent if inside and (here.parent / "scenarios").is_dir() else here


def results_folder(results: Path | None = None) -> Path:
    return results or project_folder() / "results"


def open_run(run: str | Path | Run, results: Path | None = None) -> Run:
    """A run by its folder, its id or `latest`."""
    return run if isinstance(run, Run) else find_run(run, results_folder(results))
