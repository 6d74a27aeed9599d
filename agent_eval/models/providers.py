"""A run's way to every model, and what its trials share there: pauses and the budget."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

from agent_eval.core.errors import InputError
from agent_eval.core.secrets import Secrets
from agent_eval.models.endpoint import Endpoint, Route, Wire, resolve
from agent_eval.models.faults import stopped
from agent_eval.models.hosts import Service
from agent_eval.models.local import LocalModel
from agent_eval.models.prices import Budget, require_price
from agent_eval.models.reply import Message, Question, Reply, Shape, Tool

if TYPE_CHECKING:
    from agent_eval.models.gateway.session import Session
    from agent_eval.models.upstream import Upstream


class Providers:
    """One for each run, or worker process. Any thread may call any method."""

    def __init__(
        self,
        secrets: Secrets,
        *,
        max_cost: float | None = None,
        spent: float = 0,
        say: Callable[[str], None] = lambda message: None,
    ) -> None:
        self.secrets = secrets
        self._say = say
        self._budget = Budget(max_cost, spent)
        self._lock = threading.Lock()
        self._closed = False
        self._started: Upstream | None = None
        self._locals: dict[str, LocalModel] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def spent(self) -> float:
        return self._budget.spent

    @property
    def exhausted(self) -> bool:
        return self._budget.exhausted

    @property
    def limited(self) -> bool:
        return self._budget.limit is not None

    def charge(self, dollars: float) -> None:
        """Count what was spent elsewhere, such as in a worker process."""
        self._budget.add(dollars)

    def ready(
        self,
        endpoint: Endpoint,
        *,
        wire: Wire | None = None,
        subscription: str | None = None,
        max_cost: float | None = None,
    ) -> str | None:
        """Refuse, before any spending, an endpoint that cannot work. Loads an embedded model, and gives its revision.

        For a coding agent, pass what `gateway` will be given.
        """
        if endpoint.local is not None and wire is None:
            return self._local(endpoint.local).load()
        self._route(endpoint, wire, subscription, max_cost)
        return None

    def try_key(self, endpoint: Endpoint, wire: Wire) -> None:
        """Raise a FatalError if the provider refuses a coding agent's key. It costs nothing, and proves nothing."""
        route, upstream = self._route(endpoint, wire), self._upstream()
        upstream.network.run(upstream.try_key(route, wire))

    def chat(
        self,
        endpoint: Endpoint,
        messages: Sequence[Message],
        *,
        timeout: float,
        tools: Sequence[Tool] = (),
        seed: int | None = None,
        first: bool = True,
        shape: Shape = None,
    ) -> Reply:
        """Ask once. What is the agent's failure comes back as the reply's ending; the rest is an InfrastructureError.

        Pass `first=False` once the trial has paid for something: faults are then waited out rather than raised.
        `shape`, a JSON Schema or a regular expression, binds the embedded model's reply. Other models never see it.
        """
        question = Question(messages, tools, timeout, seed, first, shape)
        if endpoint.local is not None:
            return self._local(endpoint.local).ask(endpoint, question)
        from agent_eval.models.client import ask

        route, upstream = self._route(endpoint), self._upstream()
        return upstream.network.run(ask(upstream, route, endpoint, question))

    @contextmanager
    def gateway(
        self,
        endpoint: Endpoint | None,
        *,
        wire: Wire = "chat",
        subscription: str | None = None,
        max_turns: int | None = None,
        max_cost: float | None = None,
        open_network: bool = False,
        allowed_hosts: Sequence[str] = (),
        services: Mapping[str, Service] | None = None,
        watch: Mapping[str, Sequence[str]] | None = None,
        on_stop: Callable[[], None] = lambda: None,
    ) -> Iterator["Session"]:
        """One attempt's way out of its sandbox. Read the session's results after the block.

        `wire` is the agent's default API. `subscription` names the variable of a token that the agent sends itself.
        `services` are by the path that leads to each.
        `on_stop` is called once, on a thread of its own, when the agent must be ended.
        """
        from agent_eval.models.gateway.session import Rules, Session

        route = self._route(endpoint, wire, subscription, max_cost) if endpoint else None
        rules = Rules(max_turns, max_cost, open_network, allowed_hosts, services or {}, watch or {})
        session = Session(self._upstream(), route, rules, on_stop)
        try:
            yield session
        finally:
            session.close()

    def close(self) -> None:
        """Cancel whatever is in flight or waiting. Its callers get a FatalError."""
        with self._lock:
            self._closed = True
        for model in self._locals.values():
            model.close()
        if self._started:
            self._started.network.close()

    def _route(
        self,
        endpoint: Endpoint,
        wire: Wire | None = None,
        subscription: str | None = None,
        max_cost: float | None = None,
    ) -> Route:
        if endpoint.local is not None:
            raise InputError(
                f"a coding agent cannot use {endpoint.model}",
                "Use the basic agent, or serve the model with Ollama or vLLM and give base_url.",
            )
        route = resolve(endpoint, self.secrets, wire, subscription)
        if max_cost is not None or self.limited:
            require_price(route)
        return route

    def _local(self, name: str) -> LocalModel:
        with self._while_open():
            if name not in self._locals:
                self._locals[name] = LocalModel(name, self._say)
            return self._locals[name]

    def _upstream(self) -> "Upstream":
        from agent_eval.models.upstream import Upstream

        with self._while_open():
            self._started = self._started or Upstream(self._budget, self._say)
            return self._started

    @contextmanager
    def _while_open(self) -> Iterator[None]:
        with self._lock:
            if self._closed:
                raise stopped()
            yield
