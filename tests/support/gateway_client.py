"""What an agent does on its side of the gateway, in each wire API."""

import http.client
import json
import socket
from contextlib import closing

KEY = "sk-real-0123456789"
WIRES = ("chat", "responses", "messages", "gemini")


def connect(session):
    ours, theirs = socket.socketpair()
    ours.settimeout(20)
    session.accept(theirs)
    return ours


def connection(session):
    client = http.client.HTTPConnection("127.0.0.1")
    client.sock = connect(session)
    return client


def send(session, path, body=None, headers=None, method="POST"):
    """Gives the response, with its body as `text`."""
    with closing(connection(session)) as client:
        data = json.dumps(body) if isinstance(body, dict) else body
        client.request(method, path, data, {"authorization": "Bearer placeholder"} if headers is None else headers)
        response = client.getresponse()
        try:
            response.text = response.read().decode(errors="replace")
        except http.client.IncompleteRead:
            response.text = None
        return response


def request(wire, prompt="Fix it.", *, model="gpt-4o", stream=True, tools=("bash",), results=()):
    """A path and a body. `results` holds a call's id and its output for each earlier turn."""
    history = [entry for call_id, output in results for entry in _turn(wire, call_id, output)]
    declared = [{"name": name} for name in tools]
    if wire == "gemini":
        path = f"/v1beta/models/{model}:" + ("streamGenerateContent?alt=sse" if stream else "generateContent")
        contents = [{"role": "user", "parts": [{"text": prompt}]}, *history]
        return path, {"contents": contents, "tools": [{"functionDeclarations": declared}]}
    path, key, declared = {
        "chat": ("/v1/chat/completions", "messages", [{"type": "function", "function": tool} for tool in declared]),
        "responses": ("/v1/responses", "input", [{"type": "function", **tool} for tool in declared]),
        "messages": ("/v1/messages?beta=true", "messages", declared),
    }[wire]
    body = {"model": model, "stream": stream, key: [{"role": "user", "content": prompt}, *history], "tools": declared}
    return path, body


def _turn(wire, call_id, output):
    return {
        "chat": [
            {"role": "assistant", "tool_calls": [{"id": call_id}]},
            {"role": "tool", "tool_call_id": call_id, "content": output},
        ],
        "responses": [
            {"type": "function_call", "call_id": call_id},
            {"type": "function_call_output", "call_id": call_id, "output": output},
        ],
        "messages": [
            {"role": "assistant", "content": [{"type": "tool_use", "id": call_id}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": output}]},
        ],
        "gemini": [
            {"role": "model", "parts": [{"functionCall": {"name": "bash"}}]},
            {
                "role": "user",
                "parts": [{"functionResponse": {"id": "own", "name": "bash", "response": {"output": output}}}],
            },
        ],
    }[wire]


def ask(session, wire="chat", *arguments, **options):
    return send(session, *request(wire, *arguments, **options))
