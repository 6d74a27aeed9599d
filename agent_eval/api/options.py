"""What callers may ask of a run, and how they hear from it."""

import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, cast

from agent_eval.kinds.protocol import Context, SandboxChoice
from agent_eval.models.providers import Providers
from agent_eval.results.records import Manifest
from agent_eval.results.run import Run
from agent_eval.runner.loop import Progress
from agent_eval.runner.session import Session
from agent_eval.spec.document import Resources
from agent_eval.spec.store import Store


def _ignore(_: object) -> None:
    pass


@dataclass(frozen=True)
class Observer:
    say: Callable[[str], None] = _ignore
    started: Callable[[Run], None] = _ignore
    """The run's folder exists, and its first trials are about to start."""
    progress: Callable[[Progress], None] = _ignore
    """Called often, with the same object each time."""
    stop: threading.Event = field(default_factory=threading.Event)
    """Set it to stop the run, as Ctrl-C does."""
    preparing: Callable[[Session], AbstractContextManager[object]] = nullcontext
    """Entered around the checks before the first trial, which do not look at `stop`."""

    def resources(self) -> Resources:
        return Resources(Store(self.say))


@dataclass(frozen=True)
class Options:
    jobs: int | None = None
    sandbox: SandboxChoice = "auto"
    out: Path | None = None
    results: Path | None = None
    """Where the run's folder is made, when `out` does not name it. By default the project's `results`."""
    seed: int | None = None
    max_cost: float | None = None
    fail_on: Literal["hurts", "not-helps"] | None = None
    smoke: bool = False
    repeats: int = Context.repeats
    shard: tuple[int, int] | None = None
    ray: str | None = None
    """The address of a Ray cluster to run the trials on."""
    labels: Mapping[str, str] = field(default_factory=dict)

    def on_sandbox_of(self, manifest: Manifest) -> "Options":
        """All of a run's trials are made and graded in one sort of sandbox."""
        return replace(self, sandbox=cast(SandboxChoice, manifest.environment.get("sandbox", self.sandbox)))

    def context(self, resources: Resources, say: Callable[[str], None], seed: int = 0, spent: float = 0) -> Context:
        providers = Providers(resources.secrets, max_cost=self.max_cost, spent=spent, say=say)
        return Context(providers, say, seed, self.sandbox, self.jobs, self.repeats)
