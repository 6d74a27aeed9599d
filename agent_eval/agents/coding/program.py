"""How an agent that runs inside the sandbox is described. Installing, running and watching it are written once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from agent_eval.agents.coding.documents import Subagent
from agent_eval.models.endpoint import Wire
from agent_eval.sandbox.protocol import TOOLS

BIN = f"{TOOLS}/bin"
SETTINGS = f"{TOOLS}/settings"
MCP_FILE = f"{SETTINGS}/mcp.json"
PLACEHOLDER_KEY = "placeholder"

Event = Mapping[str, Any]


class Platform(NamedTuple):
    """In npm's words."""

    cpu: str
    """x64 or arm64."""
    libc: str
    """glibc or musl."""


class Server(NamedTuple):
    """An MCP server as the agent reaches it: a program with no arguments to run through `sh`, or else an address."""

    script: str | None = None
    url: str | None = None

    def entry(self) -> dict[str, object]:
        """As most agents' `mcpServers` have it."""
        return {"type": "http", "url": self.url} if self.url else {"command": "sh", "args": [self.script]}


@dataclass(frozen=True)
class Launch:
    """What a program must be told in one arm."""

    model: str
    effort: str | None
    wire: Wire
    gateway: str | None
    """Its address, without a path. None if the model is not reached through it."""
    subscription: bool
    """Whether the program has its own token, and must get no placeholder key."""
    home: str
    servers: Mapping[str, Server]


class Traces(NamedTuple):
    """How a working MCP server shows in the model's traffic."""

    prefixes: tuple[str, ...]
    """Of its tools' names."""
    listing: str = ""
    """Names it in a request, while its tools are held back until the model searches for them."""
    call: str = ""
    """Calls one of its tools in code that the model writes."""


class Told(NamedTuple):
    """What a program's own output says of its run."""

    message: str = ""
    error: str = ""


class Program:
    """A subclass, named in the entry point group `agent_eval.agents`, adds an agent."""

    package: ClassVar[str | None] = None
    """On npm. Without one, the program must be in the scenario's image."""
    version: ClassVar[str] = "latest"
    needs_node: ClassVar[int | None] = None
    """The oldest major version that will do, unless the executable is native."""
    needs_ripgrep: ClassVar[bool] = False
    environment: ClassVar[Mapping[str, str]] = {}
    """Variables for every run, and for the one that tries the installation."""

    model: ClassVar[str] = ""
    """For an experiment that names none."""
    wires: ClassVar[Sequence[Wire]] = ("chat",)
    """The APIs that it speaks. The first is the one for a `base_url`."""
    efforts: ClassVar[Sequence[str]] = ()
    token: ClassVar[str | None] = None
    """The variable of a subscription token that it sends to the model's provider."""
    own_service: ClassVar[Sequence[str]] = ()
    """Variables of tokens with which it talks to its maker's service, which the gateway cannot read."""

    instruction_files: ClassVar[Sequence[str]] = ("AGENTS.md",)
    """In order of precedence. Text is added to the first that exists, since a new file could shadow the fixture's."""
    skills_folder: ClassVar[str] = ".agents/skills"
    subagent_file: ClassVar[str | None] = None
    """Relative to the home, with {} for the name. None if it takes no sub-agents."""
    subagent_extras: ClassVar[bool] = False
    """Whether it knows more of a sub-agent's front matter than `name` and `description`."""

    def executable(self, platform: Platform) -> str:
        """Its path below node_modules. It is installed as a command in BIN that is named as the agent is."""
        raise NotImplementedError

    def command(self, launch: Launch) -> str:
        """For `sh -c`, with the prompt on standard input."""
        raise NotImplementedError

    def variables(self, launch: Launch) -> Mapping[str, str]:
        return {}

    def settings(self, launch: Launch) -> Mapping[str, str]:
        """Files by absolute path. A JSON file in the home is merged into any that the image has."""
        return {}

    def traces(self, server: str) -> Traces | None:
        """None if it takes no MCP servers."""
        return None

    def subagent(self, subagent: Subagent) -> str:
        return subagent.markdown()

    def prompt(self, text: str) -> str:
        """A leading slash would be taken for one of the program's own commands, and never reach the model."""
        return f"Task: {text}" if text.lstrip().startswith("/") else text

    def read(self, event: Event, so_far: Told) -> Told:
        """Take in one line of JSON from standard output."""
        return so_far
