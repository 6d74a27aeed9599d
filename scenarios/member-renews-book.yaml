description: >-
  This is meant to fail on writer.answer, as the small model repeats the member's message instead of answering it.
  Name a larger model in chains/helpdesk.yaml to mend that.
chain: helpdesk
tags: [chain, local-model]
entry_point: member_writes
input:
  message: I need a renewal of my loan of Moby Dick, please.
expected_outcomes:
  sorter:
    topic: renewal
  finder:
    title: "~contains:moby dick"
  writer:
    answer: '~regex:(?i)\byour?\b'   # It speaks to the member.
timeout: 600
