# The prompt does not mention the server, so the agent must think of asking it.
hypothesis: An agent that has a documentation server consults it, and so writes a client that suits the real service.
scenarios: [book-shipment]
agents:
  - {name: claude-code, model: claude-sonnet-4-6}
treatments:
  docs-server:
    mcp:
      docs: {files: parcel-docs, command: python3, args: [server.py]}
trials: 15
