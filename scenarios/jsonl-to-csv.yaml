hypothesis: >
  With the handbook, an agent is more likely to shape a new command as a streaming filter while writing a converter.
prompt: >
  I need a small command that turns our JSON-lines logs into CSV. `python3 tocsv.py time level message < app.log`
  should print a header with those names, then those fields of each record.
fixture: ops-tools
grader: jsonl-to-csv
tags: [library, python, from-scratch, architecture]
