"""The user's own agent: Python, a command, an HTTP endpoint, or a model with a prompt and tools."""
