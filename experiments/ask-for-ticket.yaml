hypothesis: A help desk that never asks for the ticket number passes fewer support scenarios.
scenarios: [support]
treatments:
  never-asks: {settings: {ask_for_ticket: false}}
trials: 20
