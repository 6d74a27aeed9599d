"""Reaching the user's agent from inside a worker, where a hang can be killed. Only the standard library is used.

Each way gives `reply`, or says what went wrong: `raised` and `crashed` are the agent's doing, `transient` and `fatal`
are not, and `wait` asks for patience.
"""

import contextlib
import json
import os
import sys
from collections.abc import Mapping
from typing import Any

from agent_eval.agents.workers.inside import ask, built, resolve, settled

Json = dict[str, Any]

_REPLY_KEYS = (
    "output",
    "tool_calls",
    "reasoning_trace",
    "latency_ms",
    "token_usage",
    "usage",
    "node",
    "nodes",
    "actions",
    "state",
)
_talking: Json = {}


class Context(Json):
    """What a Python agent is told beside its input."""

    def visit(self, node: str) -> None:
        ask({"nodes": [node]})

    def act(self, name: str, /, **arguments: object) -> Json:
        """Have the harness carry an action out. The result has `response` and `error`."""
        result: Json = ask({"actions": [{"name": name, "arguments": arguments}]})[0]
        return result


def begin(name: str, conversation: bool) -> bool:
    """Give a conversation an instance of its own. Tells whether the agent can read its context."""
    import inspect

    if conversation:
        _talking[name] = found() if isinstance(found := resolve(name), type) else found
    function = _function(name)
    if not callable(function):
        raise TypeError(f"{name} is not a function, and has no method run(input, context=None)")
    given = {"context": None} if _context_parameter(function) else {}
    # A decorator may supply arguments itself, so it is the outermost signature that has to fit.
    with contextlib.suppress(ValueError):
        inspect.signature(function, follow_wrapped=False).bind("", **given)
    return bool(given) and not _ignores_context(function)


def python(name: str, request: Json, trial: int, raw: bool, bare: bool) -> Json:
    os.environ["AGENT_EVAL_TRIAL"] = str(trial)
    function, text = _function(name), request.pop("input")
    parameter = _context_parameter(function)
    optional = parameter and (parameter.default is None or parameter.kind is parameter.VAR_KEYWORD)
    given = (
        {"context": None if bare and optional and "results" not in request else Context(request)} if parameter else {}
    )
    reply = settled(function(text, **given))
    if isinstance(reply, str):
        return {"reply": reply}
    fields = reply if isinstance(reply, Mapping) else _attributes(reply, (*_REPLY_KEYS, "raw_response"))
    kept = {key: fields[key] for key in _REPLY_KEYS if key in fields}
    if isinstance(calls := kept.get("tool_calls"), list | tuple):
        keys = ("name", "arguments", "input", "args", "result")
        kept["tool_calls"] = [call if isinstance(call, Mapping) else _attributes(call, keys) or call for call in calls]
    if hasattr(tokens := kept.get("token_usage"), "prompt_tokens"):
        kept["token_usage"] = _attributes(tokens, ("prompt_tokens", "completion_tokens"))
    if raw:
        kept["raw_response"] = fields.get("raw_response")
    return {"reply": kept if kept.keys() & _REPLY_KEYS else {"returned": repr(reply)[:200]}}


def _attributes(value: object, keys: tuple[str, ...]) -> Json:
    return {key: getattr(value, key) for key in keys if hasattr(value, key)}


def _function(name: str) -> Any:
    agent = _talking[name] if name in _talking else built(name)
    return getattr(agent, "run", agent)


def _context_parameter(function: Any) -> Any:
    import inspect

    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return None
    return next((each for each in parameters if each.name == "context" or each.kind is each.VAR_KEYWORD), None)


def _ignores_context(function: Any) -> bool:
    import dis

    code = getattr(function, "__code__", None)
    if code is None or "context" not in code.co_varnames or "locals" in code.co_names:
        return False
    used = (step.argval if isinstance(step.argval, tuple) else (step.argval,) for step in dis.get_instructions(code))
    return not any("context" in names for names in used)


def tool(name: str, arguments: Json) -> Any:
    return settled(built(name)(**arguments))


def command(line: str, request: Json, trial: int) -> Json:
    import subprocess
    import tempfile

    env = {**os.environ, "AGENT_EVAL_TRIAL": str(trial)}
    # With a pipe, a child that the command leaves running would hold up its answer.
    with tempfile.TemporaryFile() as output:
        sent = json.dumps(request).encode() + b"\n"
        code = subprocess.run(line, shell=True, input=sent, stdout=output, env=env, check=False).returncode
        output.seek(0)
        text = output.read().decode("utf-8-sig", "replace")
    if code:
        sys.stdout.write(text)
        fault = {75: "transient", 126: "fatal", 127: "fatal"}.get(code, "raised" if 0 < code < 128 else "crashed")
        return {fault: f"the command exited with code {code}"}
    return _decoded(text, text.strip().rpartition("\n")[2])


def post(url: str, headers: dict[str, str], request: Json) -> Json:
    import base64
    import http.client
    import urllib.error
    import urllib.parse
    import urllib.request

    # No handler for redirects, which would carry the credentials to another host.
    opener = urllib.request.OpenerDirector()
    for handler in (urllib.request.ProxyHandler, urllib.request.HTTPHandler, urllib.request.HTTPSHandler):
        opener.add_handler(handler())
    try:
        if login := urllib.parse.urlsplit(url).netloc.rpartition("@")[0]:
            basic = base64.b64encode(urllib.parse.unquote_to_bytes(login)).decode()
            url, headers = url.replace(f"{login}@", "", 1), {"Authorization": f"Basic {basic}", **headers}
        sent = urllib.request.Request(
            url, json.dumps(request).encode(), {"Content-Type": "application/json", **headers}
        )
        with opener.open(sent) as response:
            text = response.read().decode("utf-8-sig", "replace")
    except urllib.error.URLError as error:
        return {"transient": f"the endpoint cannot be reached: {error.reason}"}
    except (ValueError, AttributeError, http.client.InvalidURL):
        return {"fatal": "the agent's url or one of its headers is not valid"}
    except (OSError, http.client.HTTPException) as error:
        return {"crashed": f"the endpoint hung up: {error!r}"}
    if 200 <= response.status < 300:
        return _decoded(text)
    said = f"the endpoint answered {response.status}: {text[:300]}"
    if response.status == 429:
        return {"transient": said, "wait": response.headers.get("Retry-After", "")}
    misdirected = response.status < 400 or response.status in (401, 403, 404, 405)
    return {"fatal" if misdirected else "transient" if response.status in (502, 503) else "raised": said}


def _decoded(*texts: str) -> Json:
    for text in texts:
        with contextlib.suppress(ValueError):
            return {"reply": json.loads(text)}
    return {"raised": f"the reply is not JSON: {texts[0][:200]!r}"}
