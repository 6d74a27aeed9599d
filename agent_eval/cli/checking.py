"""The commands that look at an experiment and spend nothing."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from agent_eval.cli import options
from agent_eval.cli.output import json_option, say, show, show_json, table
from agent_eval.core.text import clip, counted

if TYPE_CHECKING:
    from agent_eval.api.planning import Plan
    from agent_eval.validity.review import Matrix


@click.command()
@options.paths
@options.together(options.filters, options.adapter, options.sandbox, json_option)
@click.option("--repeats", type=click.IntRange(0, 1000), default=20, help="Times to grade a solution again [20].")
def check(paths: tuple[Path, ...], as_json: bool, **values: Any) -> None:
    """Check graders, blindness and arm parity. With no path, the whole project."""
    from agent_eval.api import checking
    from agent_eval.api.options import Observer, Options
    from agent_eval.api.preflight import worded

    review = checking.check(paths, options.take_selection(values), Options(**values), Observer(say))
    if as_json:
        show_json({"passed": review.passed, **vars(review)})
    else:
        parts = [_matrix(matrix) for matrix in review.matrices]
        parts += [_bullets(f"What sets '{arm}' apart from the control:", lines) for arm, lines in review.parity.items()]
        parts += [_bullets("Left to your judgment:", review.judgment)] if review.judgment else []
        for finding in review.findings:
            label = "waived" if finding.waived else "warning" if finding.severity == "warns" else "problem"
            parts.append(f"{label}: {worded(finding)}")
        verdict = "passed" if review.passed else "failed"
        show("\n\n".join([*parts, f"The check {verdict}, with {counted(len(review.open), 'open finding')}."]))
    click.get_current_context().exit(0 if review.passed else 1)


def _matrix(matrix: "Matrix") -> str:
    names = dict.fromkeys(name for column in matrix.columns.values() for name in column)
    rows = [
        [name + " (guard)" * (name in matrix.guards), *(column.get(name, "") for column in matrix.columns.values())]
        for name in names
    ]
    return table([[matrix.scenario, *matrix.columns], *rows])


def _bullets(heading: str, lines: "list[str] | tuple[str, ...]") -> str:
    return "\n  - ".join([heading, *lines])


@click.command()
@options.paths
@options.together(options.selection, json_option)
def plan(paths: tuple[Path, ...], as_json: bool, **values: Any) -> None:
    """Show a run's pins, size, detectable effect and likely cost."""
    from agent_eval.api.options import Observer
    from agent_eval.api.planning import plan_experiment
    from agent_eval.api.running import load_experiment

    planned = plan_experiment(load_experiment(paths or ".", options.take_selection(values), Observer(say)))
    show_json(planned) if as_json else show_plan(planned)


def show_plan(plan: "Plan") -> None:
    estimate, sequential = plan.estimate, len(plan.looks) > 1
    basis = f" (from {counted(estimate.based_on, 'earlier trial')})"
    unknown = "unknown" if estimate.based_on else "unknown until some trials have run, as with `run --smoke`"
    sides = {"scenario": len(plan.scenarios), "agent": len(plan.agents) or 1, "arm": len(plan.arms)}
    size = " x ".join(counted(number, noun) for noun, number in sides.items())
    rows = [
        ["Scenarios", ", ".join(plan.scenarios[:50]) + (", ..." if len(plan.scenarios) > 50 else "")],
        ["Agents", ", ".join(plan.agents) or "none named"],
        ["Arms", ", ".join(plan.arms)],
        ["Trials", f"{'at most ' * sequential}{plan.trials:,} ({size} x {plan.rounds})"],
    ]
    if sequential:
        rows.append(["Looks", f"after {', '.join(map(str, plan.looks))} trials of each"])
    if plan.detectable_effect:
        rows.append(["Detectable effect", f"{plan.detectable_effect * 100:.0f} points, found four times in five"])
    rows.append(["Cost", unknown if estimate.cost_usd is None else f"about ${estimate.cost_usd:,.2f}{basis}"])
    seconds = estimate.agent_seconds
    rows.append(["Time", unknown if seconds is None else f"about {seconds:,.0f} s of agent time, over --jobs{basis}"])
    show(f"Plan for {plan.name}\n\n{table(rows)}")
    if plan.pins:
        pins = [[pin.hash[:12], pin.source, f"{pin.ref} = {pin.commit}" if pin.commit else ""] for pin in plan.pins]
        show(f"\nPins\n{table(pins)}")
    for warning in plan.warnings:
        show(f"\nwarning: {warning}")


@click.command("list")
@options.paths
@options.together(options.filters, options.adapter, json_option)
def list_(paths: tuple[Path, ...], as_json: bool, **values: Any) -> None:
    """List experiments, scenarios and runs."""
    from agent_eval.api.listing import list_project

    listing = list_project(paths, options.take_selection(values))
    if as_json:
        show_json(listing)
        return
    for title, items in vars(listing).items():
        if items:
            columns = [name for name in vars(items[0]) if any(getattr(item, name) for item in items)]
            values_ = ([getattr(item, name) for name in columns] for item in items)
            rows = [[", ".join(v) if isinstance(v, list) else clip(str(v or ""), 80) for v in row] for row in values_]
            show(f"{title.capitalize()}\n{table([columns, *rows])}\n")
