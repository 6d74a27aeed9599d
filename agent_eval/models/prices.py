"""What tokens cost, and how much of the run's money is left."""

import threading
from contextlib import suppress
from dataclasses import asdict, dataclass

from agent_eval.core.errors import FatalError, InputError
from agent_eval.core.outcomes import Usage
from agent_eval.models.endpoint import ALIASES, Route

_BYTES_PER_TOKEN = 4


@dataclass(frozen=True)
class Tokens:
    """Input includes what was read from and written to the cache; output includes reasoning."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_1h_tokens: int | None = None

    def usage(self, cost: float | None) -> Usage:
        return Usage(
            input_tokens=self.input_tokens,
            cached_tokens=self.cache_read_tokens,
            output_tokens=self.output_tokens,
            cost_usd=cost,
        )


def price(model: str, tokens: Tokens, url: str | None = None) -> float | None:
    """US dollars, by the bundled price list: the host's own price if it is listed, else that of the model's maker."""
    import genai_prices

    counts = {name: count for name, count in asdict(tokens).items() if count}
    for host in dict.fromkeys([url, None]):
        with suppress(LookupError, ValueError):
            return float(
                genai_prices.calc_price(genai_prices.Usage(**counts), model, provider_api_url=host).total_price
            )
    return None


def _own_price(route: Route, tokens: Tokens) -> float | None:
    # Claude Code sends a full name, which prices its requests. The alias's stands in where that is not listed yet.
    return price(ALIASES.get(route.model, route.model), tokens, route.base)


def require_price(route: Route) -> None:
    if _own_price(route, Tokens(1, 1)) is None:
        raise InputError(
            f"a cost limit cannot be kept: no price is known for the model '{route.model}'",
            "Give the model's full name rather than an alias, upgrade genai-prices, or run without a cost limit.",
        )


class BudgetSpent(FatalError):
    """The run has reached --max-cost."""


class Budget:
    def __init__(self, limit: float | None, spent: float) -> None:
        self.limit = limit
        self.spent = spent
        self._lock = threading.Lock()

    @property
    def exhausted(self) -> bool:
        return self.limit is not None and self.spent >= self.limit

    def check(self) -> None:
        if self.exhausted:
            raise BudgetSpent(
                f"the run has spent ${self.spent:.4g} of its ${self.limit:g}", "Resume it with a higher --max-cost."
            )

    def add(self, dollars: float) -> None:
        with self._lock:
            self.spent += dollars

    def charge(self, route: Route, model: str, tokens: Tokens | None, sizes: tuple[int, int]) -> tuple[Usage, float]:
        """Book one request. Gives its usage, and the dollars booked.

        A limit must hold even where usage is unknown, so the booking falls back on the endpoint's own model, and on
        the `sizes` in bytes of the request and of what the model wrote.
        """
        cost = price(model, tokens, route.base) if tokens else None
        booked = cost
        if booked is None:
            guess = tokens or Tokens(sizes[0] // _BYTES_PER_TOKEN, sizes[1] // _BYTES_PER_TOKEN)
            booked = price(model, guess, route.base) or _own_price(route, guess) or 0
        self.add(booked)
        return tokens.usage(cost) if tokens else Usage(), booked
