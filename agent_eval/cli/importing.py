"""The command that brings in outside tasks."""

import shlex
from pathlib import Path

import click

from agent_eval.cli.output import json_option, show, show_json
from agent_eval.core.text import counted
from agent_eval.importers import FORMATS, JUDGE


@click.command("import")
@click.argument("format", metavar="FORMAT", type=click.Choice(list(FORMATS)))
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--judge", metavar="MODEL", default=JUDGE, help=f"The model that judges criteria in prose [{JUDGE}].")
@json_option
def import_(format: str, path: Path, judge: str, as_json: bool) -> None:
    """Bring outside tasks into this project.

    FORMAT is harbor, vercel, primer, evals-json or exercism.
    """
    from agent_eval.api.importing import import_tasks

    imported = import_tasks(format, path, judge=judge)
    if as_json:
        show_json(imported)
        return
    for file, notes in imported.notes.items():
        show("\n  - ".join([f"Not carried over as it was, in {file}:", *notes]))
    for name, reason in imported.skipped.items():
        show(f"Skipped {name}: {reason}")
    made = f"{counted(len(imported.scenarios), 'scenario')} and {counted(len(imported.experiments), 'experiment')}"
    show(f"Imported {made}; skipped {len(imported.skipped):,}.")
    show("\nChecking and running them executes the source's code, so read them first. Then:")
    show(f"  agent-eval check {shlex.quote(imported.experiments[0])}")
