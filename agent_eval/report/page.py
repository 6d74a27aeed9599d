"""report.html: one file that opens offline, and stays small however large the run is."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from markupsafe import Markup

from agent_eval.report import plots
from agent_eval.report.content import WORST_FIRST, Failure, Report, Standing, failures
from agent_eval.report.exhibits import exhibit
from agent_eval.report.templating import environment, macro
from agent_eval.results.comparison import CellSummary, Comparison, Row
from agent_eval.results.records import ScenarioEntry, TrialKey, TrialRecord

Link = Callable[[TrialRecord, str], str]
"""The address of a trial's evidence file, or of all of its evidence when the file's name is empty."""

MOST_CELLS = 2500
MOST_TRIALS = 2500
MOST_FAILURES = 12
"""Groups of failures in one cell."""
MOST_LINKS = 10
MOST_EMBEDDED = {"failed": 200, "passed": 60, "error": 20}
EVIDENCE_SIZE = 4_000_000
"""Bytes of embedded evidence in one page."""
TEXT_SIZE = 1_000_000
"""Characters that prompts share, as do metadata and failure messages."""


class Column(NamedTuple):
    """One cell's trials. A scenario's columns stand side by side."""

    anchor: str
    label: str
    cell: CellSummary
    failures: list[Failure]
    trials: list[TrialRecord]
    left_out: int

    def anchor_of(self, capability: str) -> str:
        """The commonest failure of a capability, or else the column."""
        names = [failure.capability for failure in self.failures]
        if capability not in names:
            return self.anchor
        return f"{self.anchor}-{self.trials[0].trial}" if self.lone else f"{self.anchor}-f{names.index(capability)}"

    @property
    def lone(self) -> bool:
        """Whether the cell has one trial, so that there is nothing to group."""
        return len(self.trials) == 1 and not self.left_out


class Panel(NamedTuple):
    anchor: str
    scenario: ScenarioEntry
    standing: Standing
    columns: list[Column]
    why: str
    """The start of its commonest failure."""


def beside_page(trial: TrialRecord, name: str) -> str:
    return f"./{quote(f'{trial.evidence}/{name}')}"


def render_page(report: Report, link: Link = beside_page, folders: Sequence[Path] = (), **context: object) -> str:
    """For another frame, give `layout`: a template in `folders` that extends base.html. It also sees `context`."""
    template = environment(*folders).get_template("report.html")
    return template.render(page=Page(report, link), report=report, manifest=report.run.manifest, **context)


def render_trial(report: Report, trial: TrialRecord, link: Link = beside_page, room: int = 200_000) -> Markup:
    """One trial's evidence, as a part of a page."""
    return macro("trial.html", "evidence")(exhibit(report.run, trial, room), link)


class Page:
    """What the template shows of a report."""

    def __init__(self, report: Report, link: Link) -> None:
        self.report = report
        self.link = link
        self.grid_rows = MOST_CELLS // len(report.analysis.arms)

    @cached_property
    def forests(self) -> list[plots.Forest]:
        return plots.forests(self.report)

    @cached_property
    def scatter(self) -> plots.Scatter | None:
        return plots.scatter([self.report]) if len(self.report.analysis.arms) > 1 else None

    @cached_property
    def panels(self) -> dict[str, Panel]:
        """A suite's failures come first."""
        report, scenarios = self.report, list(self.report.run.manifest.scenarios)
        if report.as_suite:
            scenarios.sort(key=lambda scenario: WORST_FIRST.index(report.standings[scenario.name]))
        scenarios = scenarios[: max(MOST_CELLS // len(report.analysis.arms), 1)]
        most = max(MOST_TRIALS // max(len(scenarios) * len(report.analysis.arms), 1), 1)
        panels = {}
        for number, scenario in enumerate(scenarios):
            cells = enumerate(report.scenarios[scenario.name])
            columns = [self._column(f"s{number}-{at}", cell, most) for at, cell in cells]
            why = next((_gist(failure) for column in columns for failure in column.failures), "")
            panels[scenario.name] = Panel(f"s{number}", scenario, report.standings[scenario.name], columns, why)
        return panels

    @cached_property
    def grid(self) -> list[tuple[Panel, str | None]]:
        """Each scenario, followed by its capabilities."""
        return [(panel, name) for panel in self.panels.values() for name in (None, *panel.columns[0].cell.capabilities)]

    @cached_property
    def room(self) -> int:
        """The characters that a prompt or a message may take."""
        texts = sum(1 + len(column.failures) for column in self._columns())
        return min(max(TEXT_SIZE // max(texts, 1), 200), 8000)

    @cached_property
    def embedded(self) -> dict[TrialKey, Markup]:
        """Evidence for each cell's first trials, while it fits."""
        cells = [column.trials for column in self._columns()]
        chosen = list(_in_turn(islice(_with_status(cells, status), most) for status, most in MOST_EMBEDDED.items()))
        room = min(max(EVIDENCE_SIZE // (5 * max(len(chosen), 1)), 4000), 40_000)
        embedded, size = {}, 0
        for trial in chosen:
            if size < EVIDENCE_SIZE:
                embedded[trial.key] = render_trial(self.report, trial, self.link, room)
                size += len(embedded[trial.key].encode(errors="replace"))
        return embedded

    def target(self, row: Row) -> str:
        """Where the trials behind a row of a comparison are: at a failure, if it has one."""
        if row.scenario not in self.panels:
            return "trials"
        panel = self.panels[row.scenario]
        for column in panel.columns if row.capability else ():
            compared = column.cell.agent == row.agent and column.cell.arm in (row.baseline, row.treatment)
            if compared and (anchor := column.anchor_of(row.capability or "")) != column.anchor:
                return anchor
        return panel.anchor

    def starkest(self, comparison: Comparison) -> Row | None:
        """The capability, or else the scenario, on which the arms differ most."""
        rows = (row for row in comparison.rows if row.difference and row.scenario in self.panels)
        return max(rows, key=lambda row: (round(abs(row.difference or 0), 6), bool(row.capability)), default=None)

    def listed(self, failure: Failure) -> list[TrialRecord]:
        """The first of a failure's trials that are on the page."""
        return list(islice((trial for trial in failure.trials if trial.key in self._listed), MOST_LINKS))

    @cached_property
    def _listed(self) -> set[TrialKey]:
        return {trial.key for column in self._columns() for trial in column.trials}

    def _columns(self) -> Iterator[Column]:
        return (column for panel in self.panels.values() for column in panel.columns)

    def _column(self, anchor: str, cell: CellSummary, most: int) -> Column:
        trials = self.report.trials_of(cell)
        groups, listed = failures(trials)[: min(2 * most, MOST_FAILURES)], trials
        if len(trials) > most:
            # An example of each failure, and of a pass, before any second one.
            examples = [group.trials[0] for group in groups] + [t for t in trials if t.status == "passed"][:1]
            kept = {trial.trial: trial for trial in examples + trials[:most]}
            listed = list(kept.values())[:most]
        # The first trial is shown open, so it should be a typical one.
        typical = "passed" if 2 * cell.passed > cell.scored else "failed"
        listed = sorted(listed, key=lambda trial: (trial.status != typical, trial.trial))
        label = self.report.label(cell.agent, cell.arm)
        return Column(anchor, label, cell, groups, listed, len(trials) - len(listed))


def _in_turn(groups: Iterable[Iterable[TrialRecord]]) -> Iterator[TrialRecord]:
    """The first of every group, then the second of every group, and so on."""
    return (trial for turn in zip_longest(*groups) for trial in turn if trial)


def _with_status(cells: list[list[TrialRecord]], status: str) -> Iterator[TrialRecord]:
    return _in_turn([trial for trial in trials if trial.status == status] for trials in cells)


def _gist(failure: Failure) -> str:
    return ": ".join(filter(None, (failure.capability, failure.message.lstrip().partition("\n")[0][:160])))
