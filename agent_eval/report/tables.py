"""The three tidy tables: their columns, their rows, and their form as CSV."""

import csv
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from operator import attrgetter
from typing import IO, Literal, NamedTuple

from agent_eval.core.text import printable
from agent_eval.report.content import Report
from agent_eval.results.records import TrialRecord

Dtype = Literal["string", "Int64", "float64", "boolean", "datetime64[us, UTC]"]
Values = tuple[object, ...]

# Spreadsheets run a cell that starts with one of these, some of them after spaces or in full-width form.
_FORMULA = re.compile(r"\t|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")


class Table(NamedTuple):
    columns: dict[str, Dtype]
    rows: Callable[[Report], Iterator[Values]]
    """Unknown is None."""

    def write_csv(self, report: Report, file: IO[str]) -> None:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(self.columns)
        writer.writerows([_inert(cell) if type(cell) is str else cell for cell in row] for row in self.rows(report))


@lru_cache(maxsize=4096)
def _inert(text: str) -> str:
    text = printable(text)
    return f"'{text}" if _FORMULA.match(text) else text


def _of(dtype: Dtype, names: str) -> dict[str, Dtype]:
    return dict.fromkeys(names.split(), dtype)


_WHICH_TRIAL = _of("string", "run scenario agent model effort arm") | _of("Int64", "trial")

_RESULT = {
    **_of("string", "status reason"),
    **_of("float64", "score seconds"),
    **_of("Int64", "input_tokens cached_tokens output_tokens"),
    **_of("float64", "cost_usd grading_cost_usd"),
    **_of("boolean", "treatment_delivered treatment_used"),
    **_of("string", "ending"),
    **_of("Int64", "attempts"),
    **_of("datetime64[us, UTC]", "started"),
    **_of("string", "id evidence node"),
}

_CAPABILITY = _of("string", "capability status message") | _of("float64", "score")

_COMPARED = {
    **_of("string", "treatment baseline scenario capability"),
    **_of("Int64", "control_passed control_n treatment_passed treatment_n"),
    **_of("float64", "difference low high"),
    **_of("string", "verdict"),
    **_of("boolean", "fragile"),
    **_of("string", "why"),
    **_of("Int64", "control_errors treatment_errors unrun"),
    **_of("float64", "bound_low bound_high p"),
}


def _named_trials(report: Report) -> Iterator[tuple[Values, TrialRecord]]:
    run = report.run.manifest.id
    agents = {agent.key: agent for agent in report.run.manifest.agents}
    models = {(arm.agent, arm.arm): arm.model for arm in report.analysis.arms}
    for trial in report.trials:
        agent, model = agents[trial.agent], trial.attempt.model or models[trial.agent, trial.arm]
        yield (run, trial.scenario, agent.name, model, agent.effort, trial.arm, trial.trial), trial


def _trial_rows(report: Report) -> Iterator[Values]:
    for names, trial in _named_trials(report):
        attempt, usage = trial.attempt, trial.attempt.usage
        yield (
            *names,
            *(trial.status, trial.reason or None, trial.score, attempt.seconds),
            *(usage.input_tokens, usage.cached_tokens, usage.output_tokens, usage.cost_usd),
            trial.grade.usage and trial.grade.usage.cost_usd,
            *(attempt.delivered, attempt.used, trial.ending.value, trial.number, trial.started),
            *(report.trial_id(trial), trial.evidence, trial.node),
        )


def _capability_rows(report: Report) -> Iterator[Values]:
    for names, trial in _named_trials(report):
        for each in trial.grade.capabilities:
            yield (*names, each.name, each.status, each.message or None, each.score)


def _comparison_rows(report: Report) -> Iterator[Values]:
    manifest, compared = report.run.manifest, attrgetter(*_COMPARED)
    agents = {agent.key: agent for agent in manifest.agents}
    for comparison in report.analysis.comparisons:
        for row in comparison.rows:
            agent = agents[row.agent]
            values = (manifest.id, agent.name, row.model, agent.effort, *compared(row), comparison.threshold)
            yield tuple(None if value == "" else value for value in values)


TABLES = {
    "trials": Table(_WHICH_TRIAL | _RESULT, _trial_rows),
    "capabilities": Table(_WHICH_TRIAL | _CAPABILITY, _capability_rows),
    "comparison": Table(
        _of("string", "run agent model effort") | _COMPARED | _of("float64", "threshold"), _comparison_rows
    ),
}
