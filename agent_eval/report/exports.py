"""report.json and junit.xml, for programs."""

from typing import IO
from xml.etree import ElementTree

from pydantic_core import to_json

from agent_eval.core.text import printable
from agent_eval.report import outline
from agent_eval.report.content import Report, faults, standing
from agent_eval.results.comparison import ArmSummary, Comparison
from agent_eval.results.records import TrialRecord


def overview(report: Report) -> dict[str, object]:
    """All of report.json but its trials."""
    parts = {"__all__": {"spec"}}
    run = report.run.manifest.model_dump(exclude={"scenarios": parts, "agents": parts, "arms": parts})
    scenarios = run.pop("scenarios")
    return {
        "run": run,
        "finished": report.analysis.finished,
        "summary": [statement._asdict() for statement in outline.verdicts(report)],
        "scenarios": [{**scenario, "status": report.standings[scenario["name"]]} for scenario in scenarios],
        "comparisons": list(map(named_fields, report.analysis.comparisons)),
        "arms": list(map(named_fields, report.analysis.arms)),
        "saturated": report.analysis.saturated,
    }


def named_fields(summary: Comparison | ArmSummary) -> object:
    """JSON would make a bare list of a named tuple."""

    def named(value: object) -> object:
        if isinstance(value, dict):
            return {key: named(item) for key, item in value.items()}
        return value._asdict() if hasattr(value, "_asdict") else value

    return named(vars(summary))


def write_json(report: Report, file: IO[str]) -> None:
    """One trial a line, so that a large run is never held in memory twice."""
    file.write(to_json(overview(report), inf_nan_mode="null").decode().removesuffix("}") + ',"trials":[')
    for at, trial in enumerate(report.trials):
        file.write(f"{',' if at else ''}\n{trial.model_dump_json()}")
    file.write("\n]}\n")


def write_junit(report: Report, file: IO[str]) -> None:
    """A suite for each agent and arm, and a case for each trial."""
    name = report.run.manifest.name
    root = _element("testsuites", name=name)
    for arm in report.analysis.arms:
        group = f"{name}.{report.label(arm.agent, arm.arm)}"
        unrun = [cell.scenario for cell in arm.cells if standing(cell) == "not run"]
        trials = [trial for cell in arm.cells for trial in report.trials_of(cell)]
        counts = {"failures": arm.scored - arm.passed, "errors": arm.errors, "skipped": len(unrun)}
        seconds = sum(trial.attempt.seconds or 0 for trial in trials)
        suite = _element("testsuite", name=group, tests=len(trials) + len(unrun), time=f"{seconds:.3f}", **counts)
        suite.extend(_case(trial, group, report.analysis.plan.rounds > 1) for trial in trials)
        for scenario in unrun:
            suite.append(_element("testcase", classname=group, name=scenario))
            suite[-1].append(_element("skipped", message="not run"))
        root.append(suite)
    file.write(f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n')


def _case(trial: TrialRecord, group: str, repeated: bool) -> ElementTree.Element:
    case = _element(
        "testcase", classname=group, name=f"{trial.scenario} [{trial.trial}]" if repeated else trial.scenario
    )
    if trial.attempt.seconds is not None:
        case.set("time", f"{trial.attempt.seconds:.3f}")
    if trial.status != "passed":
        case.append(_element("error" if trial.status == "error" else "failure", message=trial.reason))
        case[0].text = _legal("\n".join(f"{name}: {message}" if name else message for name, message in faults(trial)))
    return case


def _element(tag: str, **attributes: object) -> ElementTree.Element:
    return ElementTree.Element(tag, {name: _legal(str(value)) for name, value in attributes.items()})


def _legal(text: str) -> str:
    """XML has no way to write control characters, or the last two of the basic plane."""
    return text if text.isprintable() else printable(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
