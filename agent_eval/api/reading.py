"""`report`, `show` and `compare`."""

from pathlib import Path

from agent_eval.api.places import open_run
from agent_eval.core.errors import InputError, choices
from agent_eval.report.changes import Changes, compare_reports
from agent_eval.report.content import Report
from agent_eval.report.exhibits import Exhibit, exhibit
from agent_eval.report.files import write_reports
from agent_eval.results.records import TrialRecord
from agent_eval.results.run import Run

RunName = str | Path | Run
EXCERPT_SIZE = 50_000


def read_report(run: RunName, results: Path | None = None) -> Report:
    """Analyse a run, and write nothing."""
    return Report.of(open_run(run, results))


def report_run(run: RunName, results: Path | None = None) -> Report:
    """Write a run's reports again."""
    return write_reports(open_run(run, results))


def show_trials(report: Report, name: str = "") -> Exhibit | list[TrialRecord]:
    """The evidence of the trial with this id, or else the trials whose ids start with these parts."""
    trials = {report.trial_id(trial): trial for trial in report.trials}
    if name in trials:
        return exhibit(report.run, trials[name], EXCERPT_SIZE)
    found = [trial for key, trial in trials.items() if not name or key.startswith(f"{name.rstrip('/')}/")]
    if name and not found:
        raise InputError(f"the run {report.run.manifest.id} has no trial '{name}'", choices(name, trials, "trials"))
    return found


def compare_runs(before: RunName, after: RunName, results: Path | None = None) -> Changes:
    return compare_reports(read_report(before, results), read_report(after, results))
