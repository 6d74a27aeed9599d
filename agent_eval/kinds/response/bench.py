"""Asking the agent once, and scoring its answer."""

import functools
from collections.abc import Callable

from pydantic import JsonValue

from agent_eval.agents.own.exchange import Exchange, Line
from agent_eval.agents.own.schema import OwnAgent, OwnTreatment
from agent_eval.agents.workers.patterns import Patterns
from agent_eval.core.endings import Ending
from agent_eval.core.evidence import Evidence
from agent_eval.core.outcomes import Attempt, Capability, Grade, Usage
from agent_eval.core.transcript import Transcript
from agent_eval.kinds.own_bench import OwnBench, saved_transcript
from agent_eval.kinds.protocol import Context
from agent_eval.kinds.response import scorers
from agent_eval.kinds.response.own_scorers import OwnScorers
from agent_eval.kinds.response.scenario import Response
from agent_eval.kinds.response.similarity import Embeddings
from agent_eval.spec.experiment import Cell, Experiment

ResponseCell = Cell[Response, OwnAgent, OwnTreatment]


class ResponseBench(OwnBench[Response]):
    talks = False

    def __init__(self, experiment: Experiment[Response, OwnAgent, OwnTreatment], context: Context) -> None:
        super().__init__(experiment, context)
        patterns, self._embeddings = Patterns(), Embeddings(context.say)
        self._own = OwnScorers(experiment.resources.store)
        self._closers += [patterns.close, self._own.close]
        self._built_in: dict[str, Callable[[Response, Transcript], Capability]] = {
            "passfail": scorers.passfail,
            "exact": scorers.exact,
            "regex": functools.partial(scorers.regex, patterns=patterns),
            "similarity": functools.partial(scorers.similarity, embeddings=self._embeddings),
        }
        self._similar = [scorers.threshold_of(case) for case in experiment.scenarios if "similarity" in case.scorers]

    def load_scorers(self) -> None:
        named = (own for case in self.experiment.scenarios for own in case.own_scorers.items())
        for name, scorer in dict.fromkeys(named):
            self._own.require(name, scorer)

    def ready(self) -> dict[str, str]:
        facts = super().ready()
        self.load_scorers()
        if self._similar:
            self._embeddings.load()
            facts["embedding model"] = self._embeddings.name
        return facts

    def attempt(self, cell: ResponseCell, trial: int, evidence: Evidence) -> Attempt:
        case = cell.scenario

        def play(exchange: Exchange, line: Line, seed: int) -> None:
            reply = exchange.say(line, case.input, case.timeout_seconds)
            kept = ("reasoning_trace", "latency_ms", "raw_response")
            exchange.notes = {key: value for key in kept if (value := getattr(reply, key))}

        act = functools.partial(self.subject(cell.agent, cell.arm).use_tool, timeout=case.timeout_seconds)
        return self.carry_out(cell, trial, evidence, act, play, raw=bool(case.own_scorers))

    def grade(self, cell: ResponseCell, attempt: Attempt, evidence: Evidence) -> Grade:
        case = cell.scenario
        names = [name for name in case.scorers if name != "judge"]
        if attempt.ending is not Ending.FINISHED:
            names += [criterion.name for criterion in case.criteria]
            message = f"there is no answer: {attempt.reason}"
            return Grade(capabilities=tuple(Capability(name=n, status="failed", message=message) for n in names))
        transcript, capabilities, usages = saved_transcript(evidence), [], list[Usage]()
        details: dict[str, JsonValue] = {}
        for name in names:
            if name in case.own_scorers:
                capability, said = self._own.score(name, case, attempt, transcript)
                details |= {name: said} if said else {}
            else:
                capability = self._built_in[name](case, transcript)
            capabilities.append(capability)
        capabilities += [self.judged(case, criterion, transcript, usages) for criterion in case.criteria]
        scores = [float(each.status == "passed") if each.score is None else each.score for each in capabilities]
        return Grade(
            capabilities=tuple(capabilities),
            score=sum(scores) / max(len(scores), 1),
            details=details,
            usage=Usage.total(usages) if usages else None,
        )
