"""An ablation's verdicts, said of the sections and not of the arms."""

from agent_eval.results.comparison import Row
from agent_eval.spec.design import CONTROL, WITHOUT, Design

_MEANINGS = {
    "hurts": "earns its tokens: leaving it out hurts",
    "helps": "does harm: leaving it out helps",
    "no effect": "is not needed here: leaving it out has no effect",
    "undecided": "is not shown to matter: leaving it out is undecided",
}


def ablation_claim(design: Design, row: Row) -> str | None:
    """What a verdict says of the text that its arm lacks. None for any other arm, or a verdict that says nothing."""
    if not design.ablate or not (meaning := _MEANINGS.get(row.verdict or "undecided")):
        return None
    if row.treatment == CONTROL:
        return f"'{design.ablate}' as a whole {meaning}"
    return (
        f"The section '{row.treatment.removeprefix(WITHOUT)}' {meaning}" if row.treatment.startswith(WITHOUT) else None
    )
