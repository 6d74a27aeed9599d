hypothesis: >
  With the handbook, an agent is more likely to settle a question that the request leaves open, and to leave a record
  and a test of its answer, while adding an importer. Any answer will do.
prompt: >
  Sales collects sign-ups at trade fairs in a CSV with the columns email and name, and the same person often signs up at
  more than one stand. Add `read_contacts(path)` to contacts.py, which gives a dict from email to name.
fixture: newsletter
grader: import-contacts
tags: [library, python, from-scratch, decision]
