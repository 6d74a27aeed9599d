"""A scripted step in each API's words. Each function gives the whole answer, and the same answer as events."""

import json
from uuid import uuid4


def _id(prefix):
    return f"{prefix}_{uuid4().hex[:16]}"


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _openai_usage(read, written):
    return {
        f"{read}_tokens": 1000,
        f"{read}_tokens_details": {"cached_tokens": 600},
        f"{written}_tokens": 50,
        f"{written}_tokens_details": {"reasoning_tokens": 20},
        "total_tokens": 1050,
    }


def chat(request, step, call):
    reason = {"done": "tool_calls" if call else "stop", "length": "length", "refusal": "content_filter"}[step.stop]
    if call:
        arguments = json.dumps(call[1])
        head = {"id": _id("call"), "type": "function"}
        message = {"content": None, "tool_calls": [{**head, "function": {"name": call[0], "arguments": arguments}}]}
        parts = [{**head, "function": {"name": call[0], "arguments": ""}}]
        parts += [{"function": {"arguments": half}} for half in _halves(arguments)]
        deltas = [{"tool_calls": [{"index": 0, **part}]} for part in parts]
    else:
        message, deltas = {"content": step.text}, [{"content": half} for half in _halves(step.text)]
    deltas[0]["role"] = message["role"] = "assistant"
    common = {"id": _id("chatcmpl"), "created": 1, "model": request.model, "object": "chat.completion.chunk"}
    usage = {"usage": _openai_usage("prompt", "completion")} if step.usage else {}
    events = [
        {**common, "choices": [{"index": 0, "delta": delta, "finish_reason": None if delta else reason}]}
        for delta in (*deltas, {})
    ]
    if usage and request.body.get("stream_options", {}).get("include_usage"):
        events.append({**common, "choices": [], **usage})
    choices = [{"index": 0, "message": message, "finish_reason": reason}]
    return {**common, "object": "chat.completion", "choices": choices, **usage}, [*events, "[DONE]"]


def _response_item(step, call):
    if not call:
        part = {"type": "output_text", "text": step.text, "annotations": []}
        part = {"type": "refusal", "refusal": step.text} if step.stop == "refusal" else part
        return {"type": "message", "role": "assistant", "content": [part]}
    (namespace, _, name), arguments = call[0].rpartition("."), call[1]
    if name == "tool_search":
        return {"type": "tool_search_call", "call_id": _id("call"), "execution": "client", "arguments": arguments}
    item = {"call_id": _id("call"), "name": name} | ({"namespace": namespace} if namespace else {})
    if isinstance(arguments, str):
        return {**item, "type": "custom_tool_call", "input": arguments}
    return {**item, "type": "function_call", "arguments": json.dumps(arguments)}


def responses(request, step, call):
    item = {"id": _id("item"), "status": "completed", **_response_item(step, call)}
    status = "incomplete" if step.stop == "length" else "completed"
    begun = {"id": _id("resp"), "object": "response", "created_at": 1, "model": request.model, "output": []}
    whole = {**begun, "status": status, "output": [item]}
    whole["usage"] = _openai_usage("input", "output") if step.usage else None
    whole["incomplete_details"] = {"reason": "max_output_tokens"} if step.stop == "length" else None
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    return whole, [
        {"type": "response.created", "response": {**begun, "status": "in_progress"}},
        {"type": "response.output_item.added", "output_index": 0, "item": item if call else {**item, "content": []}},
        *(
            {"type": "response.output_text.delta", **place, "delta": half}
            for half in (() if call else _halves(step.text))
        ),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": f"response.{status}", "response": whole},
    ]


def messages(request, step, call):
    reason = {"done": "tool_use" if call else "end_turn", "length": "max_tokens", "refusal": "refusal"}[step.stop]
    if call:
        empty, filled = {"type": "tool_use", "id": _id("toolu"), "name": call[0], "input": {}}, {"input": call[1]}
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(json.dumps(call[1]))]
    else:
        empty, filled = {"type": "text", "text": ""}, {"text": step.text}
        deltas = [{"type": "text_delta", "text": half} for half in _halves(step.text)]
    read = {"input_tokens": 300, "cache_read_input_tokens": 600, "cache_creation_input_tokens": 100, "output_tokens": 1}
    read, written = (read, {"output_tokens": 50}) if step.usage else ({}, {})
    begun = {"id": _id("msg"), "type": "message", "role": "assistant", "model": request.model}
    return {**begun, "content": [empty | filled], "stop_reason": reason, "usage": read | written}, [
        {"type": "message_start", "message": {**begun, "content": [], "stop_reason": None, "usage": read}},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": written},
        {"type": "message_stop"},
    ]


def gemini(request, step, call):
    def document(parts, **more):
        return {"candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, **more}]}

    reason = {"done": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}[step.stop]
    counts = {"promptTokenCount": 1000, "cachedContentTokenCount": 600, "totalTokenCount": 1050}
    counts |= {"candidatesTokenCount": 30, "thoughtsTokenCount": 20}
    usage = {"usageMetadata": counts} if step.usage else {}
    parts = (
        [{"functionCall": {"name": call[0], "args": call[1]}}] if call else [{"text": t} for t in _halves(step.text)]
    )
    events = [*(document([part]) for part in parts[:-1]), document(parts[-1:], finishReason=reason) | usage]
    return document(parts, finishReason=reason) | usage, events


RENDER = {"chat": chat, "responses": responses, "messages": messages, "gemini": gemini}
