"""A model as users name it, and the address and key that follow from that."""

import os
import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from pydantic import Field, ValidationInfo, field_validator, model_validator

from agent_eval.core.errors import InputError
from agent_eval.core.model import Model
from agent_eval.core.secrets import REFERENCE, Secrets

Wire = Literal["chat", "responses", "messages", "gemini"]
"""OpenAI Chat Completions, OpenAI Responses, Anthropic Messages and Google's generateContent."""

LOCAL = "local:"
ALIASES = {"sonnet": "claude-sonnet-4-5", "opus": "claude-opus-4-5", "haiku": "claude-haiku-4-5"}
"""Claude Code's short names, each with a model of its family."""


class Endpoint(Model):
    """A plain string stands for the model's name."""

    model: str = Field(min_length=1)
    base_url: str | None = None
    api_key_env: str | None = None
    api: Wire | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    max_tokens: int | None = Field(None, gt=0)
    effort: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"model": value} if isinstance(value, str) else value

    @field_validator("model")
    @classmethod
    def _beside_file(cls, value: str, info: ValidationInfo) -> str:
        """Like every path that users write, a model's folder is relative to the file being read."""
        if value.startswith(f"{LOCAL}.") and (file := getattr(info.context, "path", None)):
            return f"{LOCAL}{os.path.normpath(file.parent / value.removeprefix(LOCAL))}"
        return value

    @field_validator("base_url")
    @classmethod
    def _is_address(cls, value: str | None) -> str | None:
        if value is not None and not REFERENCE.search(value) and not _usable(value):
            raise ValueError(_ADDRESS)
        return value

    @field_validator("api_key_env")
    @classmethod
    def _is_variable(cls, value: str | None) -> str | None:
        if value is not None and not (value.isascii() and value.isidentifier()):
            raise ValueError("give the name of the variable that holds the key, such as OPENAI_API_KEY")
        return value

    @property
    def local(self) -> str | None:
        """The repository or folder of an embedded model."""
        return self.model.removeprefix(LOCAL) if self.model.startswith(LOCAL) else None


class Vendor(NamedTuple):
    url: str
    variable: str
    models: str
    wires: tuple[Wire, ...]
    compatible: str = "/v1"
    """Where its OpenAI-compatible API is."""


OPENAI = Vendor("https://api.openai.com", "OPENAI_API_KEY", r"gpt-|chatgpt|codex|o\d|ft:", ("chat", "responses"))
ANTHROPIC = Vendor("https://api.anthropic.com", "ANTHROPIC_API_KEY", r"claude|sonnet|opus|haiku", ("messages", "chat"))
GOOGLE = Vendor(
    "https://generativelanguage.googleapis.com", "GEMINI_API_KEY", r"gemini", ("gemini", "chat"), "/v1beta/openai"
)
_HOME: dict[Wire, Vendor] = {"chat": OPENAI, "responses": OPENAI, "messages": ANTHROPIC, "gemini": GOOGLE}
_ADDRESS = "base_url must be an http:// or https:// address with no credentials in it; a key goes in api_key_env"


@dataclass(frozen=True)
class Route:
    """Where an endpoint's requests go."""

    model: str
    name: str
    """The address as the user wrote it, fit for messages."""
    base: str = field(repr=False)
    vendor: Vendor | None
    """None for a base_url of the user's."""
    variable: str | None
    key: str | None = field(repr=False)
    """None where the endpoint needs none, or the agent brings its own."""

    def url(self, wire: Wire, path: str, query: str = "") -> str:
        """A path of an OpenAI API comes without its version, as its clients join it to a base URL."""
        base = urlsplit(self.base)
        root = base.path.rstrip("/")
        if _HOME[wire] is not OPENAI:
            root = re.sub(r"/v1(beta)?$", "", root)
        elif not root:
            root = (self.vendor or OPENAI).compatible
        return base._replace(path=root + path, query="&".join(filter(None, [base.query, query]))).geturl()

    def credentials(self, wire: Wire) -> dict[str, str]:
        if self.key is None:
            return {}
        header = {"messages": "x-api-key", "gemini": "x-goog-api-key"}.get(wire)
        return {header: self.key} if header else {"authorization": f"Bearer {self.key}"}


def vendor_of(model: str) -> Vendor | None:
    return next((vendor for vendor in (OPENAI, ANTHROPIC, GOOGLE) if re.match(vendor.models, model)), None)


def resolve(endpoint: Endpoint, secrets: Secrets, wire: Wire | None = None, subscription: str | None = None) -> Route:
    """`wire` is a coding agent's default API, and `subscription` the variable of a token that it sends itself."""
    spoken = endpoint.api or wire
    if wire is None and spoken not in (None, "chat") and endpoint.base_url:
        raise InputError(f"api: {spoken} is for coding agents", "Remove it, and give an OpenAI-compatible base_url.")
    if wire and (endpoint.temperature is not None or endpoint.max_tokens):
        raise InputError("a coding agent chooses its own temperature and max_tokens", "Remove them, or use `basic`.")
    if endpoint.base_url:
        vendor, name, base = None, endpoint.base_url, secrets.expand(endpoint.base_url).strip()
        if not _usable(base):
            raise InputError(f"{name} does not give a usable address", f"{_ADDRESS}.")
        usual = _HOME[spoken].variable if wire and spoken else None
        variable = endpoint.api_key_env or (usual if usual and _is_set(usual, secrets) else None)
    else:
        vendor = _vendor(endpoint.model, spoken)
        if wire is None and endpoint.model in ALIASES:
            remedy = f"Give the name that the provider's API knows, such as {ALIASES[endpoint.model]}."
            raise InputError(f"only Claude Code knows a model as '{endpoint.model}'", remedy)
        if wire and spoken not in vendor.wires:
            raise InputError(
                f"this agent speaks the '{spoken}' API, which the provider of {endpoint.model} does not serve",
                f"Choose another model, or give a base_url that serves it. Its own APIs: {', '.join(vendor.wires)}.",
            )
        name, base, variable = vendor.url, vendor.url, endpoint.api_key_env or vendor.variable
    key = _key(variable, secrets) if variable and not subscription else None
    return Route(endpoint.model, name, base, vendor, subscription or variable, key)


def _vendor(model: str, wire: Wire | None) -> Vendor:
    if vendor := vendor_of(model) or (_HOME[wire] if wire else None):
        return vendor
    raise InputError(
        f"the name '{model}' does not say which provider serves the model",
        f"Add base_url, such as http://localhost:11434/v1 for Ollama, or write {LOCAL}{model} to run it here.",
    )


def _usable(address: str) -> bool:
    try:
        url = urlsplit(address)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0 and "@" not in url.netloc
    except ValueError:
        return False


def _is_set(variable: str, secrets: Secrets) -> bool:
    try:
        return bool(secrets.get(variable))
    except InputError:
        return False


def _key(variable: str, secrets: Secrets) -> str:
    key = secrets.get(variable).strip()
    if not (key and key.isascii() and key.isprintable()):
        raise InputError(f"{variable} does not hold a usable key", "Copy the key again, as one line of plain text.")
    secrets.mask(key)
    return key
