"""Putting changes into a fresh sandbox, and running the grader there."""

import posixpath
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import IO

from agent_eval.kinds.workspace.command_grader import run_command
from agent_eval.kinds.workspace.guarding import Guard
from agent_eval.kinds.workspace.pytest_grader import GRADER, run_pytest
from agent_eval.kinds.workspace.results import Results
from agent_eval.kinds.workspace.scenario import Grader, WorkspaceScenario
from agent_eval.sandbox.base import lend_certificates
from agent_eval.sandbox.changes import Change, read_changes, write_changes
from agent_eval.sandbox.protocol import Backend, Damaged, Image, Sandbox
from agent_eval.spec.store import Store

_LARGEST_SETTINGS = 1 << 20
_ABOUT_AGENT = "/tmp/agent"
_FILES = {
    "AGENT_EVAL_FINAL_MESSAGE": f"{_ABOUT_AGENT}/final-message.txt",
    "AGENT_EVAL_TRANSCRIPT": f"{_ABOUT_AGENT}/transcript.json",
}


@dataclass(frozen=True)
class Work:
    """What an agent left, or a solution that stands in for it."""

    changes: IO[bytes] | None = None
    final_message: bytes = b""
    transcript: bytes = b'{"steps": []}'


def grading_sandbox(backend: Backend, scenario: WorkspaceScenario, image: Image) -> AbstractContextManager[Sandbox]:
    open_network = scenario.grader is not None and scenario.grader.network == "open"
    return backend.start(image, scenario.limits.as_limits(), open_network=open_network)


def run_grader(sandbox: Sandbox, grader: Grader, work: Work, store: Store, timeout: float) -> Results:
    held: list[str] = []
    files = store.archive(grader.files) if grader.files else None
    try:
        if work.changes:
            work.changes.seek(0)
            with tempfile.SpooledTemporaryFile(8 << 20) as kept:
                write_changes(kept, _admitted(work.changes, grader, sandbox, held))
                kept.seek(0)
                sandbox.apply_changes(kept)
        sandbox.write(dict(zip(_FILES.values(), (work.final_message, work.transcript), strict=True)))
        env = _FILES | (lend_certificates(sandbox) if grader.network == "open" else {})
        if grader.command:
            results = run_command(sandbox, grader, files, env, timeout)
        else:
            assert files
            results = run_pytest(sandbox, files, env, timeout)
    except Damaged as damage:
        results = Results(problem=f"the code under test broke the grading sandbox: {damage}")
    note = f"Left out, since they could set up the test runner: {', '.join(held[:20])}\n\n" if held else ""
    return results.model_copy(update={"log": note + results.log})


def _admitted(changes: IO[bytes], grader: Grader, sandbox: Sandbox, held: list[str]) -> Iterator[Change]:
    guard, layout = Guard(grader), sandbox.layout
    ours = tuple(f"{folder}/" for folder in (GRADER, _ABOUT_AGENT, grader.into) if folder)
    for change in read_changes(changes):

        def contents(change: Change = change) -> tuple[bytes, bytes]:
            after = (
                change.content.read(_LARGEST_SETTINGS) if change.kind == "file" else b"[pytest] " + change.kind.encode()
            )
            change.content.seek(0)
            return sandbox.read([change.path], _LARGEST_SETTINGS).get(change.path, b""), after

        added = sandbox.size_at_start(change.path) is None
        # In a whole container the runner cannot be told from the work, which may well be to install or set it up.
        suspect = not layout.whole and change.kind != "directory"
        if f"{posixpath.join(layout.tracked, change.path)}/".startswith(ours) or (
            suspect and guard.holds_back(change.path, added=added, contents=contents)
        ):
            held.append(change.path)
        else:
            yield change
