"""The commands that write a project's files."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from agent_eval.cli.options import together
from agent_eval.cli.output import say, show

if TYPE_CHECKING:
    from agent_eval.api.starting import Started

brief = together(
    click.option("--task", help="What to ask the agent, as a user who knows of no skill would."),
    click.option("--expect", multiple=True, help="A sentence that is true of good work, to be judged. Repeatable."),
    click.option("--test", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="A pytest grader."),
    click.option("--hypothesis", help="What you expect a treatment to change."),
    click.option("--repo", metavar="DIR|URL", help="The code that the agent starts from. By default, none."),
    click.option("--image", help="The Docker image to work in."),
    click.option("--setup", metavar="COMMAND", help="Installs the code's dependencies."),
    click.option("--skill", type=click.Path(path_type=Path), help="A skill's folder, to compare with no skill."),
    click.option(
        "--agent", metavar="NAME", help="The agent to try the skill on. By default, that of the model's maker."
    ),
    click.option("--model", metavar="NAME", help="The agent's model, as its provider's API names it."),
    click.option("--judge", metavar="MODEL", help="The model that judges --expect. By default, the agent's."),
    click.option("--base-url", metavar="URL", help="Your own server for both models."),
    click.option("--api-key-env", metavar="NAME", help="The variable that holds the key of both models."),
)


@click.command()
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(file_okay=False, path_type=Path))
@brief
def init(folder: Path, **values: Any) -> None:
    """Start a project, with an example or with your own skill or repository."""
    from agent_eval.api import starting

    _tell(starting.init(folder, starting.Brief(**values), say), folder)


@click.command()
@click.argument("name")
@brief
def new(name: str, **values: Any) -> None:
    """Add a scenario to the project, and with --skill an experiment."""
    from agent_eval.api import starting

    _tell(starting.new(name, starting.Brief(**values), say=say), Path())


def _tell(started: "Started", folder: Path) -> None:
    steps = [["cd", str(folder)]] * (folder != Path()) + [["agent-eval", "check"]]
    if started.experiment:
        steps.append(["agent-eval", "run", str(started.experiment.relative_to(folder))])
    files, following = "\n".join(map(str, started.written)), "\n  ".join(["Next:", *map(shlex.join, steps)])
    show("\n\n".join([files, *started.notes, following]))
