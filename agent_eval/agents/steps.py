"""`step`, the decorator for a chain that is written in Python.

Production code imports this, so it needs the standard library only, and outside a trial it does nothing unless
AGENT_EVAL_RECORD names a folder.
"""

import functools
import inspect
import json
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from types import UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, is_typeddict, overload

from agent_eval.agents.recordings import save_recording
from agent_eval.agents.workers.inside import plain, resolve

F = TypeVar("F", bound=Callable[..., Any])
Json = dict[str, Any]

RECORD = "AGENT_EVAL_RECORD"
TYPES = ("llm", "programmatic", "human", "external")


class StubExhausted(RuntimeError):
    """A step was called more often than its list of stubs has replies."""


def stub_reply(stub: Json | list[Json], number: int) -> Json:
    """A copy of the reply to an agent's call of this number, counted from 1."""
    if isinstance(stub, list) and number > len(stub):
        raise StubExhausted(f"stub_exhausted: this is call {number}, and the list of replies has {len(stub)}")
    return cast(Json, plain(stub[number - 1] if isinstance(stub, list) else stub))


def described(error: BaseException) -> str:
    return str(error) if isinstance(error, StubExhausted) else f"{type(error).__name__}: {error}"


class Session:
    """One run of an entry point. Each call is reported when it begins and when it ends."""

    def __init__(self, report: Callable[[Json], object], stubs: Json | None = None, changes: Json | None = None):
        self.stubs = stubs or {}
        self.changes = changes or {}
        self._report: Callable[[Json], object] | None = report
        self._counts: dict[str, int] = {}
        self._calls = 0
        self._lock = threading.Lock()
        self._process = os.getpid()

    def close(self) -> None:
        with self._lock:
            self._report = None

    def _tell(self, event: Json) -> None:
        with self._lock:
            if self._report and os.getpid() == self._process:
                self._report(event)

    @contextmanager
    def call(self, name: str, declared: Json, given: Json) -> Iterator[Json]:
        """The block sets `output` on what it is given, unless a stub has."""
        with self._lock:
            self._calls += 1
            self._counts[name] = self._counts.get(name, 0) + 1
            index, number = self._calls, self._counts[name]
        call = {"agent": name, "input": _snapshot(given), "stubbed": name in self.stubs}
        self._tell({"index": index, "declared": declared, **call})
        start, ended = time.perf_counter(), {}
        try:
            if name in self.stubs:
                ended["output"] = stub_reply(self.stubs[name], number)
            yield ended
        except Exception as error:  # A cancelled task has not failed, and is left without an end.
            self._tell({"index": index, "error": plain(described(error)), "seconds": time.perf_counter() - start})
            raise
        self._tell({"index": index, "seconds": time.perf_counter() - start, "output": _snapshot(ended["output"])})


def _snapshot(value: object) -> Any:
    try:
        return plain(value)
    except Exception as error:  # Such as a cycle. Being watched must never break the user's code.
        return f"<{type(value).__name__} that cannot be recorded: {type(error).__name__}>"


STEPS: dict[str, "_Marked"] = {}
_current: ContextVar[Session | None] = ContextVar("agent_eval_session", default=None)
_replacing: ContextVar[str | None] = ContextVar("agent_eval_replacing", default=None)
# A worker runs one trial at a time, so threads that copy no context belong to it too. It stays when the trial ends:
# a thread that outlives the trial must still get the stub, not the real step.
_trial: list[Session] = []


def _watching() -> Session | None:
    return _current.get() or (_trial[0] if _trial else None)


@contextmanager
def watched(session: Session, *, trial: bool = False) -> Iterator[None]:
    _trial[:] = [session] if trial else _trial
    token = _current.set(session)
    try:
        yield
    finally:
        _current.reset(token)
        session.close()


@overload
def step(function: F, /) -> F: ...


@overload
def step(
    *,
    name: str | None = None,
    type: str = "programmatic",
    inputs: Mapping[str, Any] | None = None,
    yields: Mapping[str, Any] | None = None,
    entry_point: str | None = None,
) -> Callable[[F], F]: ...


def step(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    type: str = "programmatic",
    inputs: Mapping[str, Any] | None = None,
    yields: Mapping[str, Any] | None = None,
    entry_point: str | None = None,
) -> Any:
    """Mark a function or method, sync or async, as an agent of a chain. It is named after the function by default.

    With `entry_point` alone, the function is not an agent: it is where a run starts, and each call is one recording.
    """
    if type not in TYPES:
        raise ValueError(f"a step's type is one of {', '.join(TYPES)}, not {type!r}")
    if entry_point and (name or inputs or yields or type != "programmatic"):
        raise ValueError("an entry point is not an agent: to make a function both, give it a second @step below")

    def mark(function: Any) -> Any:
        if not callable(function) or inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("@step marks a function that returns its reply, and takes its options by keyword")
        if entry_point:
            return _wrapped(function, _Marked(function, entry_point, {}).as_entry_point)
        declared = {"type": type, "inputs": _schema(inputs), "yields": _schema(yields)}
        marked = _Marked(function, name or function.__name__, declared)
        STEPS[marked.name] = marked
        return _wrapped(function, marked.as_agent)

    return mark if function is None else mark(function)


def _schema(fields: Mapping[str, Any] | None) -> Json:
    return {key: _declared(kind) for key, kind in (fields or {}).items()}


def _declared(kind: Any) -> Any:
    """A Python type as a chain's file would name it."""
    origin, members = get_origin(kind), get_args(kind)
    if origin is Literal and all(isinstance(member, str) for member in members):
        return list(members)
    if origin in (Literal, Union, UnionType):
        return "any"
    return "object" if has_fields(kind) or is_typeddict(kind) else getattr(kind, "__name__", kind)


def has_fields(kind: object) -> bool:
    return hasattr(kind, "model_fields") or hasattr(kind, "__dataclass_fields__")


def signature_of(function: Any) -> inspect.Signature:
    with suppress(NameError, AttributeError):  # An annotation that only type checkers can read.
        return inspect.signature(function, eval_str=True)
    return inspect.signature(function)


def _wrapped(function: Any, around: Any) -> Any:
    """`around` may change the arguments. It gives a mapping that may hold the `output`, or what to `run` instead."""

    @functools.wraps(function)
    def call(*given: Any, **keywords: Any) -> Any:
        with around(arguments := list(given), keywords) as ended:
            if "output" not in ended:
                ended["output"] = ended.get("run", function)(*arguments, **keywords)
        return ended["output"]

    @functools.wraps(function)
    async def call_async(*given: Any, **keywords: Any) -> Any:
        with around(arguments := list(given), keywords) as ended:
            if "output" not in ended:
                output = ended.get("run", function)(*arguments, **keywords)
                ended["output"] = await output if inspect.isawaitable(output) else output
        return ended["output"]

    return call_async if inspect.iscoroutinefunction(function) else call


class _Marked:
    def __init__(self, function: Any, name: str, declared: Json) -> None:
        self.function = function
        self.name = name
        self.declared = declared
        parameters = inspect.signature(function).parameters.values()
        self._positional = [parameter.name for parameter in parameters if parameter.kind < parameter.VAR_POSITIONAL]

    def _input(self, arguments: list[Any], keywords: Json) -> Any:
        """The first argument if that is a mapping or a model, or else all of them by name."""
        named = dict(zip(self._positional, arguments, strict=False)) | keywords
        named = {key: value for key, value in named.items() if key not in ("self", "cls")}
        first = next(iter(named.values()), None)
        return first if isinstance(first, Mapping) or has_fields(type(first)) else named

    @contextmanager
    def as_agent(self, arguments: list[Any], keywords: Json) -> Iterator[Json]:
        session = _watching()
        if session is None or _replacing.get() == self.name:
            yield {}
            return
        change = session.changes.get(self.name, {})
        with session.call(self.name, self.declared, self._input(arguments, keywords)) as ended:
            if "output" in ended:
                kind = signature_of(self.function).return_annotation
                yield {"output": kind(**ended["output"])} if has_fields(kind) else ended
                return
            for key, value in change.get("keywords", {}).items():
                if key in self._positional[: len(arguments)]:
                    arguments[self._positional.index(key)] = value
                else:
                    keywords[key] = value
            if change.get("run"):
                ended["run"] = resolve(change["run"])
            # A replacement may call the step that it replaces.
            token = _replacing.set(self.name if "run" in ended else None)
            try:
                yield ended
            finally:
                _replacing.reset(token)

    @contextmanager
    def as_entry_point(self, arguments: list[Any], keywords: Json) -> Iterator[Json]:
        folder = os.environ.get(RECORD)
        if _watching() or not folder:
            yield {}
            return
        events, start = list[Json](), time.perf_counter()
        trace = {"entry_point": self.name, "input": _snapshot(self._input(arguments, keywords))}
        try:
            with watched(Session(events.append)):
                yield {}
        except BaseException as error:
            trace |= {"ending": "raised", "reason": plain(described(error))}
            raise
        finally:
            _save(folder, trace | assembled(events) | {"seconds": time.perf_counter() - start})


def _save(folder: str, trace: Json) -> None:
    try:
        save_recording(folder, json.dumps(trace).encode())
    except (OSError, ValueError) as error:
        import logging

        logging.getLogger("agent_eval").warning("A run of %s was not recorded: %s", trace["entry_point"], error)


def assembled(events: list[Json]) -> Json:
    """The `calls` and `agents` of a trace."""
    calls: dict[int, Json] = {}
    for event in events:
        calls.setdefault(event["index"], {}).update(event)
    ordered = [calls[index] for index in sorted(calls)]
    return {
        "agents": {call["agent"]: call["declared"] for call in ordered},
        "calls": [{key: value for key, value in call.items() if key not in ("index", "declared")} for call in ordered],
    }
