"""Controlled experiments on AI agents: did this change make the agent better?"""

__version__ = "0.1.0"
