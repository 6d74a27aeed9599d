"""What happened in one run of a chain, in a trial or live. Scores and drafts are made from this alone."""

import json
from typing import Any, Self

from agent_eval.core.endings import Ending
from agent_eval.core.model import Model
from agent_eval.core.outcomes import Usage
from agent_eval.core.transcript import AgentInfo, Step, Transcript
from agent_eval.kinds.chain.definition import Member
from agent_eval.kinds.chain.expectations import as_text

TRACE = "trace.json"


class Call(Model):
    agent: str
    input: Any = None
    output: Any = None
    error: str = ""
    seconds: float | None = None
    """None for a call that never ended."""
    stubbed: bool = False

    @property
    def ended(self) -> bool:
        return self.seconds is not None

    @property
    def replied(self) -> bool:
        return self.ended and not self.error


class Trace(Model):
    chain: str | None = None
    """Unknown to the decorator."""
    entry_point: str
    input: Any
    calls: tuple[Call, ...] = ()
    """In the order in which they began."""
    agents: dict[str, Member] = {}
    """What the decorators of a chain in Python declare. Of a declared chain, only who is human."""
    ending: Ending = Ending.FINISHED
    reason: str = ""
    seconds: float = 0
    usage: Usage = Usage()
    budget_stopped: bool = False

    # The standard library's JSON keeps NaN apart from null.
    def encoded(self) -> bytes:
        return json.dumps(self.model_dump(exclude_defaults=True)).encode()

    @classmethod
    def decoded(cls, raw: bytes) -> Self:
        return cls.model_validate(json.loads(raw))

    @property
    def waiting_on(self) -> str | None:
        """A human agent who was asked and has not replied."""
        asked = (call.agent for call in self.calls if not (call.replied or call.stubbed))
        return next((name for name in asked if name in self.agents and self.agents[name].role == "human"), None)

    def by_agent(self) -> dict[str, list[Call]]:
        calls: dict[str, list[Call]] = {}
        for call in self.calls:
            calls.setdefault(call.agent, []).append(call)
        return calls

    def transcript(self) -> Transcript:
        """Step 1 is the input, and each call follows."""
        steps = [Step(step_id=1, source="user", message=as_text(self.input))]
        for call in self.calls:
            said = as_text(call.output) if call.replied else f"error: {call.error}" if call.ended else "no reply"
            extra = {"agent": call.agent, "stubbed": call.stubbed, "seconds": call.seconds}
            message = f"{call.agent}{' (stub)' if call.stubbed else ''}: {said}"
            steps.append(Step(step_id=len(steps) + 1, source="agent", message=message, extra=extra))
        return Transcript(agent=AgentInfo(name=self.chain or self.entry_point), steps=steps)
