"""Reading and editing the parts that the APIs have in common, in JSON that may have any shape."""

from collections.abc import Callable, Iterator
from typing import Any

from agent_eval.models.wires.base import Item, Json


def count(counts: Json, *path: str) -> int | None:
    value: Any = counts
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, int) and value >= 0 else None


def objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text_of(content: object) -> str:
    """The text of a string, or of a list of parts."""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in objects(content) if isinstance(part.get("text"), str))


def spoken(role: object, content: object) -> Iterator[Item]:
    if role in ("assistant", "model"):
        yield Item("agent")
        return
    for part in content if isinstance(content, list) else [content]:
        if text := text_of([part] if isinstance(part, dict) else part):
            yield Item("system" if role in ("system", "developer") else "user", text)


def keep_tools(request: Json, wanted: Callable[[Json], bool]) -> None:
    """Also drops a choice of tool that the provider would now reject."""
    offered = request.get("tools")
    kept = [tool for tool in objects(offered) if wanted(tool)]
    if offered is not None and kept != offered:
        request["tools"] = kept
        if not kept or isinstance(request.get("tool_choice"), dict):
            request.pop("tool_choice", None)


def drop(request: Json, *keys: str) -> None:
    for key in keys:
        request.pop(key, None)
