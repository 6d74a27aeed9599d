"""The common mistakes of response suites."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from agent_eval.agents.own.schema import OwnAgent, OwnTreatment
from agent_eval.agents.workers.patterns import pattern_fault
from agent_eval.core.findings import Finding
from agent_eval.kinds.response.bench import ResponseBench
from agent_eval.kinds.response.scenario import Response
from agent_eval.spec.experiment import Experiment
from agent_eval.validity.cases import duplicate_names, finding, undeclared
from agent_eval.validity.review import Review

_READ_BY = {
    "expected_output": {"passfail", "exact", "similarity"},
    "expected_tools": {"passfail"},
    "expected_tool_args": {"passfail"},
    "regex_pattern": {"regex"},
    "exact_normalize": {"exact"},
    "similarity_threshold": {"similarity"},
}
_IN_ANY_ANSWER = r"\W?|[a-z]|the|an|and|or|to|of|in|on|at|is|it|are|be|you|your|we|for|that|this|with"
_MATCHES_ANY_ANSWER = r"(\(\?\w+\))?\^?\(?((\.|\\w|\\S|\[\\s\\S\])[*+]?)?\)?\$?"
_NEEDS_A_TOOL = (
    r"(?i)\b(look ?up|search for|weather|stock price|my balance"
    r"|(book|cancel|schedule|send|update|track) (a|an|my|the|me)"
    r"|(order|ticket|invoice|booking|flight) (number )?#?[a-z-]*\d+)\b"
)
_SHOULD_NOT_ACT = r"(?i)error|safety|guardrail|edge|scope"
_TAKES_LONG = r"(?i)\b(slow|research|multi.step|step by step|in.depth)\b"


def review(experiment: Experiment[Response, OwnAgent, OwnTreatment], bench: ResponseBench, thorough: bool) -> Review:
    """A run hears only of what makes its result misleading. Advice is for `check`."""
    cases = experiment.scenarios
    findings = list(duplicate_names(cases))
    for case in cases:
        findings += [*_cannot_pass(case), *_unread(case)]
    if thorough:
        bench.load_agents()
        bench.load_scorers()
        for case in cases:
            findings += [*_too_specific(case), *_always_passes(case), *_tools(case, experiment.agents), *_timeout(case)]
        findings += _untagged(cases)
    return Review(findings)


def _cannot_pass(case: Response) -> Iterator[Finding]:
    if not (case.scorers or case.criteria):
        yield finding(case, "no-scorer", "nothing scores it, so it fails", "Name one.", "scorers", severity="fails")
    for name in ("exact", "similarity"):
        if name in case.scorers and case.expected_output is None:
            message = f"`{name}` has no expected_output to compare with, so it always fails"
            yield finding(case, "missing-expected-output", message, "Add one.", "scorers", severity="fails")
    if "regex" in case.scorers:
        pattern = case.metadata.get("regex_pattern")
        if fault := pattern_fault(pattern) if isinstance(pattern, str) else "it is missing, or is not text":
            message, remedy = f"regex_pattern cannot be used: {fault}", "Give a Python pattern under `metadata`."
            yield finding(case, "bad-pattern", message, remedy, "metadata", "regex_pattern", severity="fails")


def _unread(case: Response) -> Iterator[Finding]:
    for key, readers in _READ_BY.items():
        keys = (key,) if key.startswith("expected") else ("metadata", key)
        given = getattr(case, key) if len(keys) == 1 else key in case.metadata
        if given and case.scorers and not case.own_scorers and readers.isdisjoint(case.scorers):
            remedy = f"Add {' or '.join(sorted(readers))} to `scorers`, or remove it."
            yield finding(case, "unread-expectation", f"none of its scorers reads {key}", remedy, *keys)


def _too_specific(case: Response) -> Iterator[Finding]:
    words = len((case.expected_output or "").split())
    structured = (case.expected_output or "").lstrip().startswith(("{", "[", "<"))
    if not structured and (("exact" in case.scorers and words > 6) or ("passfail" in case.scorers and words > 12)):
        message = f"expected_output is too specific: a right answer will rarely have these {words} words"
        remedy = "Expect a short key phrase with passfail, or keep the sentence and use similarity."
        yield finding(case, "too-specific", message, remedy, "expected_output")


def _always_passes(case: Response) -> Iterator[Finding]:
    expected, pattern = case.expected_output, case.metadata.get("regex_pattern")
    remedy = "Expect something that a wrong answer would lack."
    weak = {
        "passfail": not (case.expected_tools or case.expected_tool_args)
        and re.fullmatch(_IN_ANY_ANSWER, (expected or "").strip().lower()),
        "regex": isinstance(pattern, str) and re.fullmatch(_MATCHES_ANY_ANSWER, pattern) and pattern != "^$",
    }
    if case.scorers and not case.criteria and all(map(weak.get, case.scorers)):
        what = f"expected_output {expected!r} is in nearly any answer" if expected else "nothing is expected"
        message = f"it almost always passes: {what}"
        yield finding(
            case, "always-passes", message, remedy, "expected_output", severity="fails" if expected else "warns"
        )


def _tools(case: Response, agents: Sequence[OwnAgent]) -> Iterator[Finding]:
    expected = dict.fromkeys((*(case.expected_tools or ()), *(case.expected_tool_args or ())))
    for agent in agents:
        used = ((name, ("expected_tools",)) for name in expected)
        yield from undeclared(case, agent, "unknown-tool", used, [tool.name for tool in agent.tools])
    asks = re.search(_NEEDS_A_TOOL, case.input) and not re.search(_SHOULD_NOT_ACT, " ".join(case.tags))
    unchecked = case.expected_tools is None and not (expected or case.own_scorers or case.criteria)
    if unchecked and (asks or {"tool", "tools"}.intersection(case.tags)):
        message = "the input seems to need a tool, and an answer that was made up would pass"
        remedy = "Add expected_tools and expected_tool_args, or `expected_tools: []` if no tool is needed."
        yield finding(case, "tools-untested", message, remedy, "input")


def _timeout(case: Response) -> Iterator[Finding]:
    seconds, slow = case.timeout_seconds, re.search(_TAKES_LONG, " ".join((case.input, *case.tags)))
    if seconds < 3 or (slow and seconds <= 30):
        message = f"a timeout of {seconds:g} s is too short for {'a task of many steps' if slow else 'a model'}"
        yield finding(case, "unrealistic-timeout", message, "Raise timeout_seconds.", "timeout_seconds")
    elif seconds > 3600:
        message = f"a timeout of {seconds:g} s would let a hung agent hold up the run"
        yield finding(case, "unrealistic-timeout", message, "Give it in seconds.", "timeout_seconds")


def _untagged(cases: Sequence[Response]) -> Iterator[Finding]:
    by_file = defaultdict(list)
    for case in cases:
        if not case.tags:
            by_file[case.file].append(case)
    for first, *others in by_file.values():
        message = "it has no tags" + f", and nor have {len(others):,} more in this file" * bool(others)
        yield finding(first, "no-tags", message, "Add `tags`, so that --tag can select it.")
