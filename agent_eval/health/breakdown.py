"""What each agent did in each scenario of a job: a chain's own agents, or else the agents of the run."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from statistics import fmean

from agent_eval.core.endings import Ending
from agent_eval.core.evidence import OUTPUT
from agent_eval.core.text import clip
from agent_eval.health.jobs import points, scored_trials
from agent_eval.kinds.chain.breakdown import PREVIEW, Absence, Breakdown, breakdown_of
from agent_eval.results.records import TrialRecord
from agent_eval.results.run import Run


@dataclass(frozen=True)
class Miss:
    key: str
    detail: str
    """What was expected, and what came."""


@dataclass(frozen=True)
class AgentState:
    """The score and the time are means over the trials. The rest is from one of them."""

    scenario: str
    agent: str
    score: float | None
    """From 0 to 100. None for a stub, and for an agent that neither ran nor was expected to."""
    seconds: float | None
    trial: int
    matched: tuple[str, ...]
    missed: tuple[Miss, ...]
    timed_out: bool
    """Whether the scenario ran out of time, at this agent or another."""
    stopped: str
    """Why the scenario did not run to its end, if it did not."""
    error: str
    input: str = ""
    reply: str = ""
    in_chain: bool = False
    stubbed: bool = False
    absence: Absence | None = None
    upstream: str | None = None
    why: str = ""
    schema_issues: tuple[str, ...] = ()
    not_a_mapping: bool = False
    version: str = ""

    @property
    def place(self) -> tuple[str, str]:
        return self.scenario, self.agent


def agent_states(run: Run, pick: Callable[..., AgentState] = min) -> list[AgentState]:
    """Each agent's details are from its worst trial, or with `max` from its best."""
    prompts = {entry.name: entry.prompt for entry in run.manifest.scenarios}
    states = []
    for (scenario, agent), records in scored_trials(run).items():
        trials: dict[str, list[AgentState]] = {}
        for record in records:
            chain = breakdown_of(record)
            for state in _in_chain(record, chain) if chain else [_alone(record, agent)]:
                name = f"{agent}: {state.agent}" if chain and len(run.manifest.agents) > 1 else state.agent
                trials.setdefault(name, []).append(state)
        for name, seen in trials.items():
            state = pick(seen, key=lambda s: (100 if s.score is None else s.score) - 100 * bool(s.stopped))
            if not state.in_chain:
                reply = _reply(run, next(record for record in records if record.trial == state.trial))
                state = replace(state, input=clip(prompts[scenario], PREVIEW), reply=reply)
            score, seconds = _mean(s.score for s in seen), _mean(s.seconds for s in seen)
            states.append(replace(state, agent=name, score=score, seconds=seconds))
    return states


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _in_chain(record: TrialRecord, chain: Breakdown) -> Iterator[AgentState]:
    for row in chain.agents:
        issues = tuple(
            f"{issue.key} is missing"
            if issue.problem == "missing"
            else f"{issue.key} is {issue.found}, not {issue.declared}"
            for issue in chain.issues(row.agent)
        )
        yield AgentState(
            scenario=record.scenario,
            agent=row.agent,
            score=row.score,
            seconds=row.seconds,
            trial=record.trial,
            matched=tuple(check.key for check in chain.matched(row.agent)),
            missed=tuple(
                Miss(check.key, f"expected {check.expected}, got {check.actual or 'nothing'}")
                for check in chain.missed(row.agent)
            ),
            timed_out=chain.capped_by == "timeout",
            stopped=record.reason if chain.capped_by else "",
            error=row.error,
            input=row.input,
            reply=row.reply,
            in_chain=True,
            stubbed=row.stubbed,
            absence=row.absence,
            upstream=row.upstream,
            why=row.why,
            schema_issues=issues,
            not_a_mapping=row.took_part and row.structure == 0 and not (issues or row.error),
            version=row.version,
        )


def _alone(record: TrialRecord, agent: str) -> AgentState:
    capabilities, ending = record.grade.capabilities, record.ending
    return AgentState(
        scenario=record.scenario,
        agent=agent,
        score=points(record),
        seconds=record.attempt.seconds,
        trial=record.trial,
        matched=tuple(c.name for c in capabilities if c.status == "passed"),
        missed=tuple(Miss(c.name, c.message or c.status) for c in capabilities if c.status != "passed"),
        timed_out=ending == Ending.TIMEOUT,
        stopped="" if ending == Ending.FINISHED else record.reason,
        error="" if ending in (Ending.FINISHED, Ending.TIMEOUT) else record.reason,
    )


def _reply(run: Run, record: TrialRecord) -> str:
    evidence = run.evidence(record)
    transcript = evidence.transcript()
    return clip((transcript and transcript.final_message) or evidence.text(OUTPUT), PREVIEW)
