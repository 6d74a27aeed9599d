"""Turning the recording of a live run into a scenario that passes on that run."""

import json
import math
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from agent_eval.core.endings import Ending
from agent_eval.core.errors import InputError, Place
from agent_eval.core.model import Model
from agent_eval.kinds.chain.definition import Chain, Member
from agent_eval.kinds.chain.expectations import escaped, visible
from agent_eval.kinds.chain.scenario import ChainScenario
from agent_eval.kinds.chain.scoring import break_down, graded, preview
from agent_eval.kinds.chain.trace import Trace
from agent_eval.spec.document import shown

LONG_TEXT = 120


class UnknownRun(InputError):
    """There is no such recording."""


class UnusableRun(InputError):
    """The recording is there, but would not make a sound scenario."""


class Recording(Model):
    session_id: str
    at: datetime
    trial: bool = False
    trace: Trace

    @property
    def input_preview(self) -> str:
        return preview(self.trace.input, LONG_TEXT)

    def fault(self) -> str | None:
        """Why it is no picture of a healthy run."""
        trace = self.trace
        if self.trial:
            return "it was made by a trial"
        if trace.budget_stopped:
            return "it was stopped by its budget"
        if trace.waiting_on:
            return f"it is waiting on a person: {trace.waiting_on}"
        failure = next((f"{call.agent}: {call.error}" for call in trace.calls if call.error), None)
        return f"it failed: {trace.reason or failure}" if failure or trace.ending is not Ending.FINISHED else None


def read_recording(folder: Path, session_id: str) -> Recording:
    path = folder / f"{session_id}.json"
    if not (re.fullmatch(r"[\w-]{1,100}", session_id) and path.is_file()):
        raise UnknownRun(f"there is no recording '{session_id}' in {shown(folder)}", "`agent-eval draft` lists them.")
    try:
        return Recording.model_validate(json.loads(path.read_bytes()))
    except (OSError, ValueError, RecursionError) as error:
        cause = f"the recording cannot be read: {str(error)[:300]}"
        raise UnusableRun(cause, "Choose another.", Place(shown(path))) from None


def session_ids(folder: Path) -> Iterator[str]:
    """Newest first."""
    return (path.stem for path in sorted(folder.glob("*.json"), reverse=True))


def drafted(recording: Recording, chain: Chain) -> dict[str, Any]:
    """The content of a scenario's file. Raises UnusableRun unless it would score 100 on the recording."""
    if not (fault := recording.fault()):
        draft = _draft(recording, chain.with_steps(recording.trace.agents))
        fault = _failure(draft, recording.trace, chain)
    if fault:
        raise UnusableRun(f"the run {recording.session_id} cannot be used: {fault}", "Choose another run.")
    return draft


def loosened(value: Any) -> Any:
    """What can be expected again of an agent whose wording and numbers change with every run."""
    if isinstance(value, list | dict):
        return "~truthy" if value else "~falsy"
    if isinstance(value, str) and len(value) > LONG_TEXT:
        return "~truthy"
    if type(value) in (int, float):
        return "~gte:0" if value >= 0 else "~lte:0"
    return escaped(value)


def _draft(recording: Recording, chain: Chain) -> dict[str, Any]:
    trace = recording.trace
    replies = {name: [call for call in calls if call.replied] for name, calls in trace.by_agent().items()}
    last = {name: calls[-1] for name, calls in replies.items() if calls}
    stubs, expected = _unmet_people(chain, trace), {}
    for name, call in last.items():
        member, reply = chain.agents.get(name, Member()), visible(call.output)
        if member.role == "human":
            stubs[name] = call.output if len(replies[name]) == 1 else [each.output for each in replies[name]]
        elif isinstance(reply, dict):
            loosen = escaped if member.role == "programmatic" else loosened
            promised = (key for key in reply if key in (member.yields or reply))
            expected[name] = {key: loosen(reply[key]) for key in promised if _storable(reply[key])}
    return {
        "name": f"{re.sub(r'[^A-Za-z0-9]+', '-', trace.entry_point)}-{recording.at:%Y%m%d-%H%M%S}".strip("-"),
        "description": f"Drafted from a live run of {recording.at:%Y-%m-%d %H:%M} UTC.",
        "tags": ["from-run"],
        "chain": chain.name,
        "entry_point": trace.entry_point,
        "input": trace.input,
        "agent_stubs": stubs,
        "expected_outcomes": {name: keys for name, keys in expected.items() if keys},
        "weight": 1,
        "timeout": max(60, math.ceil(trace.seconds * 1.5)),
        "from_run": {
            "session_id": recording.session_id,
            "at": recording.at.isoformat(),
            "inputs": {name: visible(call.input) for name, call in last.items()},
            "observed": {name: visible(call.output) for name, call in last.items()},
            "ran_without_output": [name for name in replies if name not in stubs and not expected.get(name)],
        },
    }


def _unmet_people(chain: Chain, trace: Trace) -> dict[str, Any]:
    """A person whom the run never asked gets no replies, so a trial that does ask fails."""
    return {name: [] for name in chain.reachable(trace.entry_point) if chain.agents[name].role == "human"}


def _storable(value: Any) -> bool:
    try:
        return bool(json.dumps(value, allow_nan=False))
    except ValueError:
        return False


def _failure(draft: dict[str, Any], trace: Trace, chain: Chain) -> str | None:
    if gone := [call.agent for call in trace.calls if not chain.in_python and call.agent not in chain.agents]:
        return f"{chain.name} no longer has the agent {gone[0]}"
    try:
        scenario = ChainScenario.model_validate(draft)
    except ValueError:
        return "its input, or a person's reply, is not a mapping of JSON values"
    if not scenario.expected_outcomes:
        return "no agent left anything to check"
    # A draft has no pattern to search for.
    grade = graded(break_down(chain, scenario, trace, lambda *_: None), trace)
    return next((f"{c.name}: {c.message}" for c in grade.capabilities if c.status != "passed"), None)
