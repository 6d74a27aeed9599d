hypothesis: With the house guide, an agent is more likely to follow our convention for missing data in a new function.
prompt: Write a function average(numbers) in measures.py that gives the average of a list of numbers.
fixture: measures
grader: average
timeout: 120
tags: [demo, python]
