"""Controlled experiments on AI agents: did this change make the agent better?"""

import importlib
from typing import Any

__version__ = "0.2.0"

# Each is imported when it is first used, so that importing the package costs nothing.
_HOMES = {
    "load_results": "api.notebook",
    "run": "api.notebook",
    "run_chain": "api.chains",
    "step": "agents.steps",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *_HOMES])
