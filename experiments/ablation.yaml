# One arm for each of the guide's four sections, with that section left out.
hypothesis: Some sections of the guide to cleanup jobs only say what a frontier agent does anyway.
scenarios: [prune-backups]
agents:
  - {name: claude-code, model: claude-sonnet-4-6}
treatments:
  guide: {instructions: cleanup-jobs.md}
ablate: guide
trials: 15
