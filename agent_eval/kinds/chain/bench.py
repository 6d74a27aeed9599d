"""Attempting and grading the cells of a chain experiment."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from agent_eval.agents.workers.patterns import Patterns
from agent_eval.agents.workers.pool import jobs_that_fit
from agent_eval.core.errors import InfrastructureError, InputError, choices
from agent_eval.core.evidence import OUTPUT, Evidence
from agent_eval.core.model import digest
from agent_eval.core.outcomes import Attempt, Grade
from agent_eval.kinds.chain.definition import Chain
from agent_eval.kinds.chain.loading import require_entry_point
from agent_eval.kinds.chain.running import Request, Runner, Walk, with_all_agents
from agent_eval.kinds.chain.scenario import ChainScenario
from agent_eval.kinds.chain.scoring import break_down, graded
from agent_eval.kinds.chain.trace import TRACE, Trace
from agent_eval.kinds.chain.variants import ChainAgent, ChainTreatment
from agent_eval.kinds.protocol import Context
from agent_eval.spec.design import CONTROL
from agent_eval.spec.document import Resources
from agent_eval.spec.experiment import Cell, Experiment

ChainCell = Cell[ChainScenario, ChainAgent, ChainTreatment]
ChainExperiment = Experiment[ChainScenario, ChainAgent, ChainTreatment]

_LATE = " A step that is not defined when its module is imported must be listed under `agents` in the chain's file."


class ChainBench:
    def __init__(self, experiment: ChainExperiment, context: Context) -> None:
        self._experiment = experiment
        self._context = context
        self._patterns = Patterns()
        self._runners: dict[tuple[str, str, str | None], Runner] = {}

    def open(self) -> None:
        """One runner for each agent, arm and chain, so that arms share no state."""
        for cell in self._experiment.cells():
            if _key(cell) not in self._runners:
                chain = _treated(cell.agent.chain_for(cell.scenario), cell.treatment, self._experiment.resources)
                self._runners[_key(cell)] = Runner(chain, self._experiment.resources, self._context.providers)

    def chain(self, cell: ChainCell) -> Chain:
        """With the arm's changes, and with what its decorators declare."""
        return self._runners[_key(cell)].imported

    def verify(self) -> None:
        """Raises InputError where scenarios, chains and treatments do not fit together. Needs no key or model."""
        names = {scenario.chain for scenario in self._experiment.scenarios}
        for agent in self._experiment.agents:
            if len(names) > 1 and not names <= agent.chains.keys():
                remedy = "Leave `agents` out, so that each scenario runs on its own chain."
                raise agent.error("one chain cannot stand in for the several that the scenarios name", remedy)
        chains: dict[str, list[Chain]] = {}
        for cell in self._experiment.cells():
            scenario, chain = cell.scenario, self.chain(cell)
            try:
                require_entry_point(chain, scenario.entry_point)
            except InputError as error:
                raise cell.agent.error(error.cause, error.remedy) from None
            if cell.arm == CONTROL and chain.in_python and chain.name == scenario.chain:
                scenario.verify_names(list(chain.agents), _LATE)
            scenario.verify(chain, "" if cell.arm == CONTROL else f" in the arm '{cell.arm}'")
            chains.setdefault(cell.arm, []).append(chain)
        for arm, treatment in self._experiment.arms.items():
            _require_targets(treatment, chains.get(arm, []))

    def ready(self) -> dict[str, str]:
        self.verify()
        facts: dict[str, str] = {}
        live: dict[Runner, dict[str, None]] = {}
        for cell in self._experiment.cells():
            runner, scenario = self._runners[_key(cell)], cell.scenario
            names = [name for name in runner.chain.reachable(scenario.entry_point) if name not in scenario.agent_stubs]
            live.setdefault(runner, {}).update(dict.fromkeys(names))
        for runner, agents in live.items():
            facts |= runner.ready(list(agents))
        return facts

    def jobs(self) -> int:
        return jobs_that_fit([runner.code.pool() for runner in self._runners.values()])

    def attempt(self, cell: ChainCell, trial: int, evidence: Evidence) -> Attempt:
        runner, scenario = self._runners[_key(cell)], cell.scenario
        seed = int(digest(self._context.seed, scenario.name, cell.agent.key, cell.arm, trial)[:12], 16)
        request = Request(scenario.entry_point, scenario.input, scenario.agent_stubs, scenario.timeout, seed, trial)
        walk = Walk(runner, request)
        trace = walk.go()
        evidence.write(TRACE, trace.encoded())
        evidence.write_transcript(trace.transcript())
        if walk.printed:
            evidence.write(OUTPUT, walk.printed)
        live = {call.agent for call in trace.calls if not call.stubbed}
        models = {member.model for name, member in runner.chain.agents.items() if name in live} - {None}
        return Attempt(
            ending=trace.ending,
            reason=trace.reason,
            seconds=trace.seconds,
            model=models.pop() if len(models) == 1 else None,
            usage=trace.usage,
            delivered=None if cell.arm == CONTROL else _delivered(cell.treatment, runner.chain, trace),
        )

    def grade(self, cell: ChainCell, attempt: Attempt, evidence: Evidence) -> Grade:
        raw = evidence.read(TRACE)
        if raw is None:
            raise InfrastructureError(f"the trial's {TRACE} is missing", "Restore the run's evidence from a copy.")
        trace, chain = Trace.decoded(raw), self._runners[_key(cell)].chain
        return graded(break_down(chain, cell.scenario, trace, self._patterns.search), trace)

    def close(self) -> None:
        self._patterns.close()
        for runner in self._runners.values():
            runner.close()

    cancel = close


def _key(cell: ChainCell) -> tuple[str, str, str | None]:
    return cell.agent.key, cell.arm, cell.scenario.chain


def _treated(chain: Chain, treatment: ChainTreatment, resources: Resources) -> Chain:
    chain = treatment.applied(with_all_agents(chain, resources) if treatment.agents else chain)
    if treatment.code is None:
        return chain
    files = {name: data or b"" for name, data in resources.store.files(treatment.code, limit=1 << 32)}
    both = resources.store.add("code", files, over=chain.code)
    return chain.model_copy(update={"code": chain.code.model_copy(update={"hash": both.hash})})


def _require_targets(treatment: ChainTreatment, chains: list[Chain]) -> None:
    """Each change must have found its place in at least one chain."""
    for key, noun in (("agents", "agent"), ("entry_points", "entry point")):
        known = {name for chain in chains for name in getattr(chain, key)}
        for name in getattr(treatment, key):
            if name not in known:
                raise treatment.error(f"no chain has the {noun} '{name}'", choices(name, known, f"{noun}s"), key, name)
    if treatment.model and not any(member.model for chain in chains for member in chain.agents.values()):
        raise treatment.error("no agent names a model", "Set the model on an agent, under `agents`.", "model")


def _delivered(treatment: ChainTreatment, chain: Chain, trace: Trace) -> bool:
    """Whether the run met anything that the treatment changed. A stub has routes, but no prompt, model or code."""

    def met(name: str, stubbed: bool) -> bool:
        change, member = treatment.agents.get(name), chain.agents.get(name)
        if stubbed:
            return change is not None and change.can_call is not None
        return change is not None or bool(treatment.model and member and member.model)

    return trace.entry_point in treatment.entry_points or any(met(call.agent, call.stubbed) for call in trace.calls)


@contextmanager
def open_bench(experiment: ChainExperiment, context: Context) -> Iterator[ChainBench]:
    with closing(ChainBench(experiment, context)) as bench:
        bench.open()
        yield bench
