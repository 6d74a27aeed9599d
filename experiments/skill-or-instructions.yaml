# One file, given in two ways. An agent reads instructions always, and a skill only when it chooses to.
hypothesis: The component guide changes what an agent builds less often as a skill than as AGENTS.md.
scenarios: [accordion, tag-list]
agents:
  - {name: claude-code, model: claude-sonnet-4-6}
treatments:
  instructions: {instructions: ../treatments/components/SKILL.md}
  skill: {skills: [components]}
baseline: instructions
trials: 10
