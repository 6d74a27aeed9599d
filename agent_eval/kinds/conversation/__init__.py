"""A simulated caller talks to the user's agent. A capability is one assertion."""

from agent_eval.agents.own.schema import OwnAgent, OwnTreatment
from agent_eval.kinds.conversation.bench import ConversationBench
from agent_eval.kinds.conversation.scenario import Conversation, read
from agent_eval.kinds.protocol import Kind
from agent_eval.kinds.suites import default_agents

KIND = Kind(Conversation, OwnAgent, OwnTreatment, read, default_agents, ConversationBench)
