"""Chain scenarios: one input runs through several agents, and each agent's reply is scored."""

from agent_eval.kinds.chain.bench import open_bench
from agent_eval.kinds.chain.scenario import ChainScenario, read
from agent_eval.kinds.chain.variants import ChainAgent, ChainTreatment, default_agents
from agent_eval.kinds.protocol import Kind

KIND = Kind(ChainScenario, ChainAgent, ChainTreatment, read, default_agents, open_bench)
