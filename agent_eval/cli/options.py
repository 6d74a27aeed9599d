"""Options that several commands share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from agent_eval.spec.design import Selection

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*decorators: Decorator) -> Decorator:
    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _trials(_context: object, _option: object, value: str | None) -> int | str | None:
    return int(value) if value and value.isdecimal() else value


def _shard(_context: object, _option: object, value: str | None) -> tuple[int, int] | None:
    if value is None:
        return None
    if (match := re.fullmatch(r"(\d+)/(\d+)", value)) and 1 <= int(match[1]) <= int(match[2]):
        return int(match[1]), int(match[2])
    raise click.BadParameter("write it as I/N, with I from 1 to N")


POSITIVE = click.FloatRange(0, 1e6, min_open=True)

paths = click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
filters = together(
    click.option("-t", "--tag", "tags", multiple=True, help="Keep scenarios with any of these tags."),
    click.option("-s", "--suite", "suites", multiple=True, help="Keep the scenarios of these suites."),
    click.option("--scenario", "names", multiple=True, help="Keep the scenarios with these names."),
)
adapter = click.option("-a", "--adapter", metavar="MODULE.CLASS", help="Your own agent, in place of the file's.")
selection = together(
    click.option("--trials", metavar="N|auto", callback=_trials, help="Trials for each scenario, agent and arm."),
    filters,
    adapter,
    click.option(
        "--agent", "agents", metavar="NAME[:MODEL]", multiple=True, help="Coding agents, in place of the file's."
    ),
    click.option("--timeout", type=POSITIVE, metavar="SECONDS", help="For scenarios that set none."),
    click.option("--retry", "retries", type=click.IntRange(0, 100), help="More attempts after an agent's exception."),
)
jobs = click.option("-j", "--jobs", type=click.IntRange(1, 1024), help="Trials at once. By default, as many as fit.")
sandbox = click.option("--sandbox", type=click.Choice(["auto", "docker", "local"]), default="auto", show_default=True)
out = click.option("--out", type=click.Path(path_type=Path), help="A new or empty folder for the run.")
max_cost = click.option("--max-cost", type=POSITIVE, metavar="USD", help="Stop when the run has spent this much.")
fail_on = click.option("--fail-on", type=click.Choice(["hurts", "not-helps"]), help="Exit 1 on this verdict.")
ray = click.option("--ray", metavar="ADDRESS", help="Run the trials on a Ray cluster. --jobs is then for each node.")
shard = click.option("--shard", metavar="I/N", callback=_shard, help="Run one share of the plan, for `merge`.")


def take_selection(values: dict[str, Any]) -> "Selection":
    """Remove from a command's values those that make up its selection."""
    from agent_eval.spec.design import Selection

    return Selection(**{name: values.pop(name) for name in Selection.model_fields if name in values})
