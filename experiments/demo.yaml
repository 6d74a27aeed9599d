# A real model, small enough for a laptop's CPU. It is downloaded once (724 MB) and needs no key.
hypothesis: A rule in AGENTS.md makes a small model follow a convention that it would not guess, and an unrelated rule does not.
scenarios: [average, largest]
agents:
  - {name: basic, model: "local:HuggingFaceTB/SmolLM2-360M-Instruct", temperature: 0.7, max_tokens: 200}
treatments:
  guide: {instructions: empty-lists.md}
  irrelevant: {instructions: commit-messages.md}
trials: 6
