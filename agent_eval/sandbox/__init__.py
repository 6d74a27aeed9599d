"""Where coding agents and graders run."""
