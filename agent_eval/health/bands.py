"""How large a change of score is."""

from typing import Literal

Band = Literal["unchanged", "improved", "slightly down", "declined", "REGRESSED"]

DOWN: tuple[Band, ...] = ("slightly down", "declined", "REGRESSED")
"""From the mildest to the worst."""

ACTIONS: dict[Band, str] = {
    "unchanged": "",
    "improved": "Confirm in the breakdown that this is the change you expected.",
    "slightly down": "Usually model variance. Leave it unless something in the breakdown stands out.",
    "declined": "Something concrete has probably changed. Follow the triage.",
    "REGRESSED": "Something material broke or was reconfigured. Triage now.",
}


def band_of(change: float) -> Band:
    # 90.1 - 100.1 is a hair short of -10 in binary.
    change = round(change, 6)
    if abs(change) < 0.1:
        return "unchanged"
    if change > 0:
        return "improved"
    if change > -3:
        return "slightly down"
    return "declined" if change > -10 else "REGRESSED"


def reaches(change: float, band: Band) -> bool:
    """Whether a change is in this downward band or a worse one."""
    return band_of(change) in DOWN[DOWN.index(band) :]


def figure(score: float, sign: str = "") -> str:
    return f"{round(score, 2) + 0.0:{sign}g}"
