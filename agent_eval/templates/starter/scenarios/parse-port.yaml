hypothesis: With the house guide, an agent is more likely to raise our own error type while adding a parser.
# Ask as a user would. What the treatment teaches must not stand here.
prompt: Add a function parse_port(text) to settings.py that reads a port number from a string.
fixture: settings # fixtures/settings/
grader: parse-port # graders/parse-port/
guards: [test_old_api_kept] # meant to pass on the untouched fixture
tags: [python]
