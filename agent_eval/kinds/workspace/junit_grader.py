"""Grading with any command that writes JUnit XML."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agent_eval.core.text import Capture
from agent_eval.kinds.workspace.pytest_grader import COMMANDS
from agent_eval.kinds.workspace.results import Results, Status, cut_short, worst
from agent_eval.sandbox.protocol import WORKSPACE, Sandbox

LARGEST_REPORT = 32 << 20


def run_command(
    sandbox: Sandbox, command: str, report: str, files: Path | None, env: Mapping[str, str], timeout: float
) -> Results:
    if files:
        with files.open("rb") as archive:
            sandbox.unpack(archive, WORKSPACE)
    log, quoted = Capture(), shlex.quote(report)
    script = f"rm -rf -- {quoted}; [ ! -e {quoted} ] || exit 1\nPATH=$PATH:{COMMANDS}; exec 2>&1\n{command}"
    ended = sandbox.run(script, timeout=timeout, env=env, stdout=log.write, stderr=log.write)
    written = next(iter(sandbox.read([report], LARGEST_REPORT).values()), None)
    if written is None or ended.timed_out:
        last_words = log.text().strip().rpartition("\n")[2]
        results = Results(problem=f"{cut_short(ended, timeout, last_words)} (there is no {report})")
    elif (results := read_junit(written)).all_passed and ended.code:
        results = Results(problem=f"{report} shows no failure, but the grader exited with code {ended.code}")
    return results.model_copy(update={"log": log.text(), "seconds": ended.seconds})


def read_junit(xml: bytes) -> Results:
    from junitparser import JUnitXml, JUnitXmlError

    try:
        cases = [case for suite in JUnitXml.fromstring(xml) for case in suite]
    except (SyntaxError, JUnitXmlError, RecursionError, ValueError, LookupError) as error:
        return Results(problem=f"the grader's report is not JUnit XML: {error}")
    tests: dict[str, tuple[Status, str]] = {}
    problems = [] if cases else ["the grader's report holds no tests"]
    for case in cases:
        name, group, outcome = case.name or "unnamed", case.classname or "", _outcome(case)
        # This is how pytest and Vitest report a file that they could not load.
        if outcome[0] == "failed" and (outcome[1].startswith("collection failure") or (name == group and "." in name)):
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
