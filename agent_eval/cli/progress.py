"""A run's progress on standard error: a live display in a terminal, and plain lines in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from agent_eval.cli.output import say
from agent_eval.core.text import printable

if TYPE_CHECKING:
    from agent_eval.api.options import Observer
    from agent_eval.results.run import Run
    from agent_eval.runner.loop import Progress

LOG_SECONDS = 5


def _tally(progress: "Progress") -> str:
    def arm(name: str) -> str:
        passed, failed, errors = (progress.counts[name, status] for status in ("passed", "failed", "error"))
        return f"{name} {passed}/{passed + failed}" + (f" +{errors} errors" if errors else "")

    return printable(", ".join(map(arm, sorted({name for name, _ in progress.counts}))))


class _Log:
    def __init__(self) -> None:
        self._time = time.monotonic()

    def update(self, progress: "Progress") -> None:
        if progress.last and time.monotonic() - self._time > LOG_SECONDS:
            self._time = time.monotonic()
            say(f"{progress.done}/{progress.total} trials; passed: {_tally(progress)}")


class _Live:
    def __init__(self, stack: ExitStack) -> None:
        from rich import progress as bar
        from rich.console import Console

        text = bar.TextColumn("{task.description}", markup=False)
        columns = (bar.SpinnerColumn(), bar.BarColumn(20), bar.MofNCompleteColumn(), bar.TimeElapsedColumn(), text)
        self._bar = stack.enter_context(bar.Progress(*columns, console=Console(stderr=True), transient=True))
        self._task = self._bar.add_task("")

    def update(self, progress: "Progress") -> None:
        description = f"{progress.running} running  {_tally(progress)}"
        self._bar.update(self._task, completed=progress.done, total=progress.total, description=description)


@contextmanager
def watching() -> Iterator["Observer"]:
    from agent_eval.api.options import Observer

    with ExitStack() as stack:
        display: _Log | _Live = _Log()

        def started(run: "Run") -> None:
            nonlocal display
            say(f"Running {run.manifest.id} (seed {run.manifest.seed})")
            display = _Live(stack) if sys.stderr.isatty() else _Log()

        yield Observer(say, started, lambda progress: display.update(progress))  # noqa: PLW0108
