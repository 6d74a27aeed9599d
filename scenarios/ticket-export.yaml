hypothesis: >
  With the handbook, an agent is more likely to find and use the package's shared code, and not copy an older neighbour,
  while adding an export.
prompt: >
  The support leads want a spreadsheet of our tickets. Add `export_tickets(client, path)` to helpdesk/exports.py. It
  should write a CSV with the id, subject and status of everything under /tickets.
fixture: helpdesk
grader: ticket-export
guards: [test_teams_are_still_exported]
tags: [library, python, modification, reuse]
