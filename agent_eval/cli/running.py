"""The commands that make a run."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from agent_eval.cli import options
from agent_eval.cli.checking import show_plan
from agent_eval.cli.output import say, show, show_json
from agent_eval.cli.progress import watching

if TYPE_CHECKING:
    from agent_eval.api.exploring import Exploration
    from agent_eval.api.outcome import Outcome


@click.command()
@options.paths
@options.selection
@options.together(
    options.jobs, options.sandbox, options.out, options.max_cost, options.fail_on, options.shard, options.ray
)
@click.option("--seed", type=int, help="Decides the order of trials. By default a new one, which the run records.")
@click.option("--smoke", is_flag=True, help="Try one trial for each agent and arm, on the first scenario.")
@click.option(
    "-o",
    "--output",
    type=click.Choice(["cli", "json", "html"]),
    help="Print the summary, the JSON report or the page's path.",
)
@click.option("--dry-run", is_flag=True, help="Load the files and show the plan, as `plan` does.")
def run(paths: tuple[Path, ...], dry_run: bool, output: str | None, **values: Any) -> None:
    """Run an experiment, or scenario files as a test suite."""
    from agent_eval.api.options import Options
    from agent_eval.api.running import load_experiment, run_experiment

    with watching() as observer:
        experiment = load_experiment(paths or ".", options.take_selection(values), observer)
        if dry_run:
            from agent_eval.api.planning import plan_experiment

            show_plan(plan_experiment(experiment))
            return
        outcome = run_experiment(experiment, Options(**values), observer)
    finish(outcome, output)


@click.command()
@click.argument("name", metavar="RUN")
@options.together(options.jobs, options.max_cost, options.fail_on, options.ray)
def resume(name: str, **values: Any) -> None:
    """Finish a run that stopped, and run its errors again."""
    from agent_eval.api import exploring, running
    from agent_eval.api.options import Options

    with watching() as observer:
        outcome = running.resume(name, Options(**values), observer)
        found = exploring.carry_on(outcome, Options(**values), observer)
    finish_exploration(found) if found else finish(outcome)


@click.command()
@click.argument("name", metavar="RUN")
@options.together(options.jobs, options.out, options.max_cost, options.fail_on)
def regrade(name: str, **values: Any) -> None:
    """Grade a run's saved evidence with today's graders, as a new run."""
    from agent_eval.api import regrading
    from agent_eval.api.options import Options

    with watching() as observer:
        outcome = regrading.regrade(name, Options(**values), observer)
    finish(outcome)


@click.command()
@click.argument("names", metavar="RUN...", nargs=-1, required=True)
@options.together(options.out, options.fail_on)
def merge(names: tuple[str, ...], **values: Any) -> None:
    """Join the shards of one plan into one run."""
    from agent_eval.api import merging
    from agent_eval.api.options import Options

    finish(merging.merge(names, Options(**values)))


def finish(outcome: "Outcome", output: str | None = None) -> None:
    from agent_eval.report.terminal import summary
    from agent_eval.spec.document import shown

    folder = shown(outcome.run.folder)
    if output == "json":
        show_json(json.loads((outcome.run.folder / "report.json").read_bytes()))
    else:
        show(f"{folder}/report.html" if output == "html" else summary(outcome.report))
    say(f"\nReport: {folder}/report.html")
    _leave(outcome)


def finish_exploration(found: "Exploration") -> None:
    from agent_eval.report.terminal import summary
    from agent_eval.spec.document import shown

    for stage, outcome in found.runs.items():
        show(f"{stage.title()}: {shown(outcome.run.folder)}\n{summary(outcome.report)}\n")
    show(found.conclusion)
    if found.proposal:
        show(f"\n{found.proposal.read_text(encoding='utf-8')}")
        say(f"No file was changed. To adopt it: agent-eval apply {shlex.quote(shown(found.last.run.folder))}")
    _leave(found.last)


def _leave(outcome: "Outcome") -> None:
    from agent_eval.api.outcome import resume_command

    if outcome.problem:
        say(outcome.problem)
    if outcome.resumable:
        say(f"To run the missing trials: {resume_command(outcome.run.folder)}")
    click.get_current_context().exit(outcome.exit_code)
