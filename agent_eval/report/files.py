"""The reports in a run's folder."""

from collections.abc import Callable
from typing import IO

from agent_eval.core.files import replacing
from agent_eval.report.content import Report
from agent_eval.report.exports import write_json, write_junit
from agent_eval.report.markdown import render_markdown
from agent_eval.report.page import render_page
from agent_eval.report.tables import TABLES
from agent_eval.results.run import Run, collector_paused

__all__ = ["Report", "write_reports"]

Writer = Callable[[Report, IO[str]], object]

WRITERS: dict[str, Writer] = {
    **{f"{name}.csv": table.write_csv for name, table in TABLES.items()},
    "report.md": lambda report, file: file.write(render_markdown(report)),
    "report.html": lambda report, file: file.write(render_page(report)),
    "report.json": write_json,
    "junit.xml": write_junit,
}


@collector_paused()
def write_reports(run: Run) -> Report:
    report = Report.of(run)
    for name, write in WRITERS.items():
        with (
            replacing(run.folder / name) as draft,
            draft.open("w", encoding="utf-8", errors="replace", newline="") as file,
        ):
            write(report, file)
    return report
