"""Grading states whose right result is known: the untouched fixture, solutions and broken solutions."""

import io
import tempfile
from dataclasses import replace
from typing import IO

from agent_eval import __version__
from agent_eval.core.errors import TransientError
from agent_eval.core.model import digest
from agent_eval.core.once import Once
from agent_eval.core.pins import Pin, fingerprint
from agent_eval.core.settings import remembered
from agent_eval.core.text import Capture
from agent_eval.kinds.workspace.grading import Work, grading_sandbox, run_grader
from agent_eval.kinds.workspace.results import Results
from agent_eval.kinds.workspace.scenario import WorkspaceScenario
from agent_eval.sandbox.base import lend_certificates
from agent_eval.sandbox.changes import read_changes, write_changes
from agent_eval.sandbox.protocol import Backend, Damaged, Image
from agent_eval.spec.store import Store

SECONDS = 600
SOLUTION = "/solution"

# Files at the top of an overlay that are about it, and do not go into the workspace.
FINAL_MESSAGE = "FINAL_MESSAGE.txt"
TRANSCRIPT = "TRANSCRIPT.json"
MUST_FAIL = "MUST_FAIL.txt"


class Probes:
    def __init__(self, backend: Backend, store: Store) -> None:
        self._backend = backend
        self._store = store
        self.results: Once[str, Results] = Once()

    def fresh(self, scenario: WorkspaceScenario, image: Image, overlay: Pin | None) -> Results:
        assert scenario.grader
        work, trouble = self._work(overlay), ""
        with tempfile.SpooledTemporaryFile(8 << 20) as changes:
            if overlay and scenario.grader.solve:
                try:
                    trouble = self._solve(scenario, scenario.grader.solve, image, overlay, changes)
                except Damaged as damage:
                    return Results(problem=f"`solve` broke its sandbox: {damage}")
                work = replace(work, changes=changes)
            with grading_sandbox(self._backend, scenario, image) as sandbox:
                results = run_grader(sandbox, scenario.grader, work, self._store, scenario.grader.timeout or SECONDS)
        if not trouble or results.all_passed:
            return results
        tests = {test: (status, trouble * (status != "passed")) for test, (status, _) in results.tests.items()}
        return results.model_copy(update={"tests": tests})

    def _solve(self, scenario: WorkspaceScenario, command: str, image: Image, files: Pin, changes: IO[bytes]) -> str:
        """Run a solution as an agent is run. Gives what went wrong with it, if anything did."""
        log, limits, network = Capture(), scenario.limits.as_limits(), scenario.network == "open"
        with self._backend.start(image, limits, open_network=network) as sandbox:
            with self._store.archive(files).open("rb") as archive:
                sandbox.unpack(archive, SOLUTION)
            env = lend_certificates(sandbox) if network else {}
            ended = sandbox.run(command, timeout=scenario.timeout, env=env, stdout=log.write, stderr=log.write)
            sandbox.save_changes(changes)
        how = "timed out" if ended.timed_out else f"exited with code {ended.code}"
        return f"`solve` {how}: {log.text().strip()[-400:]}" if ended.code else ""

    def require_working(self, scenario: WorkspaceScenario, image: Image) -> None:
        """For a grader that reported nothing: an outage of what it downloads is not the agent's failure."""
        if self.known(scenario, image, None).tests and not (now := self.fresh(scenario, image, None)).tests:
            raise TransientError(f"the grader has stopped working on the untouched fixture too: {now.problem}")

    def known(self, scenario: WorkspaceScenario, image: Image, overlay: Pin | None) -> Results:
        """As `fresh`, but a result that was as it should be is remembered for the same content."""
        assert scenario.grader
        grader = fingerprint(scenario.grader, {"solutions", "broken"})[0]
        key = digest(__version__, image.id, grader, scenario.limits, scenario.snapshot, overlay and overlay.hash)

        def grade() -> bytes:
            return self.fresh(scenario, image, overlay).model_dump_json().encode()

        def is_right(data: bytes) -> bool:
            results = Results.model_validate_json(data)
            return results.all_passed if overlay else bool(results.tests) and not results.all_passed

        return self.results.get(key, lambda: Results.model_validate_json(remembered("probes", key, grade, is_right)))

    def expected(self, scenario: WorkspaceScenario, image: Image) -> tuple[list[str], float]:
        """The tests that every trial must pass, and the seconds that grading one may take."""
        assert scenario.grader
        results = self.known(scenario, image, next(iter(scenario.grader.solutions.values()), None))
        return list(results.tests), scenario.grader.timeout or max(60, 20 * results.seconds)

    def _work(self, overlay: Pin | None) -> Work:
        if overlay is None:
            return Work()
        changes, about = io.BytesIO(), (FINAL_MESSAGE, TRANSCRIPT, MUST_FAIL)
        with self._store.archive(overlay).open("rb") as archive:
            write_changes(changes, (change for change in read_changes(archive) if change.path not in about))
        files = {name: data for name, data in self._store.files(overlay) if name in about}
        return Work(changes, files.get(FINAL_MESSAGE) or b"", files.get(TRANSCRIPT) or Work.transcript)
