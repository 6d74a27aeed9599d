"""Checks on the experiment itself."""
