"""A model server on loopback that speaks the four wire APIs and answers as a Python function says.

    def script(request):
        if request.results:
            return Say("done")
        return Shell("touch right" if "house guide" in request.text else "touch wrong")

    with ScriptedModel(script, key="sk-test-123456") as model:
        ...  # base_url=model.url, for every API
        model.requests

Every answer reports 1000 input tokens (600 of them cached) and 50 output tokens (20 of them reasoning).
It shares no code with the product, so that it can check the product's reading of each API.
"""

import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.scripted_wires import RENDER


@dataclass(kw_only=True)
class Step:
    delay: float = 0
    """Seconds before the answer starts."""
    gap: float = 0
    """Seconds between the events of a stream."""
    usage: bool = True
    stop: str = "done"
    """Or "length", or "refusal"."""
    cut: bool = False
    """Hang up halfway through the stream."""
    headers: dict = field(default_factory=dict)


@dataclass
class Say(Step):
    text: str


@dataclass
class Call(Step):
    """Call a tool by a name in `Request.tools`. A string of arguments is a free-form tool's input."""

    name: str
    arguments: dict | str = field(default_factory=dict)


@dataclass
class Shell(Step):
    """Run a command through whichever shell tool the agent offers."""

    command: str

    def call(self, request):
        for name in request.tools:
            short = name.rpartition(".")[2]
            if short == "exec_command":
                return name, {"cmd": self.command}
            if short in ("Bash", "bash", "run_shell_command"):
                return name, {"command": self.command, "description": "Run a command"}
            if short == "shell_command":
                return name, {"command": self.command}
        if name := request.tool("exec"):
            return name, f"text(await tools.exec_command({json.dumps({'cmd': self.command})}))"
        raise LookupError(f"no shell among the tools offered: {request.tools}")


@dataclass
class Fail(Step):
    status: int
    message: str = "scripted failure"
    code: str = "scripted"


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def _names(tools, prefix=""):
    for tool in tools or ():
        if tool.get("type") == "namespace":
            yield from _names(tool["tools"], f"{tool['name']}.")
        elif "functionDeclarations" in tool:
            yield from _names(tool["functionDeclarations"])
        else:
            yield prefix + (tool.get("function", tool).get("name") or tool.get("type") or next(iter(tool)))


@dataclass
class Request:
    path: str
    headers: dict
    """With names in lower case."""
    body: dict
    number: int = 0
    """Its place in the server's log, from 0."""

    @cached_property
    def wire(self):
        patterns = {
            "chat": "/chat/completions",
            "responses": "/responses",
            "messages": "/messages",
            "gemini": "/models/",
        }
        return next((wire for wire, pattern in patterns.items() if pattern in self.path), None)

    @property
    def model(self):
        return self.body.get("model") or re.search(r"/models/([^:]+)", self.path)[1]

    @property
    def key(self):
        bearer = self.headers.get("authorization", "").removeprefix("Bearer ")
        return self.headers.get("x-api-key") or self.headers.get("x-goog-api-key") or bearer

    @property
    def streamed(self):
        return bool(self.body.get("stream")) or "alt=sse" in self.path

    @cached_property
    def text(self):
        """Every string in the request: instructions, messages, results and the descriptions of tools."""
        return "\n".join(strings(self.body))

    @cached_property
    def tools(self):
        """A tool inside a namespace is NAMESPACE.NAME."""
        return [name for holder in (self.body, *self._history) for name in _names(holder.get("tools"))]

    def tool(self, ending):
        """The first tool whose name ends so, or None."""
        return next((name for name in self.tools if name.endswith(ending)), None)

    @cached_property
    def results(self):
        """The text of each tool result so far. Choose steps by these, and retries will not advance the script."""
        found = []
        for entry in self._history:
            if entry.get("role") == "tool" or entry.get("type", "").endswith("_output"):
                found.append(entry.get("content") or entry.get("output") or entry.get("tools"))
            parts = entry.get("content") or entry.get("parts")
            for part in parts if isinstance(parts, list) else ():
                if part.get("type") == "tool_result" or "functionResponse" in part:
                    found.append(part.get("content") or part.get("functionResponse", {}).get("response"))
        return ["\n".join(strings(result)) for result in found]

    @property
    def _history(self):
        history = self.body.get("messages") or self.body.get("input") or self.body.get("contents")
        return history if isinstance(history, list) else []


def in_order(*steps):
    """A script that takes one step for each tool result, and answers side calls, which offer no tools, with a word."""
    return lambda request: steps[min(len(request.results), len(steps) - 1)] if request.tools else Say("aside")


def by_number(*steps):
    """A script that takes one step for each request, and then repeats the last."""
    return lambda request: steps[min(request.number, len(steps) - 1)]


def verdict(request, score, **fields):
    """What a judge that follows its instructions would say."""
    nonce = re.search(r'"nonce": "(\w+)"', request.text)[1]
    return Say(json.dumps({"nonce": nonce, "rationale": "Scripted.", "score": score, **fields}))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        model = self.server.model
        # A list of models is asked for only to try a key, and is no step of a script.
        if not (listing := self.path.endswith("/models")):
            model.log(request)
        served = self.command == "POST" and request.wire
        if (served or listing) and model.key and request.key != model.key:
            self._answer(request, Fail(401, f"Incorrect API key provided: {request.key}"))
        elif not served:
            self._answer(request, Fail(404, "no such path"))
        elif re.search("count_tokens|countTokens|input_tokens", self.path):
            self._send(200, {"input_tokens": 1000, "totalTokens": 1000}, {})
        else:
            step = model.script(request)
            self._answer(request, Say(step) if isinstance(step, str) else step)

    do_GET = do_HEAD = do_POST

    def _answer(self, request, step):
        self.server.model.closed.wait(step.delay)
        if isinstance(step, Fail):
            code = step.status if request.wire == "gemini" else step.code
            error = {"type": step.code, "code": code, "status": step.code, "message": step.message}
            return self._send(step.status, {"type": "error", "error": error}, step.headers)
        call = None
        if not isinstance(step, Say):
            call = step.call(request) if isinstance(step, Shell) else (step.name, step.arguments)
        whole, events = RENDER[request.wire](request, step, call)
        return self._stream(events, step) if request.streamed else self._send(200, whole, step.headers)

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send(self, status, document, headers):
        data = json.dumps(document).encode()
        self._start(status, {"content-type": "application/json", "content-length": len(data), **headers})
        if self.command != "HEAD":
            self.wfile.write(data)

    def _stream(self, events, step):
        self._start(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked", **step.headers})
        for number, event in enumerate(events[: len(events) // 2] if step.cut else events):
            if number and step.gap:
                time.sleep(step.gap)
            name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            data = f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.close_connection |= step.cut
        if not step.cut:
            self.wfile.write(b"0\r\n\r\n")


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class ScriptedModel:
    """`script` maps a Request to a Step, or to a string to say. It may be replaced while the server runs."""

    def __init__(self, script=lambda request: "done", *, key=None, tls=None):
        self.script = script
        self.key = key
        self.requests = []
        self.closed = threading.Event()
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/v1"

    def log(self, request):
        with self._lock:
            request.number = len(self.requests)
            self.requests.append(request)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()
