"""The files in which a grader's command gives its results: JUnit XML, CTRF JSON and rewards."""

import functools
import json
import re
from statistics import fmean
from typing import Any

from pydantic import BaseModel, ConfigDict, FiniteFloat, TypeAdapter, ValidationError

from agent_eval.core.text import clip
from agent_eval.kinds.workspace.results import Results, Status, worst

REWARD = "reward"
_NO_TESTS = "the grader's report holds no tests"
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_STATUSES: dict[str, Status] = {"passed": "passed", "skipped": "skipped", "pending": "skipped"}


class _Lenient(BaseModel):
    model_config = ConfigDict(defer_build=True)


class _Test(_Lenient):
    name: str
    status: str
    message: str | None = None
    trace: str | None = None


class _Tests(_Lenient):
    tests: list[_Test]


class _Ctrf(_Lenient):
    results: _Tests


def read_report(data: bytes) -> Results:
    return _read_ctrf(data) if data.lstrip().startswith(b"{") else read_junit(data)


def _read_ctrf(data: bytes) -> Results:
    try:
        reported = _Ctrf.model_validate_json(data).results.tests
    except ValidationError as failure:
        return Results(problem=f"the grader's report is not CTRF JSON: {failure.errors()[0]['msg']}")
    tests: dict[str, tuple[Status, str]] = {}
    for test in reported:
        name = test.name.split("[")[0] if "::" in test.name else test.name
        # From pytest, the message says only that the test failed, and the cause is in the trace.
        cause = "\n".join(re.findall(r"(?m)^E +(.*)", test.trace or "")) or test.message or ""
        tests[name] = worst(tests.get(name), (_STATUSES.get(test.status, "failed"), cause))
    return Results(tests=tests, problem="" if tests else _NO_TESTS)


def with_reward(results: Results, data: bytes) -> Results:
    """Each reward is one more capability. Since the rewards have the say on a skipped test, it is left out."""
    try:
        text = data.decode("utf-8-sig").strip()
        # Not JSON for a lone number: `bc` writes a half as ".5".
        rewards = _rewards().validate_python(json.loads(text) if text.startswith("{") else {REWARD: text})
    except (ValueError, RecursionError):
        rewards = {}
    if not rewards:
        return Results(problem=f"the grader's reward is not a number: {clip(data.decode(errors='replace'), 100)!r}")
    tests = {test: outcome for test, outcome in results.tests.items() if outcome[0] != "skipped"}
    for name, value in rewards.items():
        tests[name] = worst(tests.get(name), ("passed", "") if value >= 1 else ("failed", f"the reward is {value:g}"))
    return Results(tests=tests, problem=results.problem, score=fmean(min(max(v, 0), 1) for v in rewards.values()))


@functools.cache
def _rewards() -> TypeAdapter[dict[str, float]]:
    return TypeAdapter(dict[str, FiniteFloat])


def read_junit(xml: bytes) -> Results:
    from junitparser import JUnitXml, JUnitXmlError

    try:
        cases = [case for suite in JUnitXml.fromstring(xml) for case in suite]
    except (SyntaxError, JUnitXmlError, RecursionError, ValueError, LookupError) as error:
        return Results(problem=f"the grader's report is not JUnit XML: {error}")
    tests: dict[str, tuple[Status, str]] = {}
    problems = [] if cases else [_NO_TESTS]
    for case in cases:
        name, group, outcome = case.name or "unnamed", case.classname or "", _outcome(case)
        # This is how pytest and Vitest report a file that they could not load. Jest repeats every title as its class.
        unloaded = outcome[1].startswith("collection failure") or (name == group and _SCRIPT.search(name))
        if outcome[0] == "failed" and unloaded:
            problems.append(f"{name} could not be loaded: {outcome[1]}")
        else:
            test = f"{group}::{name}" if group else name
            tests[test] = worst(tests.get(test), outcome)
    return Results(tests=tests, problem="; ".join(problems))


def _outcome(case: Any) -> tuple[Status, str]:
    message = "\n".join(dict.fromkeys(result.message or result.text or "" for result in case.result))
    if case.is_failure or case.is_error:
        return "failed", message
    return ("skipped", message) if case.is_skipped else ("passed", "")
