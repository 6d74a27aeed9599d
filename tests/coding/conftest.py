import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import word_hunt
from tests.support.engine import client, why_no_docker
from tests.support.scripted_model import ScriptedModel

KEY = "sk-never-in-a-sandbox-1234"


@pytest.fixture(autouse=True)
def _settings(monkeypatch):
    """No image is pulled: Node comes from the official one if it is here, and else from this machine."""
    source = ""
    if not why_no_docker():
        with client() as docker:
            source = "node:22-slim" if docker.images.list("node:22-slim") else ""
    monkeypatch.setenv("AGENT_EVAL_NODE_IMAGE", source)
    monkeypatch.setenv("TEST_KEY", KEY)


@pytest.fixture
def model():
    with ScriptedModel(word_hunt.script, key=KEY) as server:
        yield server


@dataclass
class Lab:
    """The word hunt as a project. Every agent with a model is pointed at the scripted one."""

    project: object
    cli: object
    model: ScriptedModel

    def write(self, agents, treatments=None, *, scenario=None, files=None, **more):
        reach = {"base_url": self.model.url, "api_key_env": "TEST_KEY"}
        listed = agents if isinstance(agents, list) else [agents]
        agents = [agent if "command" in agent and "model" not in agent else reach | agent for agent in listed]
        experiment = {"scenarios": ["hunt"], "agents": agents, "trials": 1, **more}
        experiment |= {"treatments": treatments} if treatments else {}
        documents = {"scenarios/hunt.yaml": word_hunt.SCENARIO | (scenario or {}), "experiments/e.yaml": experiment}
        texts = {name: json.dumps(document, indent=1) for name, document in documents.items()}
        self.project.write(word_hunt.FILES | texts | (files or {}))
        return self

    def write_small(self, treatments=None, *, agent=None, files=None, **more):
        """With small_agent.py as the agent."""
        program = {"fixtures/hunt/agent.py": Path(__file__).with_name("small_agent.py").read_text()}
        mine = {"name": "mine", "command": "python3 agent.py", "model": "gpt-5.4"} | (agent or {})
        return self.write(mine, treatments, files=program | (files or {}), **more)

    def run(self, *options, code=0, sandbox="docker", out="out"):
        return self.cli("run", "experiments/e.yaml", "--out", out, "--sandbox", sandbox, *options, code=code)

    def trials(self, *columns, by="arm"):
        """The values of some columns, for the one trial of each arm or agent."""
        return {row[by]: tuple(row[column] for column in columns) for row in self.project.table()}

    def uptake(self, by="arm"):
        return self.trials("treatment_delivered", "treatment_used", by=by)

    def verdicts(self):
        return {row["treatment"]: row["verdict"] for row in self.project.table("comparison") if row["verdict"]}

    def evidence(self, arm, name):
        return [path.read_text() for path in sorted(self.project.root.glob(f"out/evidence/hunt-{arm}-*/{name}"))]

    def stored(self):
        return b"".join(path.read_bytes() for path in (self.project.root / "out").rglob("*") if path.is_file())


@pytest.fixture
def lab(project, cli, model):
    return Lab(project, cli, model)
