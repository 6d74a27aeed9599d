"""Running a chain live, and what an editor needs to know of one."""

import random
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agent_eval.agents.recordings import save_recording
from agent_eval.agents.workers.inside import plain
from agent_eval.api.options import Observer
from agent_eval.api.places import project_folder, results_folder
from agent_eval.core.endings import Ending, ending_of
from agent_eval.core.errors import InfrastructureError, InputError, choices
from agent_eval.core.findings import Finding
from agent_eval.kinds.chain.definition import Chain, Member
from agent_eval.kinds.chain.loading import find_chain, read_chain, require_entry_point
from agent_eval.kinds.chain.running import Person, Request, Runner, Walk, with_all_agents
from agent_eval.kinds.chain.schemas import mismatches, seeded
from agent_eval.kinds.chain.trace import Trace
from agent_eval.models.prices import BudgetSpent
from agent_eval.models.providers import Providers
from agent_eval.spec.design import Selection
from agent_eval.spec.document import Document, Resources


def recordings_folder(project: Path | None = None) -> Path:
    return results_folder(project and project / "results") / "recordings"


@dataclass(frozen=True)
class LiveRun:
    trace: Trace
    session_id: str | None
    """None unless the run was recorded."""
    exit_code: int
    problem: str

    @property
    def replies(self) -> dict[str, Any]:
        """Each agent's last reply."""
        return {call.agent: call.output for call in self.trace.calls if call.replied}


def run_chain(
    entry_point: str,
    input: Mapping[str, Any],
    *,
    chain: str | None = None,
    replies: Mapping[str, Any] | None = None,
    person: Person = lambda *_: None,
    record: bool = True,
    timeout: float = 600,
    max_cost: float | None = None,
    project: Path | None = None,
    observer: Observer | None = None,
) -> LiveRun:
    """Run a chain for real. A human agent's reply is taken from `replies`, or else asked of `person`."""
    observer = observer or Observer()
    resources, given, stubs = observer.resources(), plain(input), plain(replies or {})
    declared = find_chain(project or project_folder(), resources, chain, entry_point)
    require_entry_point(declared, entry_point)
    providers = Providers(resources.secrets, max_cost=max_cost, say=observer.say)
    with providers, closing(Runner(declared, resources, providers)) as runner:
        _require_fit(runner.imported, entry_point, given, stubs)
        runner.ready(declared.reachable(entry_point))
        request = Request(entry_point, given, stubs, timeout, random.randrange(2**31), person=person)
        trace, code = _walked(Walk(runner, request))
    raw = resources.secrets.scrub(trace.encoded())
    trace = Trace.decoded(raw)
    problem = trace.reason or (f"the run is waiting on a person: {trace.waiting_on}" if trace.waiting_on else "")
    session = save_recording(recordings_folder(project), raw) if record else None
    return LiveRun(trace, session, code or int(bool(problem)), problem)


def _require_fit(chain: Chain, entry_point: str, given: Any, replies: Mapping[str, Any]) -> None:
    if not isinstance(given, dict):
        raise InputError("the input is not a mapping", 'Write it as {"key": "value"}.')
    for fault in mismatches(_first(chain, entry_point).inputs or {}, given):
        raise InputError(f"the input does not fit {entry_point}: {fault}", "Correct the input.")
    people = [name for name, member in chain.agents.items() if member.role == "human"]
    for name, reply in replies.items():
        if name not in people:
            raise InputError(f"'{name}' is not a human agent", choices(name, people, "human agents"))
        if not all(isinstance(each, dict) for each in (reply if isinstance(reply, list) else [reply])):
            raise InputError(f"the reply of {name} is not a mapping", 'Write it as {"key": "value"}, or list several.')


def _walked(walk: Walk) -> tuple[Trace, int]:
    try:
        return walk.go(), 0
    except InfrastructureError as error:
        stopped = isinstance(error, BudgetSpent)
        end = {"ending": Ending.LIMIT if stopped else ending_of(error), "reason": error.cause}
        return walk.trace().model_copy(update={**end, "budget_stopped": stopped}), error.exit_code


def _first(chain: Chain, entry_point: str) -> Member:
    require_entry_point(chain, entry_point)
    return chain.agents.get(chain.entry_points[entry_point].agent or "") or Member()


def load_chain(name: str | None = None, project: Path | None = None) -> Chain:
    """A chain with all its agents. One that is written in Python is imported in a worker to find them."""
    resources = Resources()
    return with_all_agents(find_chain(project or project_folder(), resources, name), resources)


def reachable_agents(chain: Chain, entry_point: str) -> dict[str, Member]:
    """Nearest first. `Member.role` tells which must be stubbed."""
    require_entry_point(chain, entry_point)
    return {name: chain.agents[name] for name in chain.reachable(entry_point)}


def seeded_input(chain: Chain, entry_point: str) -> dict[str, Any]:
    """An empty value for each of the first agent's `inputs`."""
    return seeded(_first(chain, entry_point).inputs or {})


def check_text(path: Path, text: str, selection: Selection | None = None) -> list[Finding]:
    """Check a scenario or a chain as if this text were saved there. Raises InputError if it would not load."""
    from agent_eval.api.checking import check_experiment
    from agent_eval.runner.loading import load_document

    document = Document.read(path, Resources(), text)
    if document.path.parent.name == "chains" and document.path.parent.parent.name != "scenarios":
        read_chain(document)
        return []
    return check_experiment(load_document(document, selection or Selection()), None, Observer()).findings
