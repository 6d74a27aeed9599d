"""Content that a run depends on, named by its hash."""

from agent_eval.core.model import Model


class Pin(Model):
    hash: str
    name: str
    """The file's or folder's own name."""
    source: str
    """Where it came from: a path, or a git URL without credentials."""
    ref: str | None = None
    commit: str | None = None
