chain: expenses
tags: [chain, expenses]
entry_point: submit_claim
input: {euros: 412.50, purpose: Two nights in a hotel for the trade fair}
agent_stubs:
  manager: {approved: true, euros: 380}
expected_outcomes:
  screener: {category: travel, needs_approval: true}
  payroll: {status: paid, cents: 38000}
weight: 2
