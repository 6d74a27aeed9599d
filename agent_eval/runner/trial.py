"""The life of one attempt: attempt, grade, record."""

import contextlib
import errno
import time
import traceback
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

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

    @property
    def evidence(self) -> str:
        return self.saved.evidence if self.saved else evidence_name(self.key, self.number)

    def record(self, **fields: Any) -> TrialRecord:
        return TrialRecord(**self.key._asdict(), number=self.number, evidence=self.evidence, **fields)


def run_job(job: Job, session: Session, folder: Path) -> TrialRecord:
    """Never raises: a fault becomes a record, so that it is counted and the other trials go on."""
    if job.delay:
        time.sleep(job.delay)
    cell, secrets = session.cell(job.key), session.experiment.resources.secrets
    bench = session.benches[cell.scenario.kind]
    evidence = Evidence(folder / job.evidence, secrets)
    started, attempt = (job.saved.started, job.saved.attempt) if job.saved else (datetime.now(UTC), None)
    try:
        if attempt is None:
            evidence.clear()  # An attempt that was killed before it was recorded had the same folder.
            attempt = bench.attempt(cell, job.key.trial, evidence)
        evidence = evidence.unmasked()
        grade = bench.grade(cell, attempt, evidence) if POLICY[attempt.ending].scored else Grade()
    except Exception as error:
        return _storable(lost_record(job, error, started, attempt), secrets, evidence.secrets)
    status, reason = _result(attempt, grade)
    score = None if status == "error" else _score(grade)
    record = job.record(started=started, status=status, reason=reason, score=score, attempt=attempt, grade=grade)
    return _storable(record, secrets, evidence.secrets)


def lost_record(
    job: Job, error: Exception, started: datetime | None = None, made: Attempt | None = None
) -> TrialRecord:
    """An attempt that was made before the fault is kept, and needs only grading."""
    ending, reason = _fault(error)
    made = job.saved.attempt if job.saved else made
    return job.record(
        started=started or datetime.now(UTC),
        status="error",
        reason=reason,
        attempt=made or Attempt(ending=ending, reason=reason),
        grading_fault=ending if made else None,
    )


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


def _storable(record: TrialRecord, for_names: Secrets, secrets: Secrets) -> TrialRecord:
    """Messages quote the agent, so they may hold secrets or broken characters, and be of any length.

    Names are masked alike in every trial, since results are counted by them.
    """

    with contextlib.suppress(ValueError):  # A broken character.
        text = record.model_dump_json()
        if len(text) <= LONGEST_MESSAGE and secrets.scrub_text(text) == text:
            return record

    def clean(value: object) -> object:
        if isinstance(value, str):
            return secrets.scrub_text(value)
        if isinstance(value, dict):
            return {for_names.scrub_text(key): clean(item) for key, item in value.items()}
        return [clean(item) for item in value] if isinstance(value, list) else value

    def short(text: str, by: Secrets = secrets) -> str:
        return clip(by.scrub_text(text), LONGEST_MESSAGE)

    capabilities = tuple(
        c.model_copy(
            update={"name": short(c.name, for_names), "message": short(c.message), "quotes": (*map(short, c.quotes),)}
        )
        for c in record.grade.capabilities
    )
    grade = record.grade.model_copy(update={"capabilities": capabilities, "details": clean(record.grade.details)})
    attempt = record.attempt.model_copy(update={"reason": short(record.attempt.reason)})
    return record.model_copy(update={"reason": short(record.reason), "attempt": attempt, "grade": grade})
