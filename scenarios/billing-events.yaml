hypothesis: >
  With the handbook, whose example is about parcels, an agent is more likely to allow for repeated and late messages
  while adding handlers for two kinds of webhook.
prompt: |
  Our payment provider has two more webhooks that billing.py should handle. The first adds to an account's credit, and
  the second sets its plan:

      {"id": "ev_81", "type": "credit.granted", "at": "2026-03-02T09:15:00+01:00", "account": "a1", "cents": 500}
      {"id": "ev_27", "type": "plan.changed", "at": "2026-03-02T08:20:00+00:00", "account": "a1", "plan": "team"}
fixture: billing
grader: billing-events
guards: [test_accounts_are_still_opened]
tags: [library, python, modification, generalisation]
