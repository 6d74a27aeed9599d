chain: expenses
tags: [chain, expenses]
entry_point: submit_claim
input: {euros: 240, purpose: A second monitor for the home office}
agent_stubs:
  manager: {approved: false, euros: 240}
expected_outcomes:
  screener: {category: other}
  notifier: {status: declined, letter: "~contains:not approved"}
