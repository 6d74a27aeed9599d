"""What a provider's complaint means for the trial and for the run."""

import json
import re
from dataclasses import dataclass
from enum import Enum, auto

from agent_eval.core.endings import Ending
from agent_eval.core.errors import FatalError, InfrastructureError, TransientError
from agent_eval.core.text import clip, printable
from agent_eval.models.endpoint import Route
from agent_eval.models.waiting import LONGEST_PAUSE


class Kind(Enum):
    KEY = auto()
    MODEL = auto()
    QUOTA = auto()
    RATE = auto()
    OUTAGE = auto()
    OVERFLOW = auto()
    REFUSAL = auto()
    REJECTED = auto()


# Providers disagree on statuses: a bad key is a 400 at Google, and spent credit is a 400, 402 or 429. Words go first.
_WORDS = {
    Kind.KEY: r"api_key_invalid|api key not valid|api key expired|invalid_api_key|authentication_error",
    Kind.QUOTA: r"insufficient_quota|credit balance|billing_(error|hard_limit|not_active)|usage.limits?\b|"
    r"usage_limit_reached|quotaid\W+\w*perday|request too large for",
    Kind.OVERFLOW: r"context.(length|window|size|limit)|prompt is too long|request_too_large|token count.*exceeds",
    Kind.REFUSAL: r"content.(policy|filter)|usage polic|invalid_prompt|cyber_policy",
    Kind.MODEL: r"model_not_found|not a valid model|(invalid|unknown) model",
}
_STATUSES = {
    401: Kind.KEY,
    402: Kind.QUOTA,
    403: Kind.MODEL,
    404: Kind.MODEL,
    405: Kind.MODEL,
    408: Kind.OUTAGE,
    413: Kind.OVERFLOW,
    429: Kind.RATE,
}
_ENDINGS = {Kind.OVERFLOW: Ending.LIMIT, Kind.REFUSAL: Ending.REFUSED}


@dataclass(eq=False)
class Fault(Exception):
    """A request that the provider did not answer."""

    kind: Kind
    detail: str
    status: int = 502
    body: bytes = b""
    retry_after: float | None = None

    @classmethod
    def read(cls, status: int, body: bytes, retry_after: float | None = None) -> "Fault":
        """An error inside a stream comes with status 200."""
        text = body[:20_000].decode(errors="replace")
        usual = _STATUSES.get(status, Kind.REJECTED if 300 <= status < 500 else Kind.OUTAGE)
        kind = next((kind for kind, words in _WORDS.items() if re.search(words, text, re.IGNORECASE)), usual)
        if usual is Kind.KEY or (usual is Kind.RATE and kind is not Kind.QUOTA):
            kind = usual
        if kind is Kind.RATE and (retry_after or 0) > LONGEST_PAUSE:
            kind = Kind.QUOTA
        return cls(kind, f"HTTP {status}: {_message(text)}", status, body, retry_after)

    @property
    def ending(self) -> Ending | None:
        """Set where the fault is the agent's own."""
        return _ENDINGS.get(self.kind)

    @property
    def is_about_tools(self) -> bool:
        """A treatment can cause such a rejection, with an MCP server whose schema the provider will not take."""
        return self.kind is Kind.REJECTED and bool(re.search(r"tools[.\[]\d|schema for function", self.detail))

    def error(self, route: Route) -> InfrastructureError:
        said = f"({self.detail})"
        match self.kind:
            case Kind.KEY if route.variable:
                return FatalError(
                    f"{route.name} refused the key in {route.variable} {said}", f"Set {route.variable} to a valid key."
                )
            case Kind.KEY:
                return FatalError(f"{route.name} wants a key {said}", "Name the variable that holds it in api_key_env.")
            case Kind.MODEL:
                access = f", and that the key in {route.variable} may use it" if route.variable else ""
                return FatalError(
                    f"{route.name} does not serve the model '{route.model}' {said}",
                    f"Check the model's name and the address{access}.",
                )
            case Kind.QUOTA:
                return InfrastructureError(
                    f"the quota at {route.name} is spent {said}", "Add credit or wait for it to renew, then resume."
                )
            case Kind.RATE:
                return TransientError(f"{route.name} is rate limited {said}", "If it lasts, use fewer --jobs.")
            case Kind.OUTAGE:
                return TransientError(f"{route.name} failed {said}", "Check that the server is up, then resume.")
        return InfrastructureError(f"{route.name} rejected the request {said}", "Check the model's settings.")


def _message(text: str) -> str:
    found = re.search(r'"message"\s*:\s*("(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*")', text)
    return printable(clip(" ".join((json.loads(found[1], strict=False) if found else text).split()), 400))


def stopped() -> FatalError:
    return FatalError("the run was stopped before the model answered")
