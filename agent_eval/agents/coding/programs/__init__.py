"""One description for each agent that runs inside the sandbox."""
