"""Grading states whose right result is known: the untouched fixture, solutions and broken solutions."""

import io

from agent_eval import __version__
from agent_eval.core.model import digest
from agent_eval.core.once import Once
from agent_eval.core.pins import Pin, fingerprint
from agent_eval.core.settings import remembered
from agent_eval.kinds.workspace.grading import Work, run_grader
from agent_eval.kinds.workspace.results import Results
from agent_eval.kinds.workspace.scenario import WorkspaceScenario
from agent_eval.sandbox.changes import read_changes, write_changes
from agent_eval.sandbox.protocol import Backend, Image
from agent_eval.spec.store import Store

SECONDS = 600

# Files at the top of an overlay that are about it, and do not go into the workspace.
FINAL_MESSAGE = "FINAL_MESSAGE.txt"
TRANSCRIPT = "TRANSCRIPT.json"
MUST_FAIL = "MUST_FAIL.txt"


class Probes:
    def __init__(self, backend: Backend, store: Store) -> None:
        self._backend = backend
        self._store = store
        self._known: Once[str, Results] = Once()

    def fresh(self, scenario: WorkspaceScenario, image: Image, overlay: Pin | None) -> Results:
        assert scenario.grader
        with self._backend.start(image, scenario.limits.as_limits()) as sandbox:
            timeout = scenario.grader.timeout or SECONDS
            return run_grader(sandbox, scenario.grader, self._work(overlay), self._store, timeout)

    def known(self, scenario: WorkspaceScenario, image: Image, overlay: Pin | None) -> Results:
        """As `fresh`, but a result that was as it should be is remembered for the same content."""
        assert scenario.grader
        grader = fingerprint(scenario.grader, {"solutions", "broken"})[0]
        key = digest(__version__, image.id, grader, scenario.limits, overlay and overlay.hash)

        def grade() -> bytes:
            return self.fresh(scenario, image, overlay).model_dump_json().encode()

        def is_right(data: bytes) -> bool:
            results = Results.model_validate_json(data)
            return results.all_passed if overlay else bool(results.tests) and not results.all_passed

        return self._known.get(key, lambda: Results.model_validate_json(remembered("probes", key, grade, is_right)))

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
