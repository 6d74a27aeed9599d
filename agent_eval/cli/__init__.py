"""The command line. Every command that a module here defines is added, so a module imports little beyond click."""

import gc
import importlib
import os
import pkgutil
import sys
from typing import Any

import click

from agent_eval import __version__
from agent_eval.cli.output import say
from agent_eval.core.errors import AgentEvalError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except AgentEvalError as error:
            say(f"error: {error}")
            ctx.exit(error.exit_code)
        except BrokenPipeError:
            raise
        except OSError as error:
            say(f"error: {error}")
            ctx.exit(3)
        except KeyboardInterrupt:
            say("Interrupted.")
            # Everything is cleaned up by now. An orderly exit would wait for a thread's image build or download.
            sys.stdout.flush()
            os._exit(130)


def commands() -> click.Group:
    group = _Commands(
        "agent-eval",
        help="Controlled experiments on AI agents: did this change make the agent better?",
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for module in pkgutil.iter_modules(__path__):
        for value in vars(importlib.import_module(f"{__name__}.{module.name}")).values():
            if isinstance(value, click.Command):
                group.add_command(value)
    return click.version_option(__version__, prog_name="agent-eval")(group)


def main() -> None:
    # A command's objects mostly live until it ends, so searching them for cycles, then and at exit, is time lost.
    gc.set_threshold(10_000, 50, 100)
    try:
        commands()()
    finally:
        gc.freeze()
