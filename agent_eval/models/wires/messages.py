"""Anthropic Messages."""

import json
from collections.abc import Iterator

from agent_eval.core.endings import Ending
from agent_eval.models.prices import Tokens
from agent_eval.models.wires.base import Answer, Invocation, Item, Json
from agent_eval.models.wires.parts import count, drop, keep_tools, objects, spoken, text_of

_OWN_TOOLS = ("custom", "bash_", "text_editor_", "computer_", "memory_", "tool_search_tool_")
_ENDINGS = {"refusal": Ending.REFUSED, "max_tokens": Ending.LIMIT, "model_context_window_exceeded": Ending.LIMIT}


def items(request: Json) -> Iterator[Item]:
    yield from spoken("system", request.get("system"))
    for message in objects(request.get("messages")):
        for block in objects(message.get("content")):
            if block.get("type") == "tool_result":
                yield Item("result", text_of(block.get("content")), block.get("tool_use_id"))
        yield from spoken(message.get("role"), message.get("content"))


def tools(request: Json) -> Iterator[str]:
    for tool in objects(request.get("tools")):
        yield tool.get("name") or tool["type"]


def confine(request: Json) -> None:
    keep_tools(request, lambda tool: (tool.get("type") or "custom").startswith(_OWN_TOOLS))
    drop(request, "mcp_servers", "container")


def absorb(answer: Answer, event: Json) -> None:
    match event.get("type", "message"):
        case "message":
            for index, block in enumerate(objects(event.get("content"))):
                _begin(answer, index, block)
            _end(answer, event, event.get("stop_reason"))
        case "message_start":
            answer.counts.update(event["message"].get("usage") or {})
        case "content_block_start":
            _begin(answer, event["index"], event["content_block"])
        case "content_block_delta" if call := answer.calls.get(event["index"]):
            call.pieces.append(text_of(event["delta"].get("partial_json")))
        case "content_block_delta":
            answer.pieces.append(text_of(event["delta"].get("text")))
        case "message_delta":
            _end(answer, event, event["delta"].get("stop_reason"))
        case "message_stop":
            answer.closed = True


def _begin(answer: Answer, index: int, block: Json) -> None:
    answer.pieces.append(text_of(block.get("text")))
    if block["type"].endswith("tool_use"):
        whole = [json.dumps(block["input"])] if block.get("input") else []
        answer.calls[index] = Invocation(text_of(block.get("id")), text_of(block.get("name")), whole)


def _end(answer: Answer, event: Json, reason: str | None) -> None:
    # Counts are running totals, and one that has not changed may be null.
    answer.counts.update({name: value for name, value in (event.get("usage") or {}).items() if value is not None})
    if reason:
        answer.complete, answer.ending = True, _ENDINGS.get(reason, Ending.FINISHED)


def tokens(counts: Json) -> Tokens:
    read, written = count(counts, "cache_read_input_tokens"), count(counts, "cache_creation_input_tokens")
    for_an_hour = count(counts, "cache_creation", "ephemeral_1h_input_tokens")
    total = int(counts["input_tokens"]) + (read or 0) + (written or 0)
    return Tokens(total, int(counts["output_tokens"]), read, written, for_an_hour)
