"""`serve`."""

import click

from agent_eval.cli import output


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 takes any free one.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Others than loopback expose it, without TLS.")
@click.option("--allow-host", "names", metavar="NAME", multiple=True, help="Another name by which it is reached.")
@click.option("--no-schedules", is_flag=True, help="Leave the project's schedules unfired.")
def serve(port: int, host: str, names: tuple[str, ...], no_schedules: bool) -> None:
    """Open this project in a local web app, with an HTTP API.

    It prints an address that holds its token. Set AGENT_EVAL_TOKEN to choose the token yourself.
    """
    from importlib.util import find_spec

    from agent_eval.core.errors import missing_extra

    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise missing_extra("serve", "web")
    from agent_eval.web import server

    server.serve(host, port, names, schedules=not no_schedules, show=output.show, say=output.say)
