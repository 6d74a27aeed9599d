"""What code inside a worker can use. Only the standard library is imported, so that a worker starts quickly."""

import _thread
import functools
import importlib
import json
import re
from collections.abc import Mapping
from typing import Any, BinaryIO

MOST_DEPTH = 100


class Channel:
    """The line to the harness: one JSON value a line."""

    reader: BinaryIO
    writer: BinaryIO
    lock = _thread.allocate_lock()

    @classmethod
    def send(cls, message: object) -> None:
        cls.writer.write(json.dumps(message).encode() + b"\n")
        cls.writer.flush()


def ask(question: object) -> Any:
    """Put a question to the `answer` of the call that is running, from any thread."""
    with Channel.lock:
        Channel.send({"ask": plain(question)})
        return json.loads(Channel.reader.readline())


def resolve(name: str) -> Any:
    """What `module:name` or `module.Name` stands for."""
    module, _, path = name.partition(":") if ":" in name else name.rpartition(".")
    if not (module and path):
        raise ImportError(f"'{name}' is neither module:name nor module.Class")
    return functools.reduce(getattr, path.split("."), importlib.import_module(module))


@functools.cache
def built(name: str) -> Any:
    """As `resolve`, but a class is built, without arguments and once in a worker's life."""
    found = resolve(name)
    return found() if isinstance(found, type) else found


def settled(value: Any) -> Any:
    """The value, awaited if it has to be. One loop serves every call, as clients bind themselves to theirs."""
    return _loop().run_until_complete(value) if hasattr(type(value), "__await__") else value


@functools.cache
def _loop() -> Any:
    import asyncio

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    return loop


def plain(value: Any, /, *, within: tuple[int, ...] = ()) -> Any:
    """Any value as JSON data: a model or a dataclass by its fields, and what JSON has no form for as text."""
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if id(value) in within or len(within) > MOST_DEPTH:
        return "[left out: it holds itself, or is nested too deeply]"
    inner = functools.partial(plain, within=(*within, id(value)))
    if isinstance(value, Mapping):
        return {plain(key if isinstance(key, str) else str(key)): inner(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [inner(item) for item in value]
    if fields := getattr(type(value), "model_fields", None) or getattr(type(value), "__dataclass_fields__", None):
        return {name: inner(getattr(value, name)) for name in fields}
    if hasattr(type(value), "tolist"):  # NumPy's numbers and arrays.
        return inner(value.tolist())
    if hasattr(type(value), "__members__"):  # A member of an enumeration.
        return inner(value.value)
    return plain(str(value))


def first_match(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text)
    return match[0] if match else None
