# The placebo is irrelevant text of the same length, so a difference is due to what the handbook says.
hypothesis: The handbook improves an agent's judgment beyond what any file of instructions of its size would.
scenarios: [jsonl-to-csv, order-confirmation, billing-events, ticket-export, rename-job, import-contacts]
agents:
  - {name: claude-code, model: claude-sonnet-4-6}
treatments:
  handbook: {instructions: handbook.md, placebo: true}
baseline: placebo
trials: auto
max_trials: 10
