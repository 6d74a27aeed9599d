"""What a check found wrong with an experiment."""

from typing import Literal

from agent_eval.core.errors import Place
from agent_eval.core.model import Model


class Finding(Model):
    rule: str
    """The name by which the finding is waived, in kebab-case."""
    message: str
    remedy: str
    place: Place | None = None
    severity: Literal["blocks", "fails", "warns"] = "fails"
    """`fails` fails `check`; `blocks` also stops `run`; `warns` is only shown."""
    scenario: str | None = None
    arm: str | None = None
    waived: str | None = None
    """The reason given for accepting it."""
