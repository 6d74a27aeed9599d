"""The commands that write a project's files."""

import shlex
from pathlib import Path

import click

from agent_eval.cli.output import show


@click.command()
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Start a project with one example experiment."""
    from agent_eval.api import starting

    show("\n".join(map(str, starting.init(folder))))
    steps = [f"cd {shlex.quote(str(folder))}"] * (folder != Path()) + ["agent-eval check"]
    show("\n  ".join(["\nNext:", *steps, "agent-eval run experiments/scripted.yaml"]))
