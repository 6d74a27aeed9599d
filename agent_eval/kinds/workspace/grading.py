"""Putting changes into a fresh sandbox, and running the grader there."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from agent_eval.kinds.workspace.guarding import Guard
from agent_eval.kinds.workspace.junit_grader import run_command
from agent_eval.kinds.workspace.pytest_grader import run_pytest
from agent_eval.kinds.workspace.results import Results
from agent_eval.kinds.workspace.scenario import Grader
from agent_eval.sandbox.changes import Change, read_changes, write_changes
from agent_eval.sandbox.protocol import Damaged, Sandbox
from agent_eval.spec.store import Store

_LARGEST_SETTINGS = 1 << 20
_FILES = {
    "AGENT_EVAL_FINAL_MESSAGE": "/tmp/agent/final-message.txt",
    "AGENT_EVAL_TRANSCRIPT": "/tmp/agent/transcript.json",
}


@dataclass(frozen=True)
class Work:
    """What an agent left, or a solution that stands in for it."""

    changes: IO[bytes] | None = None
    final_message: bytes = b""
    transcript: bytes = b'{"steps": []}'


def run_grader(sandbox: Sandbox, grader: Grader, work: Work, store: Store, timeout: float) -> Results:
    held: list[str] = []
    files = store.archive(grader.files) if grader.files else None
    try:
        if work.changes:
            work.changes.seek(0)
            with tempfile.SpooledTemporaryFile(8 << 20) as kept:
                write_changes(kept, _admitted(work.changes, Guard(grader), sandbox, held))
                kept.seek(0)
                sandbox.apply_changes(kept)
        sandbox.write(dict(zip(_FILES.values(), (work.final_message, work.transcript), strict=True)))
        if grader.command:
            results = run_command(sandbox, grader.command, grader.report, files, _FILES, timeout)
        else:
            assert files
            results = run_pytest(sandbox, files, _FILES, timeout)
    except Damaged as damage:
        results = Results(problem=f"the code under test broke the grading sandbox: {damage}")
    note = f"Left out, since they could set up the test runner: {', '.join(held[:20])}\n\n" if held else ""
    return results.model_copy(update={"log": note + results.log})


def _admitted(changes: IO[bytes], guard: Guard, sandbox: Sandbox, held: list[str]) -> Iterator[Change]:
    for change in read_changes(changes):

        def contents(change: Change = change) -> tuple[bytes, bytes]:
            after = (
                change.content.read(_LARGEST_SETTINGS) if change.kind == "file" else b"[pytest] " + change.kind.encode()
            )
            change.content.seek(0)
            return sandbox.read([change.path], _LARGEST_SETTINGS).get(change.path, b""), after

        added = sandbox.size_at_start(change.path) is None
        if change.kind != "directory" and guard.holds_back(change.path, added=added, contents=contents):
            held.append(change.path)
        else:
            yield change
