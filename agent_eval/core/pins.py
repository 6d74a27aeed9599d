"""Content that a run depends on, named by its hash."""

from typing import Annotated, Any

from pydantic import Field, SerializationInfo, SerializerFunctionWrapHandler, model_serializer

from agent_eval.core.model import Model, digest


class Pin(Model):
    hash: Annotated[str, Field(pattern=r"^[0-9a-f]+$")]
    name: str
    """The file's or folder's own name."""
    source: str
    """Where it came from: a path, or a git URL without credentials."""
    ref: str | None = None
    commit: str | None = None

    @model_serializer(mode="wrap")
    def _collect(self, handler: SerializerFunctionWrapHandler, info: SerializationInfo) -> Any:
        if isinstance(info.context, list):
            info.context.append(self)
            return self.hash
        return handler(self)


def fingerprint(value: Model, exclude: set[str] | None = None) -> tuple[str, tuple[Pin, ...]]:
    """A hash of a value that depends on its pins' content and not on where they came from, and those pins."""
    pins: list[Pin] = []
    data = value.model_dump(mode="json", exclude=exclude, exclude_defaults=True, context=pins)
    return digest(data), tuple(dict.fromkeys(pins))
