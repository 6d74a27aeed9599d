"""Checking conversation cases against the draft or the version that they will be run on."""

from collections.abc import Iterator

from agent_eval.agents.own.schema import OwnAgent, OwnTreatment
from agent_eval.core.findings import Finding
from agent_eval.kinds.conversation.bench import ConversationBench
from agent_eval.kinds.conversation.scenario import BUILT_IN, UNMOCKED, Conversation
from agent_eval.spec.experiment import Experiment
from agent_eval.validity.cases import Uses, duplicate_names, finding, undeclared
from agent_eval.validity.review import Review


def review(
    experiment: Experiment[Conversation, OwnAgent, OwnTreatment], bench: ConversationBench, thorough: bool
) -> Review:
    findings = list(duplicate_names(experiment.scenarios))
    if thorough:
        bench.load_agents()
    for case in experiment.scenarios:
        findings += [*_unmocked(case), *(_weak(case) if thorough else ())]
        for agent in experiment.agents:
            findings += _unknown(case, agent)
    return Review(findings)


def _named(case: Conversation, *keys: str) -> Uses:
    for index, assertion in enumerate(case.assertions):
        for key in keys:
            names = getattr(assertion, key) or ()
            yield from ((name, ("assertions", index, key)) for name in ([names] if isinstance(names, str) else names))


def _unknown(case: Conversation, agent: OwnAgent) -> Iterator[Finding]:
    """A misspelt name would make `not_visited` and `not_called` pass for ever."""
    nodes = _named(case, "visited", "not_visited", "in_order", "before")
    actions = [*_named(case, "called", "not_called"), *((name, ("mocks", name)) for name in case.mocks)]
    yield from undeclared(case, agent, "unknown-node", nodes, agent.nodes)
    yield from undeclared(case, agent, "unknown-action", actions, [tool.name for tool in agent.tools], BUILT_IN)


def _unmocked(case: Conversation) -> Iterator[Finding]:
    for name, keys in _named(case, "called"):
        if name not in case.mocks and name not in BUILT_IN:
            message = f"{name} must be called and has no mock, so it fails with {UNMOCKED}"
            yield finding(case, "missing-mock", message, "Add it under `mocks`.", *keys, severity="fails")


def _weak(case: Conversation) -> Iterator[Finding]:
    if all(assertion.check.startswith("not_") for assertion in case.assertions):
        remedy = "Assert something that it must do, too."
        yield finding(case, "always-passes", "an agent that does nothing passes it", remedy, "assertions")
