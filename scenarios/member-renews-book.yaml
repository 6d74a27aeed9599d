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
    answer: '~regex:(?i)\byour?\b'   # It speaks to the member. This small model tends to repeat their message instead.
timeout: 600
