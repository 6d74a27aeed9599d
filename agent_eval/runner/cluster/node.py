"""What runs on each node: a session of its own, on the content and images that it is sent."""

import io
import shutil
import tarfile
import tempfile
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from agent_eval import __version__
from agent_eval.core.errors import FatalError
from agent_eval.core.pins import Pin
from agent_eval.core.secrets import Secrets
from agent_eval.core.settings import cache_folder
from agent_eval.kinds.protocol import Context, Portable, Prepared, SandboxChoice
from agent_eval.models.providers import Providers
from agent_eval.results.records import Manifest, TrialRecord
from agent_eval.results.run import MANIFEST, PINS, Run
from agent_eval.runner.manifest import restore
from agent_eval.runner.session import open_session
from agent_eval.runner.trial import Job, run_job
from agent_eval.spec.document import Resources


@dataclass(frozen=True)
class Orders:
    manifest: Manifest
    sandbox: SandboxChoice
    jobs: int | None
    prepared: Mapping[str, Prepared]
    """By kind."""
    secrets: Mapping[str, str] = field(repr=False)
    """They travel as a call's argument, which Ray does not log, and never as its environment, which it does."""


class Node:
    """A Ray actor. The methods are called in the order in which they stand, `run` and `settle` many times at once."""

    def __init__(self) -> None:
        self._stack = ExitStack()
        self._folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory(dir=cache_folder("nodes"))))
        (self._folder / PINS).mkdir()
        self._resources = Resources()
        self._lock = threading.Lock()
        self._elsewhere = 0.0

    def lacking_content(self, version: str, pins: list[Pin]) -> list[Pin]:
        if version != __version__:
            raise FatalError(f"it has agent-eval {__version__}, not {version}", "Install one version on every node.")
        return [pin for pin in pins if not self._resources.store.archive(pin).exists()]

    def receive(self, name: str, chunk: bytes) -> None:
        with (self._folder / name).open("ab") as file:
            file.write(chunk)

    def open(self, orders: Orders) -> dict[str, list[str]]:
        """Gives the images that each kind lacks."""
        manifest, secrets = orders.manifest, Secrets(orders.secrets)
        (self._folder / MANIFEST).write_text(manifest.model_dump_json(), encoding="utf-8")
        experiment = restore(Run(self._folder), Resources(self._resources.store, secrets))
        providers = Providers(secrets, max_cost=manifest.max_cost)
        context = Context(providers, lambda _: None, manifest.seed, orders.sandbox, orders.jobs)
        self._session = self._stack.enter_context(open_session(experiment, context))
        return {kind: self._portable(kind).adopt(prepared) for kind, prepared in orders.prepared.items()}

    def load_images(self, kind: str, name: str) -> None:
        with (self._folder / name).open("rb") as source:
            self._portable(kind).load_images(source)
        (self._folder / name).unlink()

    def ready(self) -> int:
        """Gives the number of trials that the node runs at once."""
        self._session.ready()
        return self._session.jobs()

    def run(self, job: Job, evidence: bytes) -> tuple[TrialRecord, bytes]:
        if job.saved:
            unpack(evidence, self._folder / job.saved.evidence)
        record = run_job(job, self._session, self._folder)
        try:
            return record, pack(self._folder / record.evidence)
        finally:
            shutil.rmtree(self._folder / record.evidence, ignore_errors=True)

    def settle(self, elsewhere: float) -> float:
        """Learn what the rest of the run has spent, and say what this node has."""
        providers = self._session.context.providers
        with self._lock:
            providers.charge(max(elsewhere - self._elsewhere, 0))
            self._elsewhere = max(elsewhere, self._elsewhere)
            return providers.spent - self._elsewhere

    def close(self) -> None:
        self._stack.close()

    def _portable(self, kind: str) -> Portable:
        bench = self._session.benches[kind]
        assert isinstance(bench, Portable)
        return bench


def pack(folder: Path) -> bytes:
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for path in folder.glob("*"):
            archive.add(path, path.name)
    return data.getvalue()


def unpack(data: bytes, folder: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        archive.extractall(folder, filter="data")
