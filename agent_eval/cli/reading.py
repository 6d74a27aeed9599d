"""The commands that read runs."""

import click

from agent_eval.cli import output


@click.command()
@click.argument("name", metavar="RUN")
@output.json_option
def report(name: str, as_json: bool) -> None:
    """Write a run's reports again, and print its summary."""
    from agent_eval.api.reading import report_run
    from agent_eval.report import exports, terminal

    written = report_run(name)
    if as_json:
        output.show_json(exports.overview(written))
    else:
        output.show(terminal.summary(written))
        output.say(f"\nReport: {written.run.folder / 'report.html'}")


@click.command()
@click.argument("name", metavar="RUN")
@click.argument("trial", default="")
@output.json_option
def show(name: str, trial: str, as_json: bool) -> None:
    """List a run's trials, or print one trial's evidence.

    TRIAL is an id from the list. The start of one, such as a scenario's name, lists those trials.
    """
    from agent_eval.api.reading import read_report, show_trials
    from agent_eval.report import terminal, trials

    read = read_report(name)
    found = show_trials(read, trial)
    if as_json:
        output.show_json(trials.data(read, found))
    else:
        output.show(terminal.render(trials.outline(read, found), most_rows=None))


@click.command()
@click.argument("before", metavar="RUN")
@click.argument("after", metavar="RUN")
@output.json_option
def compare(before: str, after: str, as_json: bool) -> None:
    """Set the second run against the first, and name what differs between them."""
    from agent_eval.api.reading import compare_runs
    from agent_eval.report import terminal

    changes = compare_runs(before, after)
    if as_json:
        output.show_json(changes.data())
    else:
        output.show(terminal.render(changes.outline()))
