"""Attempting a trial with the user's own agent, whether it answers once or converses."""

from collections.abc import Callable, Iterable
from typing import ClassVar, Generic, Self

from agent_eval.agents.own.exchange import Act, Exchange, Line
from agent_eval.agents.own.protocol import AgentFailed
from agent_eval.agents.own.schema import OwnAgent, OwnTreatment
from agent_eval.agents.own.subject import Subject
from agent_eval.agents.workers.pool import jobs_that_fit
from agent_eval.core.endings import Ending
from agent_eval.core.errors import InfrastructureError
from agent_eval.core.evidence import OUTPUT, Evidence
from agent_eval.core.model import digest
from agent_eval.core.once import Once
from agent_eval.core.outcomes import Attempt, Capability, Usage
from agent_eval.core.text import clip
from agent_eval.core.transcript import AgentInfo, Transcript
from agent_eval.kinds.protocol import Context
from agent_eval.kinds.suites import C
from agent_eval.models.endpoint import Endpoint
from agent_eval.models.judge import Criterion, Material, judge
from agent_eval.spec.experiment import Cell, Experiment


class OwnBench(Generic[C]):
    talks: ClassVar[bool]

    def __init__(self, experiment: Experiment[C, OwnAgent, OwnTreatment], context: Context) -> None:
        self.experiment = experiment
        self.context = context
        self._subjects: Once[tuple[str, str], Subject] = Once()
        self._closers: list[Callable[[], None]] = []
        for agent in experiment.agents:
            for treatment in experiment.arms.values():
                treatment.require_reach(agent, experiment.resources.store)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.cancel()

    def cancel(self) -> None:
        for close in [*(subject.close for subject in self._subjects.made().values()), *self._closers]:
            close()

    def load_agents(self) -> None:
        """Refuse Python that cannot be imported, or that never reads what its treatment changes."""
        self._readied(agent for agent in self.experiment.agents if agent.run)

    def ready(self) -> dict[str, str]:
        subjects = self._readied(self.experiment.agents)
        endpoints = dict.fromkeys(filter(None, [*(subject.endpoint for subject in subjects), *self.models()]))
        revisions = {endpoint.model: self.context.providers.ready(endpoint) for endpoint in endpoints}
        return {model: revision for model, revision in revisions.items() if revision}

    def models(self) -> Iterable[Endpoint | None]:
        """Those that the harness itself will ask."""
        return (case.judge for case in self.experiment.scenarios if case.judged())

    def jobs(self) -> int:
        if self.experiment.suite and any(case.fail_fast for case in self.experiment.scenarios):
            return 1  # Trials that had already started could not be spared.
        started = self._subjects.made().values()
        return min([jobs_that_fit([subject.pool for subject in started]), *(subject.most_jobs for subject in started)])

    def subject(self, agent: OwnAgent, arm: str) -> Subject:
        key, providers = (agent.key, arm), self.context.providers
        return self._subjects.get(key, lambda: Subject(self.experiment, agent, arm, providers, self.talks))

    def carry_out(
        self,
        cell: Cell[C, OwnAgent, OwnTreatment],
        trial: int,
        evidence: Evidence,
        act: Act,
        play: Callable[[Exchange, Line, int], None],
        *,
        raw: bool = False,
    ) -> Attempt:
        """`play` is given a seed that is the same in every arm, and may add to the exchange's notes."""
        subject, exchange = self.subject(cell.agent, cell.arm), Exchange(act, conversation=self.talks)
        seed = int(digest(self.context.seed, cell.scenario.name, trial)[:7], 16)
        ending, reason, agent = Ending.FINISHED, "", subject.agent
        try:
            with subject.line(trial, seed, raw=raw) as line:
                play(exchange, line, seed)
        except AgentFailed as failure:
            ending, reason = failure.ending, failure.reason
            reason = f"turn {exchange.turn}: {reason}" if self.talks else reason
        finally:
            info = AgentInfo(name=agent.name, model_name=agent.model)
            evidence.write_transcript(Transcript(agent=info, steps=exchange.steps, extra=exchange.notes or None))
            if printed := "".join(exchange.printed):
                evidence.write(OUTPUT, clip(printed, 1 << 20))
        asked = subject.endpoint and exchange.usages and cell.treatment.changes()
        return Attempt(
            ending=ending,
            reason=reason,
            seconds=exchange.seconds,
            model=agent.model,
            usage=Usage.total(exchange.usages),
            delivered=True if asked and not (cell.treatment.env or cell.treatment.code) else None,
        )

    def judged(self, case: C, criterion: Criterion, transcript: Transcript, usages: list[Usage]) -> Capability:
        assert case.judge
        capability, usage = judge(self.context.providers, case.judge, criterion, Material(transcript))
        usages.append(usage)
        return capability

    def _readied(self, agents: Iterable[OwnAgent]) -> list[Subject]:
        subjects = [self.subject(agent, arm) for agent in agents for arm in self.experiment.arms]
        for subject in subjects:
            subject.ready()
        return subjects


def saved_transcript(evidence: Evidence) -> Transcript:
    if transcript := evidence.transcript():
        return transcript
    raise InfrastructureError(f"the transcript in {evidence.folder} is missing", "Restore it, or start a new run.")
