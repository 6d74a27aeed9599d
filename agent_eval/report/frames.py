"""Runs as data frames and pictures, for notebooks."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas

from agent_eval.core.errors import InputError
from agent_eval.report import plots, terminal
from agent_eval.report.content import Report
from agent_eval.report.tables import TABLES
from agent_eval.report.templating import macro
from agent_eval.results.run import collector_paused


@dataclass(frozen=True, repr=False)
class Figure:
    """A picture that a notebook displays."""

    svg: str

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.svg, encoding="utf-8")

    def _repr_svg_(self) -> str:
        return self.svg


@dataclass(frozen=True, repr=False)
class Results:
    """One run or many. The frames are built from the records, so they hold text as it was, and unknown is missing."""

    reports: Sequence[Report]
    exit_code: int = 0
    """What `agent-eval run` would have exited with. Always 0 for results that were loaded."""

    @cached_property
    def trials(self) -> pandas.DataFrame:
        return self._frame("trials")

    @cached_property
    def capabilities(self) -> pandas.DataFrame:
        return self._frame("capabilities")

    @cached_property
    def comparison(self) -> pandas.DataFrame:
        return self._frame("comparison")

    @property
    def folders(self) -> list[Path]:
        return [report.run.folder for report in self.reports]

    def forest_plot(self) -> Figure:
        """Each effect with its interval: overall, by scenario and by capability."""
        forests = [
            forest._replace(title=f"{report.run.manifest.id}: {forest.title}") if self.reports[1:] else forest
            for report in self.reports
            for forest in plots.forests(report)
        ]
        if not forests:
            raise InputError("there is no effect to plot", "Run an experiment that has a treatment.")
        return Figure(str(macro("figures.html", "forest_figure")(forests)))

    def cost_plot(self) -> Figure:
        """Each arm's pass rate against its cost. Where that is unknown, against tokens or time."""
        if not (plot := plots.scatter(self.reports)):
            raise InputError("there is nothing to plot", "Some arm has no cost, tokens or time on record.")
        return Figure(str(macro("figures.html", "cost_figure")(plot)))

    def __repr__(self) -> str:
        return "\n\n".join(map(terminal.summary, self.reports))

    def _repr_html_(self) -> str:
        return "<hr>".join(macro("figures.html", "summary")(report, plots.forests(report)) for report in self.reports)

    @collector_paused()
    def _frame(self, name: str) -> pandas.DataFrame:
        table = TABLES[name]
        rows = [row for report in self.reports for row in table.rows(report)]
        return pandas.DataFrame(rows, columns=list(table.columns), dtype=object).astype(table.columns)
