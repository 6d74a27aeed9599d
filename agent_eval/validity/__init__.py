"""Checks on the experiment itself.

Each kind has a module of its name here, with `review(experiment, bench, thorough) -> Review`. A run asks only for the
checks that are quick or that guard its spending; `check` is thorough. The experiment may have no agents.
"""
