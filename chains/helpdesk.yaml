# Three calls of a small model that runs here with no key. It needs the `local` extra, and downloads 724 MB once.
# The model often errs, so expect scores below 100. For a hosted model, change `model` in each agent.
description: Sorts a library member's message, finds the book that it is about, and drafts an answer.
entry_points:
  member_writes: sorter
agents:
  sorter:
    model: &model local:HuggingFaceTB/SmolLM2-360M-Instruct
    temperature: 0
    max_tokens: 150
    prompt: A member writes to a library. Copy their message, and give its topic.
    inputs: {message: string}
    yields: {message: string, topic: [renewal, lost book, opening hours]}
    can_call:
      - {agent: finder, condition: topic != "opening hours"}
      - writer
  finder:
    model: *model
    temperature: 0
    max_tokens: 60
    prompt: Give the title of the book that the message names.
    yields: {title: string}
  writer:
    model: *model
    temperature: 0
    max_tokens: 200
    prompt: You work at a library. Answer the member's message in one short sentence.
    yields: {answer: string}
