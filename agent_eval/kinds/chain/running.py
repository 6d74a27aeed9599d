"""Running one chain: the declared routes are walked here, and a chain in Python walks itself in a worker."""

from collections import Counter, deque
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from agent_eval.agents import steps, steps_inside
from agent_eval.agents.own import hosted
from agent_eval.agents.own.code import PinnedCode
from agent_eval.agents.workers.inside import plain
from agent_eval.agents.workers.worker import Answer as Listener
from agent_eval.agents.workers.worker import Setup, Worker
from agent_eval.core.endings import Ending
from agent_eval.core.errors import InputError
from agent_eval.core.model import digest
from agent_eval.core.outcomes import Usage
from agent_eval.core.pins import fingerprint
from agent_eval.kinds.chain.calling import Answer, ask_model, from_service
from agent_eval.kinds.chain.definition import Chain, Member
from agent_eval.kinds.chain.loading import shared
from agent_eval.kinds.chain.trace import Call, Trace
from agent_eval.models.providers import Providers
from agent_eval.spec.document import Resources
from agent_eval.spec.problems import explain

MOST_STEPS = 10_000

_INSIDE = steps_inside.__name__

Person = Callable[[str, Mapping[str, Any]], Mapping[str, Any] | None]
"""Given a human agent's name and input, their reply. None leaves the run waiting."""


class _TooManySteps(Exception):
    pass


@dataclass(frozen=True)
class Request:
    entry_point: str
    input: Mapping[str, Any]
    stubs: Mapping[str, Any]
    timeout: float
    seed: int
    trial: int | None = None
    person: Person = lambda *_: None


class Runner:
    """Any thread may start a run. Closing it cancels them."""

    def __init__(self, chain: Chain, resources: Resources, providers: Providers) -> None:
        self.chain = chain
        self.providers = providers
        self.secrets = resources.secrets
        self._resources = resources
        setup = Setup(load=[f"{_INSIDE}:declarations", *chain.functions()], path=[Path(chain.folder)])
        self.code = PinnedCode(resources.store, chain.code, setup)

    def close(self) -> None:
        self.code.close()

    @cached_property
    def imported(self) -> Chain:
        """The chain with the agents that its decorators declare. Raises InputError if its code cannot be imported."""
        # `check` meets the same chain in every scenario's file.
        return shared(self._resources, fingerprint(self.chain)[0], self._import)

    def _import(self) -> Chain:
        if not self.chain.functions():
            return self.chain
        try:
            declared = members(self._ask("declarations")) if self.chain.in_python else {}
            refused = self._ask("refused_keywords", _changes(self.chain))
        except InputError as error:
            raise self.chain.error(error.cause, error.remedy) from None
        for name, key in refused:
            remedy = "Add the parameter, or correct the name in the chain or the treatment."
            raise self.chain.error(f"the function of {name} has no parameter '{key}'", remedy, "agents", name)
        return self.chain.with_steps(declared)

    def _ask(self, function: str, *arguments: object) -> Any:
        result = self.code.pool().call(f"{_INSIDE}:{function}", *arguments, timeout=60)
        if result.ending is not Ending.FINISHED:
            raise InputError(f"the chain's functions cannot be read: {result.reason}", "Name plain functions.")
        return result.value

    def ready(self, agents: list[str]) -> dict[str, str]:
        """Refuse a model or a service of these agents that cannot work. Gives the revisions of embedded models."""
        revisions = {}
        for name in () if self._import().in_python else agents:
            member = self.chain.agents[name]
            try:
                for text in (member.url or "", *(member.headers or {}).values()):
                    self.secrets.expand(text)
                if member.model and not member.run and (revision := self.providers.ready(member.endpoint)):
                    revisions[member.model] = revision
            except InputError as error:
                raise self.chain.error(error.cause, error.remedy, "agents", name) from None
        return revisions


def _changes(chain: Chain) -> dict[str, Any]:
    return {name: {"run": member.run, "keywords": member.keywords} for name, member in chain.agents.items()}


def members(declared: Mapping[str, Any]) -> dict[str, Member]:
    found = {}
    for name, declaration in declared.items():
        try:
            found[name] = Member.model_validate(declaration)
        except ValidationError as failure:
            error = explain(failure, Member)
            raise InputError(f"in the decorator of the step '{name}': {error.cause}", error.remedy) from None
    return found


@dataclass
class Walk:
    """One run. Its trace holds all that has happened so far, also after `go` has raised."""

    runner: Runner
    request: Request
    printed: str = ""
    _calls: list[Call] = field(default_factory=list)
    _agents: dict[str, Member] = field(default_factory=dict)
    _usages: list[Usage] = field(default_factory=list)
    _counts: Counter[str] = field(default_factory=Counter)
    _ending: tuple[Ending, str] = (Ending.FINISHED, "")
    _seconds: float = 0
    _worker: Worker | None = None
    _stack: ExitStack = field(default_factory=ExitStack)

    def go(self) -> Trace:
        entry = self.runner.chain.entry_points[self.request.entry_point]
        with self._stack:
            if entry.agent:
                self._follow_routes(entry.agent)
            elif entry.run:
                self._watch_code(entry.run)
        return self.trace()

    def trace(self) -> Trace:
        return Trace(
            chain=self.runner.chain.name,
            entry_point=self.request.entry_point,
            input=self.request.input,
            calls=tuple(self._calls),
            agents=self._agents,
            ending=self._ending[0],
            reason=self._ending[1],
            seconds=self._seconds,
            usage=Usage.total(self._usages),
        )

    def _end(self, ending: Ending, reason: str) -> None:
        """The first failure is the run's, unless time runs out after it."""
        if ending is Ending.TIMEOUT:
            self._ending = ending, f"the chain did not finish within {self.request.timeout:g} s"
        elif self._ending[0] is Ending.FINISHED:
            self._ending = ending, reason

    def _watch_code(self, function: str) -> None:
        chain, events = self.runner.imported, list[Any]()

        def listen(event: Any) -> None:
            if event["index"] > MOST_STEPS:
                raise _TooManySteps
            events.append(event)

        arguments = function, self.request.trial, self.request.input, self.request.stubs, _changes(chain)
        try:
            answer = self._python(f"{_INSIDE}:call_entry_point", *arguments, listener=listen)
        except _TooManySteps:
            answer = Answer(Ending.LIMIT, reason=f"the chain called more than {MOST_STEPS:,} steps")
        seen = steps.assembled(events)
        self._calls, self._seconds = [Call(**call) for call in seen["calls"]], answer.seconds
        self._agents = chain.with_steps(members(seen["agents"])).agents
        if answer.ending is Ending.CRASHED:
            crash = {"error": answer.reason, "seconds": 0}
            self._calls = [call if call.ended else call.model_copy(update=crash) for call in self._calls]
        for call in self._calls:
            if call.error:
                self._end(Ending.CRASHED if answer.ending is Ending.CRASHED else Ending.RAISED, _failure(call))
        self._end(answer.ending, answer.reason)

    def _follow_routes(self, first: str) -> None:
        """First in, first out, so that the order of calls and of stubs is the same in every trial."""
        chain, waiting = self.runner.chain, deque([(first, self.request.input)])
        while waiting:
            name, given = waiting.popleft()
            if len(self._calls) == chain.max_calls:
                self._end(Ending.LIMIT, f"the chain reached max_calls ({chain.max_calls}) and was still calling {name}")
                return
            call = Call(agent=name, input=given, stubbed=name in self.request.stubs)
            self._calls.append(call)
            if chain.agents[name].role == "human":
                self._agents[name] = Member(type="human")
            answer = self._answer(name, chain.agents[name], given)
            if answer is None:
                continue
            self._seconds += answer.seconds
            self._usages += [answer.usage] if answer.usage else []
            if answer.ending is not Ending.TIMEOUT:
                failed = answer.ending is not Ending.FINISHED
                end = {"error": answer.reason or answer.ending} if failed else {"output": answer.output}
                self._calls[-1] = call = call.model_copy(update={**end, "seconds": answer.seconds})
            self._end(answer.ending, _failure(call))
            if answer.ending in (Ending.TIMEOUT, Ending.CRASHED):
                return
            if isinstance(call.output, dict):
                edges = chain.agents[name].can_call or ()
                waiting += [(edge.agent, call.output) for edge in edges if edge.fires(call.output)]

    def _answer(self, name: str, member: Member, given: Mapping[str, Any]) -> Answer | None:
        request, left = self.request, self.request.timeout - self._seconds
        self._counts[name] += 1
        if left <= 0:
            return Answer(Ending.TIMEOUT)
        if name in request.stubs:
            try:
                return Answer(Ending.FINISHED, steps.stub_reply(request.stubs[name], self._counts[name]))
            except steps.StubExhausted as error:
                return Answer(Ending.RAISED, reason=str(error))
        if member.run:
            answer = self._python(f"{_INSIDE}:call_function", member.run, request.trial, given, member.keywords)
            # Code that calls a model by itself has a cost that we cannot see.
            return answer._replace(usage=Usage()) if member.role == "llm" else answer
        if member.role == "human":
            reply = request.person(name, given)
            return None if reply is None else Answer(Ending.FINISHED, plain(reply))
        if member.url:
            expand = self.runner.secrets.expand
            headers = {key: expand(value) for key, value in (member.headers or {}).items()}
            return from_service(name, self._python(f"{hosted.__name__}:post", expand(member.url), headers, given))
        seed = int(digest(request.seed, name, self._counts[name])[:7], 16)
        return ask_model(self.runner.providers, member, given, left, seed, not self._usages)

    def _python(self, function: str, *arguments: object, listener: Listener | None = None) -> Answer:
        """All of a run's functions share one process, as they would in production."""
        self._worker = self._worker or self._stack.enter_context(self.runner.code.pool().lease())
        left = self.request.timeout - self._seconds
        result = self._worker.call(function, *arguments, timeout=left, answer=listener)
        self.printed += result.printed
        return Answer(result.ending, result.value, result.reason, result.seconds)


def _failure(call: Call) -> str:
    return f"{call.agent}: {call.error}" if call.error else ""


def with_all_agents(chain: Chain, resources: Resources) -> Chain:
    """A chain in Python is imported, in a worker, to find its agents."""
    if not chain.in_python:
        return chain
    with closing(Runner(chain, resources, Providers(resources.secrets))) as runner:
        return runner.imported
