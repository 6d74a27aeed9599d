"""The life of one attempt: attempt, grade, record."""

import contextlib
import errno
import time
import traceback
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from agent_eval.core.endings import POLICY, Ending, Status, ending_of
from agent_eval.core.errors import AgentEvalError, InfrastructureError
from agent_eval.core.evidence import Evidence
from agent_eval.core.outcomes import Attempt, Grade
from agent_eval.core.secrets import Secrets
from agent_eval.core.text import clip
from agent_eval.results.records import TrialKey, TrialRecord
from agent_eval.results.writer import evidence_name
from agent_eval.runner.session import Session

LONGEST_MESSAGE = 2000


class Job(NamedTuple):
    key: TrialKey
    number: int = 1
    saved: TrialRecord | None = None
    """An attempt that needs only grading."""
    delay: float = 0


def run_job(job: Job, session: Session, folder: Path) -> TrialRecord:
    """Never raises: a fault becomes a record, so that it is counted and the other trials go on."""
    if job.delay:
        time.sleep(job.delay)
    cell, secrets = session.cell(job.key), session.experiment.resources.secrets
    bench = session.benches[cell.scenario.kind]
    name = job.saved.evidence if job.saved else evidence_name(job.key, job.number)
    evidence = Evidence(folder / name, secrets)
    started = job.saved.started if job.saved else datetime.now(UTC)
    attempt, grade, grading_fault = job.saved.attempt if job.saved else None, Grade(), None
    try:
        if attempt is None:
            evidence.clear()  # An attempt that was killed before it was recorded had the same folder.
            attempt = bench.attempt(cell, job.key.trial, evidence)
        if POLICY[attempt.ending].scored:
            grade = bench.grade(cell, attempt, evidence)
        status, reason = _result(attempt, grade)
    except Exception as error:
        status, (ending, reason) = "error", _fault(error)
        grading_fault = ending if attempt else None
        attempt = attempt or Attempt(ending=ending, reason=reason)
    record = TrialRecord(
        **job.key._asdict(),
        number=job.number,
        started=started,
        status=status,
        reason=reason,
        score=None if status == "error" else _score(grade),
        attempt=attempt,
        grade=grade,
        grading_fault=grading_fault,
        evidence=name,
    )
    return _storable(record, secrets)


def _result(attempt: Attempt, grade: Grade) -> tuple[Status, str]:
    policy = POLICY[attempt.ending]
    if not policy.can_pass:
        return "failed" if policy.scored else "error", attempt.reason or attempt.ending
    if not grade.capabilities:
        return "failed", "nothing was graded"
    missed = [capability.name for capability in grade.capabilities if capability.status != "passed"]
    return ("failed", f"did not pass: {', '.join(missed)}") if missed else ("passed", "")


def _score(grade: Grade) -> float:
    if grade.score is not None:
        return grade.score
    return sum(capability.status == "passed" for capability in grade.capabilities) / max(len(grade.capabilities), 1)


def _fault(error: Exception) -> tuple[Ending, str]:
    if isinstance(error, AgentEvalError):
        ending = ending_of(error) if isinstance(error, InfrastructureError) else Ending.BROKEN
        return ending, ". ".join(filter(None, (error.cause.rstrip("."), error.remedy)))
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Ending.FATAL, "the disk is full. Free some space."
    if isinstance(error, MemoryError):
        return Ending.TRANSIENT, "this machine ran out of memory"
    return Ending.BROKEN, f"a fault in agent-eval: {error!r}\n{''.join(traceback.format_tb(error.__traceback__)[-3:])}"


def _storable(record: TrialRecord, secrets: Secrets) -> TrialRecord:
    """Messages quote the agent, so they may hold secrets or broken characters, and be of any length."""

    with contextlib.suppress(ValueError):  # A broken character.
        text = record.model_dump_json()
        if len(text) <= LONGEST_MESSAGE and secrets.scrub_text(text) == text:
            return record

    def clean(value: object) -> object:
        if isinstance(value, str):
            return secrets.scrub_text(value)
        if isinstance(value, dict):
            return {clean(key): clean(item) for key, item in value.items()}
        return [clean(item) for item in value] if isinstance(value, list) else value

    def short(text: str) -> str:
        return clip(secrets.scrub_text(text), LONGEST_MESSAGE)

    capabilities = tuple(
        c.model_copy(update={"name": short(c.name), "message": short(c.message), "quotes": (*map(short, c.quotes),)})
        for c in record.grade.capabilities
    )
    grade = record.grade.model_copy(update={"capabilities": capabilities, "details": clean(record.grade.details)})
    attempt = record.attempt.model_copy(update={"reason": short(record.attempt.reason)})
    return record.model_copy(update={"reason": short(record.reason), "attempt": attempt, "grade": grade})
