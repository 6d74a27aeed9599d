"""One program in one arm: its model, and the command, variables and files that it starts with."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from agent_eval.agents.coding import mcp
from agent_eval.agents.coding.agent import CodingAgent
from agent_eval.agents.coding.program import Launch, Program, Server
from agent_eval.agents.coding.treatment import CodingTreatment
from agent_eval.models.endpoint import OPENAI, Endpoint, Wire, vendor_of

PORT = 18787
"""The sandbox's one way out. It is no port that a project under test is likely to want."""


class Start(NamedTuple):
    command: str
    variables: dict[str, str]
    files: dict[str, str]


class Arm:
    def __init__(self, agent: CodingAgent, program: Program, treatment: CodingTreatment, *, relayed: bool) -> None:
        """`relayed` says whether the model is reached through the gateway."""
        self.treatment = treatment
        self.model = treatment.model or agent.model or program.model
        self.endpoint: Endpoint | None = agent.endpoint(self.model or "unnamed") if relayed else None
        self.wire = agent.api or _usual_wire(program, self.model, agent.base_url)
        self.token = program.token if program.token in agent.secrets else None
        self.remote = {f"/mcp/{name}": server for name, server in treatment.mcp.items() if server.url}
        """By path at the gateway."""
        self._agent = agent
        self._program = program

    def start(self, home: str, port: int = PORT, *, proxy: bool = False, expand: Callable[[str], str] = str) -> Start:
        """By default, with references to secrets as they were written."""
        agent, program, address = self._agent, self._program, f"http://127.0.0.1:{port}"
        proxies = _proxy_variables(address) if proxy else {}
        servers = {
            name: Server(url=f"{address}/mcp/{name}") if server.url else Server(script=f"{mcp.FOLDER}/{name}.sh")
            for name, server in self.treatment.mcp.items()
        }
        scripts = {
            path: server.script(name, proxies, expand)
            for name, server in self.treatment.mcp.items()
            if (path := servers[name].script)
        }
        gateway = address if self.endpoint else None
        launch = Launch(self.model, agent.effort, self.wire, gateway, bool(self.token), home, servers)
        own = {name: f"${{{name}}}" for name in agent.secrets} | agent.env | self.treatment.env
        variables = {**program.environment, **program.variables(launch), **proxies}
        variables |= {name: expand(value) for name, value in own.items()}
        return Start(program.command(launch), variables, {**program.settings(launch), **scripts})


def _usual_wire(program: Program, model: str, base_url: str | None) -> Wire:
    vendor = None if base_url else vendor_of(model)
    # OpenAI's reasoning models do best, and some only work, on its newer API.
    served = () if vendor is None else ("responses", "chat") if vendor is OPENAI else vendor.wires
    return next((wire for wire in served if wire in program.wires), program.wires[0])


def _proxy_variables(address: str) -> Mapping[str, str]:
    variables = {"http_proxy": address, "https_proxy": address, "no_proxy": "127.0.0.1,localhost,::1"}
    return variables | {name.upper(): value for name, value in variables.items()}
