"""Workspace scenarios: a coding agent edits a copy of a fixture, and a hidden grader tests the result."""

from agent_eval.agents.coding.agent import CodingAgent
from agent_eval.agents.coding.treatment import CodingTreatment
from agent_eval.kinds.protocol import Kind
from agent_eval.kinds.workspace.bench import open_bench
from agent_eval.kinds.workspace.scenario import WorkspaceScenario, read

KIND = Kind(WorkspaceScenario, CodingAgent, CodingTreatment, read, lambda *_: (), open_bench)
