"""Checks over time: `health` and `schedule`."""

import signal
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from agent_eval.cli import options
from agent_eval.cli.output import json_option, say, show, show_json
from agent_eval.cli.progress import watching

if TYPE_CHECKING:
    from agent_eval.api.health import Checkup
    from agent_eval.api.schedules import Scheduled


def _headers(_context: object, _option: object, lines: tuple[str, ...]) -> dict[str, str]:
    if not all(":" in line for line in lines):
        raise click.BadParameter("write it as 'Name: value'")
    return {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}


_job = options.together(
    options.paths,
    options.selection,
    click.option("--arm", help="The arm of an experiment to watch. By default its baseline."),
    options.jobs,
    options.sandbox,
    options.max_cost,
    click.option("--max-time", type=options.POSITIVE, metavar="SECONDS", help="Cancel the job after this long."),
    click.option("--webhook", metavar="URL", help="Post the result here. '${NAME}' reads a variable."),
    click.option(
        "--header", "headers", multiple=True, callback=_headers, metavar="'NAME: VALUE'", help="For the webhook."
    ),
)


@click.command()
@_job
@click.option("--no-run", is_flag=True, help="Read the latest job of PATHS, or of any set, and run nothing.")
@click.option("--job", metavar="RUN", help="Read this job, and run nothing.")
@click.option("--rebaseline", is_flag=True, help="Start the baseline again at this job.")
@click.option(
    "--fail-on",
    multiple=True,
    type=click.Choice(["slightly-down", "declined", "regressed", "drift"], case_sensitive=False),
    help="Exit 1 on this band or a worse one until the set recovers, or on drift from the baseline.",
)
@json_option
def health(paths: tuple[Path, ...], no_run: bool, job: str | None, as_json: bool, **values: Any) -> None:
    """Run a scenario set, and say how it has drifted and why."""
    from agent_eval.api.health import Watch, check_health, review_health
    from agent_eval.api.options import Options
    from agent_eval.api.running import load_experiment
    from agent_eval.spec.design import Selection

    selection = options.take_selection(values)
    run_options = Options(**{name: values.pop(name) for name in ("jobs", "sandbox", "max_cost")})
    watch = Watch(**values)
    names_a_set = bool(paths or watch.arm or selection != Selection())
    if job and names_a_set:
        raise click.UsageError("--job names its set already. Leave out the paths and filters.")
    with watching() as observer:
        if job or (no_run and not names_a_set):
            checkup = review_health(job or "latest", watch)
        else:
            experiment = load_experiment(paths or ".", selection, observer)
            checkup = (
                review_health(experiment, watch) if no_run else check_health(experiment, watch, run_options, observer)
            )
    _finish(checkup, as_json)


def _finish(checkup: "Checkup", as_json: bool) -> None:
    from agent_eval.health.wording import summary
    from agent_eval.spec.document import shown

    if as_json:
        show_json(checkup.health)
    else:
        show(summary(checkup.health))
    say(f"\nJob of {checkup.health.job.name}: {shown(checkup.folder)}")
    if checkup.note:
        say(f"Investigation note, to complete: {shown(checkup.note)}")
    for problem in checkup.problems:
        say(problem)
    click.get_current_context().exit(checkup.exit_code)


@click.group()
def schedule() -> None:
    """Run health checks daily, or by cron expression."""


@schedule.command("add")
@click.argument("name")
@_job
@click.option("--daily", "at", metavar="HH:MM", help="Every day at this time.")
@click.option("--cron", metavar="EXPRESSION", help="Five fields, as in a crontab.")
@click.option("--timezone", help="By default this machine's.")
def _add(name: str, paths: tuple[Path, ...], **values: Any) -> None:
    """Add a schedule, and show what it would cost."""
    from agent_eval.api.schedules import add_schedule

    selection = options.take_selection(values)
    show(_worded(add_schedule(name, [path.absolute() for path in paths or [Path()]], selection=selection, **values)))
    say("It fires while `agent-eval schedule run` is running.")


@schedule.command("list")
@json_option
def _list(as_json: bool) -> None:
    """Show each schedule's next firing, last result and estimated cost."""
    from agent_eval.api.schedules import list_schedules

    found = list_schedules()
    if as_json:
        show_json(found)
    else:
        show("\n\n".join(map(_worded, found)) or "There are no schedules. Add one with `agent-eval schedule add`.")


@schedule.command("remove")
@click.argument("name")
def _remove(name: str) -> None:
    """Remove a schedule. Its jobs are kept."""
    from agent_eval.api.schedules import remove_schedule

    remove_schedule(name)


@schedule.command("run")
@click.option("--once", is_flag=True, help="Run what is due, and exit.")
def _run(once: bool) -> None:
    """Fire the project's schedules until stopped, first making up for missed firings."""
    from agent_eval.api.schedules import fire_due, scheduler

    if once:
        click.get_current_context().exit(0 if fire_due(say=say) else 3)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with scheduler(say=say):
        say("Firing the project's schedules. Stop with Ctrl-C.")
        threading.Event().wait()


del _add, _list, _remove, _run  # Every command that is left here becomes a command of its own.


def _worded(scheduled: "Scheduled") -> str:
    from agent_eval.core.text import counted
    from agent_eval.report.numbers import dollars

    lines = [scheduled.name]
    if written := scheduled.schedule:
        lines[0] += f": {', '.join(written.paths)} at '{written.cron}' ({written.timezone})"
    if scheduled.due:
        lines.append(f"Due: {scheduled.due:%Y-%m-%d %H:%M} UTC")
    if scheduled.last:
        lines.append(f"Last: {scheduled.last.ended:%Y-%m-%d %H:%M} UTC, {scheduled.last.outcome}")
    if cost := scheduled.cost:
        size = f"{counted(round(cost.jobs_a_year), 'job')} a year of {counted(cost.trials_a_job, 'trial')}"
        if cost.usd_a_day is None or cost.usd_a_year is None:
            lines.append(f"Cost: unknown until a run of these scenarios has reported one ({size})")
        else:
            lines.append(f"Cost: about {dollars(cost.usd_a_day)} a day, {dollars(cost.usd_a_year)} a year ({size})")
    if scheduled.problem:
        lines.append(f"Cannot run: {scheduled.problem}")
    return "\n  ".join(lines)
