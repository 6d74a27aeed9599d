"""One attempt's account with its provider: what it has used, and whether it may go on."""

from collections import Counter
from collections.abc import Callable

from agent_eval.core.endings import Ending
from agent_eval.core.errors import InfrastructureError
from agent_eval.core.outcomes import Usage
from agent_eval.core.text import counted
from agent_eval.models.endpoint import Route
from agent_eval.models.faults import Fault, Kind
from agent_eval.models.gateway.admission import Admitted, Denied
from agent_eval.models.reply import REASONS

_ASIDES_PER_TURN = 10
_FAULTS_IN_A_ROW = 3


class Ledger:
    """`ending`, `reason` and `error` describe the last turn, so an agent that recovers leaves none of them."""

    def __init__(self, max_turns: int | None, max_cost: float | None, on_stop: Callable[[], None]) -> None:
        self.ending: Ending | None = None
        self.reason = ""
        self.error: InfrastructureError | None = None
        self.stopped = False
        self.answered = False
        self.tools: set[str] = set()
        self.usages: list[Usage] = []
        self.dollars = 0.0
        self._max_turns = max_turns
        self._max_cost = max_cost
        self._on_stop = on_stop
        self._requests: Counter[bool] = Counter()
        self._faults = 0

    def begin(self, admitted: Admitted) -> None:
        """Limits are checked before a request, so an agent that finishes with its last allowed one has finished."""
        allowed = self._max_turns and self._max_turns * (1 if self._is_turn(admitted) else _ASIDES_PER_TURN)
        if allowed is not None and self._requests[bool(admitted.tools)] >= allowed:
            self.stop(Ending.LIMIT, f"the agent reached its limit of {counted(self._max_turns or 0, 'turn')}")
        if self._max_cost is not None and self.dollars >= self._max_cost:
            self.stop(Ending.LIMIT, f"the agent reached its cost limit of ${self._max_cost:g}")
        if self.stopped:
            raise Denied(400, "this trial has been stopped")
        self._requests[bool(admitted.tools)] += 1
        self.tools.update(admitted.tools)

    def succeeded(self, admitted: Admitted, ending: Ending) -> None:
        self.answered = True
        if self._is_turn(admitted):
            self._faults = 0
            self._note(None if ending is Ending.FINISHED else ending, REASONS.get(ending, ""))

    def failed(self, admitted: Admitted, fault: Fault, route: Route) -> None:
        self._requests[bool(admitted.tools)] -= 1
        own_model = admitted.model == route.model
        if fault.kind in (Kind.KEY, Kind.QUOTA, Kind.RATE) or (fault.kind is Kind.MODEL and own_model):
            self.stop(error=fault.error(route))
        elif self._is_turn(admitted):
            self._blame(fault, route)

    def interrupted(self, fault: Fault, route: Route) -> None:
        """The agent gave up, or was ended, while a fault was being waited out."""
        self._note(error=fault.error(route))

    def stop(self, ending: Ending | None = None, reason: str = "", error: InfrastructureError | None = None) -> None:
        if not self.stopped:
            self._note(ending, reason, error)
            self.stopped = True
            self._on_stop()

    def _blame(self, fault: Fault, route: Route) -> None:
        if fault.ending:
            self._note(fault.ending, fault.detail)
        elif fault.kind is not Kind.OUTAGE and (self.answered or fault.is_about_tools):
            # The endpoint works, so the agent or its treatment asked for something that cannot be had.
            self._note(Ending.CRASHED, f"the provider rejected the agent's request ({fault.detail})")
        else:
            self._note(error=fault.error(route))
            self._faults += 1
            if self._faults >= _FAULTS_IN_A_ROW:
                self.stop(error=self.error)

    def _note(self, ending: Ending | None = None, reason: str = "", error: InfrastructureError | None = None) -> None:
        if not self.stopped:
            self.ending, self.reason, self.error = ending, reason, error

    def _is_turn(self, admitted: Admitted) -> bool:
        """An agent's side calls, for a title or a summary, offer no tools."""
        return bool(admitted.tools) or not self.tools
