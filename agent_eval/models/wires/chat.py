"""OpenAI Chat Completions."""

import json
from collections.abc import Iterator

from agent_eval.core.endings import Ending
from agent_eval.models.prices import Tokens
from agent_eval.models.wires.base import Answer, Invocation, Item, Json
from agent_eval.models.wires.parts import count, drop, keep_tools, objects, spoken, text_of

_ENDINGS = {"length": Ending.LIMIT, "content_filter": Ending.REFUSED, "refusal": Ending.REFUSED}


def items(request: Json) -> Iterator[Item]:
    for message in objects(request.get("messages")):
        if message.get("role") == "tool":
            yield Item("result", text_of(message.get("content")), message.get("tool_call_id"))
        else:
            yield from spoken(message.get("role"), message.get("content"))


def tools(request: Json) -> Iterator[str]:
    for tool in objects(request.get("tools")):
        yield (tool.get("function") or tool.get("custom") or {}).get("name") or tool["type"]


def confine(request: Json) -> None:
    keep_tools(request, lambda tool: tool.get("type", "function") in ("function", "custom"))
    if not request.get("tools"):
        drop(request, "tools", "parallel_tool_calls")
    # The switches of OpenAI and of compatible hosts.
    drop(request, "web_search_options", "search_parameters", "enable_search", "plugins", "mcp_servers", "models")


def absorb(answer: Answer, event: Json) -> None:
    answer.counts.update(event.get("usage") or {})
    for choice in objects(event.get("choices"))[:1]:
        message = choice.get("delta") or choice.get("message") or {}
        answer.pieces.append(text_of(message.get("content")) + text_of(message.get("refusal")))
        for part in objects(message.get("tool_calls")):
            _absorb_call(answer, part)
        answer.complete |= bool(choice.get("finish_reason")) or "message" in choice
        reason = "refusal" if message.get("refusal") else choice.get("finish_reason", "")
        answer.ending = _ENDINGS.get(reason, answer.ending)


def _absorb_call(answer: Answer, part: Json) -> None:
    # Google sends each call whole, with no index.
    call = answer.calls.setdefault(part.get("index", len(answer.calls)), Invocation())
    function = part.get("function") or part.get("custom") or {}
    call.id = call.id or text_of(part.get("id"))
    call.name = call.name or text_of(function.get("name"))
    arguments = function.get("arguments") or function.get("input") or ""
    call.pieces.append(arguments if isinstance(arguments, str) else json.dumps(arguments))


def tokens(counts: Json) -> Tokens:
    prompt = int(counts["prompt_tokens"])
    # Google counts reasoning in the total alone.
    output = max(int(counts["completion_tokens"]), (count(counts, "total_tokens") or 0) - prompt)
    return Tokens(prompt, output, count(counts, "prompt_tokens_details", "cached_tokens"))
