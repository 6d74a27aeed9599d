"""An experiment with a bench open for each of its kinds."""

import dataclasses
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from agent_eval.kinds import kind_named
from agent_eval.kinds.protocol import Bench, Context
from agent_eval.results.records import TrialKey
from agent_eval.spec.experiment import AnyCell, AnyExperiment, Cell


class Session:
    def __init__(self, experiment: AnyExperiment, context: Context, benches: dict[str, Bench]) -> None:
        self.experiment = experiment
        self.context = context
        self.benches = benches
        self._scenarios = {scenario.name: scenario for scenario in experiment.scenarios}
        self._agents = {agent.key: agent for agent in experiment.agents}

    def cell(self, key: TrialKey) -> AnyCell:
        return Cell(self._scenarios[key.scenario], self._agents[key.agent], key.arm, self.experiment.arms[key.arm])

    def ready(self) -> dict[str, str]:
        return {label: fact for bench in self.benches.values() for label, fact in bench.ready().items()}

    def jobs(self) -> int:
        return self.context.jobs or min(bench.jobs() for bench in self.benches.values())

    def cancel(self) -> None:
        self.context.providers.close()
        for bench in self.benches.values():
            bench.cancel()


def of_kind(experiment: AnyExperiment, kind: str) -> AnyExperiment:
    return dataclasses.replace(experiment, scenarios=[s for s in experiment.scenarios if s.kind == kind])


@contextmanager
def open_session(experiment: AnyExperiment, context: Context) -> Iterator[Session]:
    with ExitStack() as stack:
        stack.enter_context(context.providers)
        benches = {
            kind: stack.enter_context(kind_named(kind).open(of_kind(experiment, kind), context))
            for kind in dict.fromkeys(scenario.kind for scenario in experiment.scenarios)
        }
        yield Session(experiment, context, benches)
