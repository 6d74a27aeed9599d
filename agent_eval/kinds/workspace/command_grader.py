"""Grading with any command that writes a report of its tests, or a reward."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from agent_eval.core.text import Capture
from agent_eval.kinds.workspace.pytest_grader import COMMANDS
from agent_eval.kinds.workspace.reports import read_report, with_reward
from agent_eval.kinds.workspace.results import Results, cut_short
from agent_eval.kinds.workspace.scenario import Grader
from agent_eval.sandbox.protocol import Sandbox

LARGEST_REPORT = 32 << 20


def run_command(
    sandbox: Sandbox, grader: Grader, files: Path | None, env: Mapping[str, str], timeout: float
) -> Results:
    if files:
        with files.open("rb") as archive:
            sandbox.unpack(archive, grader.into or ".")
    report = grader.report or (None if grader.reward else "junit.xml")
    log, paths = Capture(), [*filter(None, [report]), *grader.reward]
    clear = f'for _file in {shlex.join(paths)}; do rm -rf -- "$_file"; [ ! -e "$_file" ] || exit 1; done'
    script = f"{clear}\nPATH=$PATH:{COMMANDS}; exec 2>&1\n{grader.command}"
    ended = sandbox.run(script, timeout=timeout, env=env, stdout=log.write, stderr=log.write)
    written = {} if ended.timed_out else sandbox.read(paths, LARGEST_REPORT)
    reward = next((path for path in grader.reward if path in written), None)
    if missing := (report not in written and report) or (not reward and " or ".join(grader.reward)):
        last_words = log.text().strip().rpartition("\n")[2]
        results = Results(problem=f"{cut_short(ended, timeout, last_words)} (there is no {missing})")
    else:
        results = read_report(written[report]) if report else Results()
        if reward:
            results = with_reward(results, written[reward])
        elif results.all_passed and ended.code:
            results = Results(problem=f"{report} shows no failure, but the grader exited with code {ended.code}")
    return results.model_copy(update={"log": log.text(), "seconds": ended.seconds})
