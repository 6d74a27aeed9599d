"""Holding a conversation with every action mocked, and checking what was asserted of it."""

from collections import Counter
from collections.abc import Iterable, Sequence

from agent_eval.agents.own.exchange import Exchange, Line
from agent_eval.agents.own.protocol import Call, Json
from agent_eval.agents.own.schema import OwnAgent, OwnTreatment
from agent_eval.core.endings import Ending
from agent_eval.core.evidence import Evidence
from agent_eval.core.outcomes import Attempt, Capability, Grade, Usage
from agent_eval.core.text import clip
from agent_eval.core.transcript import Transcript
from agent_eval.kinds.conversation.assertions import Event, checked, events_of, node_path, turn_of
from agent_eval.kinds.conversation.caller import SimulatedCaller
from agent_eval.kinds.conversation.scenario import ALL_MOCKED, BUILT_IN, UNMOCKED, Conversation, Mock
from agent_eval.kinds.own_bench import OwnBench, saved_transcript
from agent_eval.models.endpoint import Endpoint
from agent_eval.spec.experiment import Cell

ConversationCell = Cell[Conversation, OwnAgent, OwnTreatment]


class _Mocks:
    """Nothing here can send a request. A timeout is told at once, and not waited for."""

    def __init__(self, case: Conversation) -> None:
        self.unmocked: list[str] = []
        self._mocks = {name: (Mock(response=response),) for name, response in BUILT_IN.items()} | case.mocks
        self._calls: Counter[str] = Counter()

    def __call__(self, call: Call) -> Json:
        if not (mocks := self._mocks.get(call.name)):
            self.unmocked.append(call.name)
            return {"error": UNMOCKED}
        mock = mocks[min(self._calls[call.name], len(mocks) - 1)]
        self._calls[call.name] += 1
        if mock.error or mock.timeout:
            return {"error": mock.error or "timeout"}
        return {"response": mock.response, "ends": call.name in BUILT_IN}


class ConversationBench(OwnBench[Conversation]):
    talks = True

    def models(self) -> Iterable[Endpoint | None]:
        callers = (case.caller.model for case in self.experiment.scenarios if not case.caller.script)
        return [*super().models(), *callers]

    def attempt(self, cell: ConversationCell, trial: int, evidence: Evidence) -> Attempt:
        case, mocks = cell.scenario, _Mocks(cell.scenario)

        def play(exchange: Exchange, line: Line, seed: int) -> None:
            caller = SimulatedCaller(case.caller, self.context.providers, seed)
            try:
                exchange.notes["ended by"] = _converse(case, caller, exchange, line)
            finally:
                exchange.notes["unmocked"] = mocks.unmocked
                exchange.notes["caller usage"] = Usage.total(caller.usages).model_dump() if caller.usages else None

        return self.carry_out(cell, trial, evidence, mocks, play)

    def grade(self, cell: ConversationCell, attempt: Attempt, evidence: Evidence) -> Grade:
        case, transcript = cell.scenario, saved_transcript(evidence)
        events, notes = list(events_of(transcript)), transcript.extra or {}
        usages = [Usage.model_validate(notes["caller usage"])] if notes.get("caller usage") else []
        capabilities = [
            _with_turns(self.judged(case, assertion.criterion(), transcript, usages), transcript)
            if assertion.judge
            else checked(assertion, events)
            for assertion in case.assertions
        ]
        mocked = _all_mocked(events, notes.get("unmocked"))
        passed = sum(capability.status == "passed" for capability in capabilities)
        # An agent that hangs or crashes says nothing that it should not, and must not score for that.
        sound = attempt.ending is Ending.FINISHED and mocked.status == "passed"
        return Grade(
            capabilities=(*capabilities, mocked),
            score=passed / len(capabilities) if sound else 0,
            details={
                "turns": sum(step.source == "user" for step in transcript.steps),
                "ended by": notes.get("ended by", "the agent's failure"),
                "node path": clip(node_path(events), 2000),
                "actions": [str(event) for event in events if event.call][:100],
            },
            usage=Usage.total(usages) if usages else None,
        )


def _converse(case: Conversation, caller: SimulatedCaller, exchange: Exchange, line: Line) -> str:
    """Gives what ended it."""
    if case.opens == "agent":
        exchange.say(line, None, case.timeout_seconds)
    while not exchange.ended_by:
        if exchange.turn == case.max_turns:
            return "max_turns"
        if (words := caller.next_words(exchange.messages)) is None:
            return "the caller"
        exchange.say(line, words, case.timeout_seconds)
    return exchange.ended_by


def _with_turns(capability: Capability, transcript: Transcript) -> Capability:
    turns = dict.fromkeys(str(turn_of(transcript.steps[number - 1])) for number in capability.steps)
    return capability.model_copy(update={"message": f"turn {', '.join(turns)}: " * bool(turns) + capability.message})


def _all_mocked(events: Sequence[Event], unmocked: object) -> Capability:
    calls = [event for event in events if event.call and isinstance(unmocked, list) and event.text in unmocked]
    if not calls:
        return Capability(name=ALL_MOCKED, status="passed")
    message = f"{UNMOCKED}: {calls[0]}, which this case does not mock. No request was sent."
    return Capability(name=ALL_MOCKED, status="failed", message=message, steps=(calls[0].step.step_id,))
