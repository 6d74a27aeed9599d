"""One input to the user's agent. A capability is one scorer or one judged criterion."""

from agent_eval.agents.own.schema import OwnAgent, OwnTreatment
from agent_eval.kinds.protocol import Kind
from agent_eval.kinds.response.bench import ResponseBench
from agent_eval.kinds.response.scenario import Response, read
from agent_eval.kinds.suites import default_agents

KIND = Kind(Response, OwnAgent, OwnTreatment, read, default_agents, ResponseBench)
