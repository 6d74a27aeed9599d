"""The commands that keep versions of the user's own agent."""

import click

from agent_eval.cli.output import json_option, say, show, show_json


@click.command()
@click.argument("agent")
def publish(agent: str) -> None:
    """Freeze an agent's definition and code as a version that is not live."""
    from agent_eval.api import versions

    version = versions.publish(agent)
    show(version.name)
    say("This version is already live." if version.live else "It is not live. Run a suite on it, then promote it.")


@click.command()
@click.argument("agent", metavar="AGENT[@VERSION]")
@click.argument("run", default="latest")
def promote(agent: str, run: str) -> None:
    """Make a version live, if RUN (by default the latest) is a whole passing run of exactly that version."""
    from agent_eval.api import versions

    version = versions.promote(agent, run)
    show(f"{version.name} is live, on the run {version.promotions[-1].run}")


@click.command("versions")
@click.argument("agent")
@json_option
def list_versions(agent: str, as_json: bool) -> None:
    """List an agent's published versions, oldest first."""
    from agent_eval.api import versions

    found = versions.list_versions(agent)
    if as_json:
        show_json(found)
        return
    for version in found:
        runs = "".join(f"  promoted on the run {promotion.run}" for promotion in version.promotions[-1:])
        show(f"{version.name}  {'live' if version.live else 'not live'}{runs}")
    if not found:
        say(f"{agent} has no published version.")
