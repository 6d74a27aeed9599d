"""Numbers as people read them. Unknown is empty."""

import math
from collections.abc import Callable

from agent_eval.stats.means import Mean


def percent(share: float | None) -> str:
    """Only none is 0%, and only all is 100%."""
    if share is None:
        return ""
    text = f"{share:.0%}"
    return {"0%": "<1%", "100%": ">99%"}.get(text, text) if 0 < share < 1 else text


def points(difference: float | None) -> str:
    """A difference of shares. A small one keeps its sign, on which a verdict may rest."""
    if difference is None:
        return ""
    value = round(difference * 100, 6)
    return "0" if not value else f"{value:+.0f}" if abs(value) >= 1 else f"{value:+.1g}"


def seconds(value: float) -> str:
    return f"{value * 1000:.3g} ms" if abs(value) < 0.9995 else f"{value:,.1f} s"


def tokens(value: float) -> str:
    return f"{round(value):,}"


def dollars(value: float) -> str:
    size = abs(value)
    places = 2 if size >= 0.1 or not size else 4 if size >= 0.001 else 6
    return f"{'-' if value < 0 else ''}${size:,.{places}f}"


def signed(form: Callable[[float], str]) -> Callable[[float], str]:
    return lambda value: f"+{form(value)}" if value > 0 else form(value)


def estimate(mean: Mean | None, form: Callable[[float], str]) -> str:
    if mean is None:
        return ""
    if mean.low is None or mean.high is None:
        return form(mean.value)
    return f"{form(mean.value)} ({form(mean.low)} to {form(mean.high)})"


def level(threshold: float) -> str:
    """The name of the intervals that go with a threshold for p."""
    places = max(1, -math.floor(math.log10(max(threshold, 1e-12))) - 1)
    return f"{100 * (1 - threshold):.{places}f}".rstrip("0").rstrip(".") + "% interval"
