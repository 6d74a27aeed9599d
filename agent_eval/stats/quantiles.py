"""The normal and Student's t distributions, and the root finder that inverts them."""

import math
from collections.abc import Callable
from functools import lru_cache
from statistics import NormalDist

ALPHA = 0.05
"""The chance of a false verdict that a whole run may have."""

_EXACT_DEGREES = 200


def bisect(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    """Where `holds` ends on the way from `inside` to `outside`: `outside` itself if it holds throughout."""
    for _ in range(36):
        middle = (inside + outside) / 2
        if holds(middle):
            inside = middle
        else:
            outside = middle
    return outside


def two_sided(z: float) -> float:
    """The chance that a standard normal lies further from 0 than `z`."""
    return math.erfc(abs(z) / math.sqrt(2))


def normal_critical(alpha: float) -> float:
    """The inverse of `two_sided`."""
    return -NormalDist().inv_cdf(alpha / 2)


@lru_cache(maxsize=1024)
def t_critical(critical: float, degrees: int) -> float:
    """The value of Student's t with the same tail as the normal value `critical`."""
    if degrees > _EXACT_DEGREES:
        z = critical
        return z + (z**3 + z) / (4 * degrees) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * degrees**2)
    level = 1 - two_sided(critical)
    return math.sqrt(degrees) * math.tan(bisect(lambda angle: _t_within(angle, degrees) < level, 0, math.pi / 2))


def _t_within(angle: float, degrees: int) -> float:
    """P(|T| < sqrt(degrees) * tan(angle)), by the finite series for whole degrees of freedom."""
    odd = degrees % 2
    cosine = math.cos(angle)
    term, total = cosine**odd, 0.0
    for power in range(odd, degrees - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    total *= math.sin(angle)
    return (angle + total) * 2 / math.pi if odd else total
