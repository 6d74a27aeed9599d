"""Google's generateContent."""

import json
from collections.abc import Iterator

from agent_eval.core.endings import Ending
from agent_eval.models.prices import Tokens
from agent_eval.models.watch import strings
from agent_eval.models.wires.base import Answer, Invocation, Item, Json
from agent_eval.models.wires.parts import count, drop, objects, spoken, text_of

# The API reads each field's name in two spellings.
_DECLARATIONS = ("functionDeclarations", "function_declarations")
_REFUSALS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")
_ENDINGS = {"MAX_TOKENS": Ending.LIMIT} | dict.fromkeys(_REFUSALS, Ending.REFUSED)


def items(request: Json) -> Iterator[Item]:
    yield from spoken("system", (request.get("systemInstruction") or {}).get("parts"))
    for content in objects(request.get("contents")):
        for part in objects(content.get("parts")):
            if result := part.get("functionResponse"):
                yield Item("result", "\n".join(strings(result.get("response"))), result.get("id"), result.get("name"))
        yield from spoken(content.get("role"), content.get("parts"))


def tools(request: Json) -> Iterator[str]:
    for tool in objects(request.get("tools")):
        for kind, declared in tool.items():
            yield from (function["name"] for function in objects(declared)) if kind in _DECLARATIONS else [kind]


def confine(request: Json) -> None:
    offered = objects(request.pop("tools", None))
    if kept := [{kind: tool[kind]} for tool in offered for kind in _DECLARATIONS if kind in tool]:
        request["tools"] = kept
    # A cache can hold tools of its own.
    drop(request, "cachedContent", "cached_content")


def absorb(answer: Answer, event: Json) -> None:
    answer.counts.update(event.get("usageMetadata") or {})
    if event.get("promptFeedback", {}).get("blockReason"):
        answer.complete, answer.ending = True, Ending.REFUSED
    for candidate in objects(event.get("candidates"))[:1]:
        for part in objects(candidate.get("content", {}).get("parts")):
            if call := part.get("functionCall"):
                arguments = [json.dumps(call.get("args") or {})]
                answer.calls[len(answer.calls)] = Invocation(text_of(call.get("id")), text_of(call["name"]), arguments)
            elif not part.get("thought"):
                answer.pieces.append(text_of(part.get("text")))
        if reason := candidate.get("finishReason"):
            answer.complete, answer.ending = True, _ENDINGS.get(reason, Ending.FINISHED)


def tokens(counts: Json) -> Tokens:
    """A count of zero is left out."""
    read = int(counts["promptTokenCount"]) + (count(counts, "toolUsePromptTokenCount") or 0)
    written = (count(counts, "candidatesTokenCount") or 0) + (count(counts, "thoughtsTokenCount") or 0)
    return Tokens(read, written, count(counts, "cachedContentTokenCount") or 0)
