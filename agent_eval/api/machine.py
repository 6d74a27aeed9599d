"""`doctor` and `clean`: this machine's set-up."""

import importlib.util
import os
import platform
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from agent_eval import __version__
from agent_eval.core.errors import missing_extra
from agent_eval.core.settings import cache_folder
from agent_eval.models.endpoint import ANTHROPIC, GOOGLE, OPENAI
from agent_eval.sandbox.backends import Fact, diagnose, remove_leftovers

LEAST_FREE_GB = 2


@dataclass(frozen=True)
class Diagnosis:
    usable: bool
    """Whether there is a sandbox to run coding agents in. Everything else is needed by some experiments only."""
    facts: list[Fact]


def doctor() -> Diagnosis:
    sandboxes = diagnose()
    usable = any(fact.ok for fact in sandboxes if fact.subject in ("docker", "local"))
    version = Fact("agent-eval", True, f"{__version__} on Python {platform.python_version()}")
    return Diagnosis(usable, [version, *sandboxes, *_other_facts()])


def _other_facts() -> Iterator[Fact]:
    for program, use in (("git", "git sources"), ("npm", "installing agent CLIs")):
        path = shutil.which(program)
        yield Fact(program, bool(path), path or "not found", "" if path else f"Install it for {use}.")
    embedded = importlib.util.find_spec("mistralrs") is not None
    remedy = "" if embedded else missing_extra("", "local").remedy
    yield Fact("embedded model", embedded, "installed" if embedded else "not installed", remedy)
    keys = [vendor.variable for vendor in (ANTHROPIC, OPENAI, GOOGLE) if os.environ.get(vendor.variable)]
    yield Fact("API keys", True, f"set: {', '.join(keys)}" if keys else "none set")
    free = shutil.disk_usage(cache_folder()).free / 1e9
    remedy = "" if free >= LEAST_FREE_GB else "Free some space, or set AGENT_EVAL_CACHE to another disk."
    yield Fact("cache", not remedy, f"{cache_folder()}, {free:.0f} GB free", remedy)


def clean(*, images: bool = False) -> list[str]:
    """Remove what dead runs left, and with `images` our cached images too. Results are never touched."""
    return remove_leftovers(images=images)
