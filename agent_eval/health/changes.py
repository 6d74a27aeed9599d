"""What differs in the set-up of two jobs."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pydantic import JsonValue

from agent_eval.core.git import ask_git
from agent_eval.core.text import clip
from agent_eval.health.jobs import agent_names
from agent_eval.results.records import Entry, Manifest

COMMITS_SHOWN = 10


@dataclass(frozen=True)
class Changes:
    scenarios: dict[str, tuple[str, ...]]
    """The edits to each scenario that has any, its weight included."""
    setup: tuple[str, ...]
    """Changes to the agents, the watched arm and what trials ran on."""


def changes(before: Manifest, now: Manifest) -> Changes:
    earlier = {entry.name: entry for entry in before.scenarios}
    scenarios = {
        new.name: tuple(_edits(old, new) or _differences(old.weight, new.weight, "weight"))
        for new in now.scenarios
        if (old := earlier.get(new.name))
    }
    was = _parts(before)
    setup = [f"{name}: {edit}" for name, part in _parts(now).items() for edit in _edits(was.get(name, part), part)]
    setup += _differences({**before.environment}, {**now.environment}, "")
    return Changes({name: edits for name, edits in scenarios.items() if edits}, tuple(setup))


def _parts(manifest: Manifest) -> dict[str, Entry]:
    names = agent_names(manifest)
    return {names[agent.key]: agent for agent in manifest.agents} | {"the treatment": manifest.arms[0]}


def _edits(old: Entry, new: Entry) -> list[str]:
    return list(_differences(old.spec, new.spec, "")) or ["its content changed"] if old.hash != new.hash else []


def _differences(old: JsonValue, new: JsonValue, path: str) -> Iterator[str]:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        if old != new:
            yield f"{path} went from {_brief(old)} to {_brief(new)}"
    elif {"hash", "source"} <= old.keys() & new.keys():
        if old["hash"] != new["hash"]:
            yield f"the content of {path} changed"
    else:
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), f"{path}.{key}".lstrip("."))


def _brief(value: JsonValue) -> str:
    return "nothing" if value is None else clip(json.dumps(value, ensure_ascii=False), 120)


def commits(project: Path, start: datetime, end: datetime) -> tuple[str, ...]:
    """The project's latest commits between two moments, with their authors. Empty outside a repository."""
    span = [f"--since={start:%Y-%m-%dT%H:%M:%S%z}", f"--until={end:%Y-%m-%dT%H:%M:%S%z}"]
    return tuple(ask_git(project, "log", f"-{COMMITS_SHOWN}", "--format=%h %an: %s", *span).splitlines())
