"""How a run ended, and what that means for an exit code."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from agent_eval.core.text import counted
from agent_eval.report.files import Report, write_reports
from agent_eval.results.run import Run
from agent_eval.spec.design import CONTROL
from agent_eval.spec.document import shown


@dataclass(frozen=True)
class Outcome:
    run: Run
    report: Report
    exit_code: int = 0
    problem: str = ""
    """Why the exit code is not 0."""

    @property
    def resumable(self) -> bool:
        return self.exit_code in (3, 130) or any(record.status == "error" for record in self.run.trials.values())


def resume_command(folder: Path) -> str:
    return f"agent-eval resume {shlex.quote(shown(folder))}"


def conclude(run: Run, fail_on: str | None, *, stopped: str = "", interrupted: bool = False) -> Outcome:
    """Write the run's reports, and judge it."""
    report = write_reports(run)
    if interrupted:
        return Outcome(run, report, 130, "The run was interrupted. Every finished trial is kept.")
    if stopped:
        return Outcome(run, report, 3, f"The run stopped: {stopped}")
    if empty := _empty_cell(run):
        return Outcome(run, report, 3, empty)
    failure = _failed_gate(report, fail_on) or _failed_suite(run)
    return Outcome(run, report, 1 if failure else 0, failure)


def _empty_cell(run: Run) -> str:
    scored = {key[:3] for key, record in run.trials.items() if record.status != "error"}
    for key, record in run.trials.items():
        if key[:3] not in scored:
            return f"No trial of {key.scenario} with {key.agent} in arm {key.arm} could be scored: {record.reason}"
    return ""


def _failed_suite(run: Run) -> str:
    failed = {key.scenario for key, record in run.trials.items() if record.status == "failed"}
    return f"{counted(len(failed), 'scenario')} failed." if failed and run.manifest.suite else ""


def _failed_gate(report: Report, fail_on: str | None) -> str:
    rows = [row for row in report.analysis.rows if row.verdict] if fail_on else []
    # Nobody hopes that the control beats another baseline, or that a placebo helps.
    hoped = [row for row in rows if row.treatment != CONTROL and row.treatment.rpartition("-")[2] != "placebo"]
    for row in hoped or rows:
        if row.verdict == "hurts" if fail_on == "hurts" else row.verdict != "helps":
            return f"--fail-on {fail_on}: the verdict on {row.treatment} is '{row.verdict}'."
    return ""
