"""The commands that look after this machine."""

import click

from agent_eval.cli.output import json_option, show, show_json, table


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Say what this machine can run, and how to fix what it cannot."""
    from agent_eval.api import machine

    diagnosis = machine.doctor()
    if as_json:
        show_json(diagnosis)
    else:
        rows = [(f, f"{f.detail.rstrip('.')}. {f.remedy}" if f.remedy else f.detail) for f in diagnosis.facts]
        show(table([["ok" if fact.ok else "no", fact.subject, words] for fact, words in rows]))
    click.get_current_context().exit(0 if diagnosis.usable else 3)


@click.command()
@click.option("--images", is_flag=True, help="Also remove our cached images, which the next run builds again.")
def clean(images: bool) -> None:
    """Remove the containers and files that killed runs left behind."""
    from agent_eval.api import machine

    show("\n".join(f"Removed {thing}" for thing in machine.clean(images=images)) or "Nothing was left behind.")
