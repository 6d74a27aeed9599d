"""Which requests may reach a provider, and in what form."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

from agent_eval.models.endpoint import Route, Wire
from agent_eval.models.wires import chat, gemini, messages, responses
from agent_eval.models.wires.base import MALFORMED, Format, Item, Json

_FORMATS: dict[Wire, Format] = {"chat": chat, "responses": responses, "messages": messages, "gemini": gemini}
# Whole, undecoded paths. The part named `path` is the only part that goes upstream.
_PATHS: dict[Wire, str] = {
    "chat": r"(?:/v1)?(?P<path>/chat/completions)",
    "responses": r"(?:/v1)?(?P<path>/responses(?:/compact|/input_tokens)?)",
    "messages": r"(?P<path>/v1/messages(?:/count_tokens)?)",
    "gemini": r"(?P<path>/v1(?:beta)?/models/(?P<model>\w[\w.-]*):(?:(?:g|streamG)enerateContent|countTokens))",
}
_COUNTING = ("/input_tokens", "/count_tokens", ":countTokens")
_QUERIES = ("beta=true", "alt=sse")
_HEADERS = re.compile(
    r"accept|user-agent|anthropic-(version|beta)|openai-beta|originator|version|(session|thread|conversation)[-_]id|"
    r"x-app|x-goog-api-client|x-(stainless|codex|claude-code|openai)-.*"
)
_CREDENTIALS = ("authorization", "x-api-key", "x-goog-api-key", "chatgpt-account-id")
_SEARCHING_MODELS = re.compile(r":online|search|sonar|compound", re.IGNORECASE)
_HISTORIES = frozenset({"messages", "input", "contents", "system", "systemInstruction", "system_instruction"})
# Never `input` or `args` down here: an address among a tool call's arguments is only text.
_PARTS = frozenset({"content", "output", "parts", "source", "functionResponse", "function_response"})
_LINKS = frozenset({"image_url", "file_url", "video_url", "audio_url", "fileData", "file_data", "url"})


class Denied(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class Admitted:
    wire: Format
    url: str
    headers: Mapping[str, str]
    request: Json
    model: str
    tools: tuple[str, ...]
    items: list[Item]
    generates: bool
    """False for a request that only counts tokens."""
    subagent: str | None
    """Codex names its sub-agents, whose conversations may be copies of their parent's."""

    def encode(self) -> bytes:
        """Always written anew, so that the provider cannot read the agent's bytes differently than we did."""
        return json.dumps(self.request, separators=(",", ":"), check_circular=False).encode()


def admit(route: Route, target: str, headers: Mapping[str, str], body: bytes, open_network: bool) -> Admitted:
    path, _, query = target.partition("?")
    name, found = _match(path)
    wire = _FORMATS[name]
    try:
        request = json.loads(body)
        model = str(found.groupdict().get("model") or request.get("model") or route.model)
        if not open_network:
            wire.confine(request)
            _drop_links(request, _HISTORIES)
        if name == "chat" and request.get("stream"):
            request["stream_options"] = {**(request.get("stream_options") or {}), "include_usage": True}
        tools, items = tuple(map(str, wire.tools(request))), list(wire.items(request))
    except MALFORMED:
        raise Denied(400, "the body is not a request of this API") from None
    if not open_network and model != route.model and _SEARCHING_MODELS.search(model):
        raise Denied(403, "this model searches the web, and the network is closed")
    sent = {key.lower(): value for key, value in headers.items()}
    credentials = route.credentials(name) or {key: sent[key] for key in _CREDENTIALS if key in sent}
    passed = {key: value for key, value in sent.items() if _HEADERS.fullmatch(key)}
    url = route.url(name, found["path"], "&".join(part for part in _QUERIES if part in query.split("&")))
    subagent = sent.get("thread-id") if "x-codex-parent-thread-id" in sent else None
    generates = not path.endswith(_COUNTING)
    return Admitted(wire, url, passed | credentials, request, model, tools, items, generates, subagent)


def _match(path: str) -> tuple[Wire, re.Match[str]]:
    for name, pattern in _PATHS.items():
        if found := re.fullmatch(pattern, path, re.ASCII):
            return name, found
    raise Denied(404, "only the model's endpoints can be reached")


def _drop_links(holder: Json, keys: frozenset[str] = _PARTS) -> bool:
    """Remove the images and files that the provider would fetch from an address. True if this is one of them."""
    for key in keys.intersection(holder):
        value = holder[key]
        if isinstance(value, list):
            holder[key] = [part for part in value if not (isinstance(part, dict) and _drop_links(part))]
        elif isinstance(value, dict) and _drop_links(value):
            return True
    return not _LINKS.isdisjoint(holder) and any(_is_link(holder[key]) for key in _LINKS.intersection(holder))


def _is_link(value: object) -> bool:
    if isinstance(value, dict):
        return any(_is_link(value.get(key)) for key in ("url", "fileUri", "file_uri"))
    return isinstance(value, str) and ":" in value and not value.startswith("data:")
