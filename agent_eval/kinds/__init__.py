"""The kinds of scenario."""
