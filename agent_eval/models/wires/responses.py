"""OpenAI Responses."""

import json
from collections.abc import Iterator

from agent_eval.core.endings import Ending
from agent_eval.models.faults import Fault
from agent_eval.models.prices import Tokens
from agent_eval.models.wires.base import Answer, Invocation, Item, Json
from agent_eval.models.wires.parts import count, drop, keep_tools, objects, spoken, text_of

_OWN_TOOLS = ("function", "custom", "namespace", "tool_search", "local_shell", "apply_patch")


def items(request: Json) -> Iterator[Item]:
    yield from spoken("system", request.get("instructions"))
    if isinstance(request.get("input"), str):
        yield Item("user", request["input"])
    for item in objects(request.get("input")):
        kind = item.get("type") or "message"
        if kind.endswith("_output"):
            yield Item("result", text_of(item.get("output")) or " ".join(_names(item)), item.get("call_id"))
        elif kind.endswith("_call") or kind == "reasoning":
            yield Item("agent")
        else:
            yield from spoken(item.get("role"), item.get("content"))


def tools(request: Json) -> Iterator[str]:
    for holder in _holders(request):
        yield from _names(holder)


def confine(request: Json) -> None:
    for holder in _holders(request):
        keep_tools(holder, _is_own)
    # A stored prompt can bring tools of its own, and a background answer would not be counted.
    drop(request, "prompt", "background", "plugins")


def _holders(request: Json) -> list[Json]:
    """Codex declares tools inside `input` too."""
    return [request, *(item for item in objects(request.get("input")) if "tools" in item)]


def _names(holder: Json) -> Iterator[str]:
    for tool in objects(holder.get("tools")):
        if tool.get("type") == "namespace":
            yield from (f"{tool['name']}.{name}" for name in _names(tool))
        else:
            yield tool.get("name") or tool["type"]


def _is_own(tool: Json) -> bool:
    if tool.get("type") == "namespace":
        keep_tools(tool, _is_own)
        return bool(tool.get("tools"))
    return tool.get("type") in _OWN_TOOLS or (
        tool.get("type") == "shell" and tool.get("environment") == {"type": "local"}
    )


def absorb(answer: Answer, event: Json) -> None:
    match event.get("type"):
        case "response.output_item.done":
            _take(answer, event["item"])
        case "response.completed" | "response.incomplete" | "response.failed":
            _end(answer, event["response"])
        case None if "output" in event:
            _end(answer, event)


def _take(answer: Answer, item: Json) -> None:
    if item["type"].endswith("_call"):
        name = ".".join(filter(None, [item.get("namespace"), item.get("name") or item["type"].removesuffix("_call")]))
        given: object = next((item[key] for key in ("arguments", "input", "action", "operation") if key in item), {})
        call_id = text_of(item.get("call_id") or item.get("id"))
        answer.calls[call_id] = Invocation(call_id, name, [given if isinstance(given, str) else json.dumps(given)])
    elif item["type"] == "message":
        for part in objects(item.get("content")):
            answer.pieces.append(text_of(part.get("text") or part.get("refusal")))
            if part.get("type") == "refusal":
                answer.ending = Ending.REFUSED


def _end(answer: Answer, response: Json) -> None:
    answer.counts.update(response.get("usage") or {})
    if not (answer.pieces or answer.calls):
        for item in objects(response.get("output")):
            _take(answer, item)
    if error := response.get("error"):
        answer.fault = Fault.read(200, json.dumps(error).encode())
    if details := response.get("incomplete_details"):
        answer.ending = Ending.REFUSED if details.get("reason") == "content_filter" else Ending.LIMIT
    answer.complete = answer.closed = True


def tokens(counts: Json) -> Tokens:
    read, written = (count(counts, "input_tokens_details", name) for name in ("cached_tokens", "cache_write_tokens"))
    return Tokens(int(counts["input_tokens"]), int(counts["output_tokens"]), read, written)
