description: Pays a small expense claim at once, and asks a manager about a large one.
entry_points:
  submit_claim: screener
agents:
  screener:
    run: expense_steps:screen
    inputs: {euros: number, purpose: string}
    yields: {euros: number, category: string, needs_approval: boolean}
    can_call:
      - {agent: manager, condition: needs_approval}
      - {agent: payroll, condition: not needs_approval}
  manager:
    type: human
    yields: {approved: boolean, euros: number}
    can_call:
      - {agent: payroll, condition: approved}
      - {agent: notifier, condition: not approved}
  payroll:
    run: expense_steps:pay
    yields: {status: string, cents: integer}
  notifier:
    run: expense_steps:decline
    yields: {status: string, letter: string}
