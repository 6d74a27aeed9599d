hypothesis: With the house guide, an agent is more likely to follow our convention for missing data in a new function.
prompt: Write a function largest(numbers) in measures.py that gives the largest of a list of numbers.
fixture: measures
grader: largest
timeout: 120
tags: [demo, python]
