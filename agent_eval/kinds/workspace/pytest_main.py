"""Runs a grader's tests inside the grading sandbox, as `python -I -S`. It must suit any Python 3 that pytest does.

Nothing of the workspace can be imported until pytest is set up, and nothing there is read as configuration. Results
leave as lines of JSON on what was standard error, each behind a word that is read from standard input.
"""

from __future__ import annotations

import gc
import importlib.util
import json
import os
import site
import sys
from typing import Any

TRACEBACKS = 20
UNUSED_PLUGINS = ("cacheprovider", "pastebin", "setuponly", "setupplan", "stepwise")
CANARY = "the runner still reports failures"


class Transcript(dict):  # type: ignore[type-arg]
    """The agent's transcript, in ATIF."""

    def tool_calls(self, name: str | None = None) -> list[dict[str, Any]]:
        calls = [call for step in self.get("steps", []) for call in step.get("tool_calls") or []]
        return [call for call in calls if name in (None, call["function_name"])]


def read(variable: str) -> str:
    with open(os.environ[variable], encoding="utf-8") as file:
        return file.read()


def plugin(pytest: Any, send: Any, after: int, workspace_paths: list[str]) -> object:
    def name(item_id: str) -> str:
        return item_id.split("[")[0]

    def canary() -> None:
        pytest.fail(CANARY, pytrace=False)

    class Plugin:
        failures = 0

        @pytest.hookimpl(tryfirst=True)  # type: ignore[untyped-decorator]
        def pytest_load_initial_conftests(self) -> None:
            # Behind the standard library, so that a file such as unittest.py cannot stand in for it.
            sys.path[after:after] = workspace_paths

        def pytest_sessionstart(self) -> None:
            gc.freeze()
            gc.enable()

        def pytest_exception_interact(self, node: Any) -> None:
            # Each traceback with source parses its whole file again, so many failures would take quadratic time.
            self.failures += 1
            if self.failures == TRACEBACKS:
                node.config.option.tbstyle = "line"

        def pytest_sessionfinish(self, session: Any) -> None:
            session.config.option.tbstyle = "short"

        def pytest_collectreport(self, report: Any) -> None:
            if report.failed:
                send(problem=str(report.longrepr)[-4000:])

        def pytest_collection_finish(self, session: Any) -> None:
            send(tests=[name(item.nodeid) for item in session.items])
            # Code that makes every test pass makes this one pass too.
            parent = session.items[-1].getparent(pytest.Module) if session.items else None
            if parent:
                session.items.append(pytest.Function.from_parent(parent, name=CANARY, callobj=canary))

        @pytest.hookimpl(hookwrapper=True)  # type: ignore[untyped-decorator]
        def pytest_runtest_makereport(self, item: Any) -> Any:
            report = (yield).get_result()
            if item.name == CANARY:
                if report.when == "call" and report.passed:
                    send(tampered=True)
                report.outcome, report.longrepr = "passed", None

        def pytest_report_teststatus(self, report: Any) -> Any:
            return ("", "", "") if CANARY in report.nodeid else None

        def pytest_runtest_logreport(self, report: Any) -> None:
            if CANARY not in report.nodeid and (report.when == "call" or not report.passed):
                crash = getattr(report.longrepr, "reprcrash", None)
                reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr or ""
                message = crash.message if crash else str(reason)
                send(test=name(report.nodeid), status=report.outcome, message=message[:4000])

        def pytest_runtest_logfinish(self, nodeid: str) -> None:
            send(finished=name(nodeid))

        @pytest.fixture  # type: ignore[untyped-decorator]
        def final_message(self) -> str:
            return read("AGENT_EVAL_FINAL_MESSAGE")

        @pytest.fixture  # type: ignore[untyped-decorator]
        def transcript(self) -> Transcript:
            return Transcript(json.loads(read("AGENT_EVAL_TRANSCRIPT")))

    return Plugin()


def main(grader: str, our_pytest: str) -> None:
    gc.disable()  # Until pytest is set up: all that it makes by then stays, and searching it takes a tenth of the time.
    sys.path.pop()  # This program's own folder.
    word = sys.stdin.readline().strip()
    results = os.fdopen(os.dup(2), "w", buffering=1)
    os.dup2(1, 2)

    def send(**event: object) -> None:
        results.write(f"\n{word}{json.dumps(event)}\n")

    workspace, standard = os.getcwd(), len(sys.path)
    sys.modules["sitecustomize"] = sys.modules["usercustomize"] = site
    site.main()
    site.addsitedir(site.getusersitepackages())
    inside = [path for path in sys.path if f"{path}/".startswith(f"{workspace}/") and "-packages" not in path]
    sys.path[:] = [path for path in sys.path if path not in inside]
    if importlib.util.find_spec("pytest") is None:
        sys.path.insert(standard, our_pytest)
    import pytest

    settings = os.path.join(grader, "pytest.ini")
    arguments = ["-c", settings if os.path.exists(settings) else os.devnull, "--rootdir", grader]
    arguments += ["--confcutdir", grader, "-q", "--tb=short", "--continue-on-collection-errors", grader]
    arguments += ["-o", "console_output_style=classic"]
    arguments += [word for name in UNUSED_PLUGINS for word in ("-p", f"no:{name}")]
    code = pytest.main(arguments, [plugin(pytest, send, standard, [workspace, *inside])])
    sys.stdout.flush()
    # Threads and exit handlers that the agent's code left have no say.
    os._exit(code)
