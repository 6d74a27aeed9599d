"""MCP servers: what users write of one, and how a sandbox reaches it."""

import shlex
from collections.abc import Callable, Mapping
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from agent_eval.core.errors import InputError
from agent_eval.core.model import Model
from agent_eval.core.pins import Pin
from agent_eval.sandbox.protocol import TOOLS
from agent_eval.spec.fields import Headers, Text, Url, content

FOLDER = f"{TOOLS}/mcp"


def _plain(name: str) -> str:
    # Agents build tools' names from it, and each rewrites other characters in its own way.
    if not (name.isascii() and name.replace("-", "").isalnum() and name[0].isalpha() and len(name) <= 32):
        raise InputError(f"'{name}' cannot name an MCP server", "Use up to 32 letters, digits and hyphens.")
    return name


ServerName = Annotated[str, AfterValidator(_plain)]


class McpServer(Model):
    type: Literal["stdio", "http"] | None = None
    """Never needed. Entries that are copied from an agent's own settings have it."""
    command: Text | None = None
    args: tuple[str, ...] = ()
    env: Headers = {}
    files: Annotated[Pin, content("treatments", "either")] | None = None
    """The server's own. It starts in their folder, which is outside the workspace."""
    url: Url | None = None
    headers: Headers = {}

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if not (self.command or self.url):
            raise InputError("the MCP server has neither `command` nor `url`", "Give it one of them.")
        kept, others = ("url", ("command", "args", "env", "files")) if self.url else ("command", ("headers",))
        if stray := next((key for key in others if getattr(self, key)), None):
            raise InputError(f"an MCP server with `{kept}` makes no use of `{stray}`", "Remove one.", keys=(stray,))
        if self.url and not self.url.startswith(("http://", "https://", "${")):
            raise InputError("this is not an http:// or https:// address", "Correct it.", keys=("url",))
        return self

    def script(self, name: str, variables: Mapping[str, str], expand: Callable[[str], str]) -> str:
        """Starts a stdio server alike for every agent, although each passes on a different part of its environment."""
        assignments = [f"{key}={expand(value)}" for key, value in {**variables, **self.env}.items()]
        command = f"{self.command} {shlex.join(map(expand, self.args))}"
        enter = f"cd {FOLDER}/{name} && " if self.files else ""
        return f"{enter}exec {shlex.join(['env', *assignments, 'sh', '-c', command])}\n"
