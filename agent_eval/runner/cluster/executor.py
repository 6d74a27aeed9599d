"""The executor that hands jobs to nodes, and brings records and evidence back to the run's one folder."""

import contextlib
import logging
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import cast

import ray

from agent_eval.core.errors import AgentEvalError, FatalError, TransientError
from agent_eval.kinds.protocol import Portable, SandboxChoice
from agent_eval.results.records import TrialRecord
from agent_eval.results.run import Run
from agent_eval.runner.cluster.link import Link
from agent_eval.runner.cluster.node import Orders, pack, unpack
from agent_eval.runner.cluster.spreading import Spread
from agent_eval.runner.session import Session
from agent_eval.runner.trial import Job, lost_record

SETTLE_SECONDS = 1


class Cluster:
    def __init__(self, links: list[Link], session: Session, folder: Path) -> None:
        self._links = {link.name: link for link in links}
        self._room = {link.name: threading.Semaphore(link.slots) for link in links}
        self._session = session
        self._folder = folder
        self._spread = Spread(len(session.experiment.arms))
        self._lock = threading.Lock()
        self._closed = threading.Event()
        threading.Thread(target=self._share_budget, daemon=True).start()

    @property
    def slots(self) -> int:
        return max(sum(self._alive().values()), 1)

    def submit(self, job: Job, done: Callable[[TrialRecord], None]) -> None:
        threading.Thread(target=lambda: done(self._run(job)), daemon=True).start()

    def close(self, *, cancel: bool) -> None:
        self._closed.set()

    def _share_budget(self) -> None:
        """Tell every node what the others spend, until the run ends."""
        while not self._closed.wait(SETTLE_SECONDS):
            for name in self._alive():
                self._settle(self._links[name])

    def _alive(self) -> dict[str, int]:
        return {name: link.slots for name, link in self._links.items() if not link.lost}

    def _run(self, job: Job) -> TrialRecord:
        while alive := self._alive():
            with self._lock:
                link = self._links[self._spread.assign(job.key, alive)]
            with self._room[link.name]:
                if link.lost:  # The job only waited there, so it has lost nothing.
                    continue
                record = self._run_on(link, job)
            with self._lock:
                self._spread.ended(link.name)
            return record.model_copy(update={"node": link.name})
        return lost_record(job, FatalError("every node was lost"))

    def _run_on(self, link: Link, job: Job) -> TrialRecord:
        try:
            self._settle(link)
            record, evidence = link.call("run", job, pack(self._folder / job.saved.evidence) if job.saved else b"")
            unpack(evidence, self._folder / record.evidence)
            self._settle(link)
            return cast(TrialRecord, record)
        except Exception as error:
            return lost_record(job, error)

    def _settle(self, link: Link) -> None:
        providers = self._session.context.providers
        if providers.limited:
            with contextlib.suppress(AgentEvalError):
                with self._lock:
                    elsewhere = providers.spent - link.spent
                own = link.call("settle", elsewhere)
                with self._lock:
                    providers.charge(max(own - link.spent, 0))
                    link.spent = max(own, link.spent)


@contextlib.contextmanager
def equipped(address: str, session: Session, run: Run) -> Iterator[Cluster]:
    """Make every node that has a CPU ready for the session's trials."""
    manifest = run.manifest
    prepared = {kind: bench.prepared() for kind, bench in session.benches.items() if isinstance(bench, Portable)}
    sandbox = cast(SandboxChoice, manifest.environment.get("sandbox", "auto"))
    orders = Orders(manifest, sandbox, session.context.jobs, prepared, session.experiment.resources.secrets.known())
    with _connected(address), ThreadPoolExecutor(8) as pool:
        nodes = ray.nodes()  # type: ignore[no-untyped-call]
        links = [Link(node) for node in nodes if node["Alive"] and node["Resources"].get("CPU")]
        try:
            if not links:
                raise FatalError(f"the cluster at {address} has no node with a CPU", "Start one with `ray start`.")
            list(pool.map(lambda link: link.equip(session, orders), links))
            session.context.say(f"Nodes: {', '.join(f'{link.name} ({link.slots} at once)' for link in links)}")
            yield Cluster(links, session, run.folder)
        finally:
            list(pool.map(_close, links))


def _close(link: Link) -> None:
    with contextlib.suppress(TransientError, FatalError):
        link.call("close", timeout=60)


@contextlib.contextmanager
def _connected(address: str) -> Iterator[None]:
    if ray.is_initialized():  # The caller's own connection, as in a notebook.
        yield
        return
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError) as error:
        raise FatalError(f"no Ray cluster answers at {address}: {error}", "Check it with `ray status`.") from None
    try:
        yield
    finally:
        ray.shutdown()
