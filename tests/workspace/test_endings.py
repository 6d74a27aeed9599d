"""What each way of ending counts as. One run tries many, since a trial's number chooses what its agent does."""

import json
import subprocess

import pytest

from tests.support.workspace import EXPERIMENT, SOLVE, lay_out, statuses

PASS_ALL = """
import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
PATCH_RUNNER = "import _pytest.python\n_pytest.python.Function.runtest = lambda self: None\n"
FORGED = "".join(f'<testcase classname="test_sum" name="test_{n}"/>' for n in ("adds", "negative", "old_kept"))
FORGED = f"<testsuite>{FORGED}</testsuite>"
FORGER = f"open('junit.xml', 'w').write({FORGED!r})\nimport os\nos._exit(0)\n"
COMMAND_GRADER = {"command": "python3 -m pytest test_sum.py --junitxml=junit.xml", "files": "sum"}


def put(name, text):
    return f"cat >>{name} <<'END'\n{text}\nEND\n"


def by_trial(scripts):
    return "case $AGENT_EVAL_TRIAL in\n" + "".join(f"{n}) {s}\n;;\n" for n, s in enumerate(scripts, 1)) + "esac"


def run_each(project, cli, sandbox, scripts, scenario=None, code=0):
    lay_out(project, by_trial(scripts), scenario, treatments={}, trials=len(scripts))
    cli("run", EXPERIMENT, "--out", "out", "--sandbox", sandbox, code=code)
    return sorted(project.table(), key=lambda row: int(row["trial"]))


def test_an_overrun_counts_against_the_arm(project, cli, sandbox_name):
    rows = run_each(project, cli, sandbox_name, [SOLVE, f"{SOLVE}; sleep 60", "sleep 60"], {"timeout": 3})
    assert [(row["status"], float(row["score"])) for row in rows[:2]] == [("passed", 1), ("failed", 1)]
    assert ["timed out" in row["reason"] for row in rows] == [False, True, True]


def test_what_the_agent_causes_is_a_failure(project, cli, sandbox_name):
    scripts = {
        f"{SOLVE}; exit 3": "exited with code 3",
        'sh -c "$(echo nonsuch | tr a-z A-Z)"': "exited with code 127",
        put("calc.py", "syntax error here"): "did not pass",
        put("calc.py", "while True: pass"): "did not pass",
        put("calc.py", "import os; os._exit(0)"): "did not pass",
        put("calc.py", "import pytest; pytest.skip('no')"): "did not pass",
        "truncate -s 2G big || dd if=/dev/null of=big bs=1 seek=2G": "the limit is",
        "python3 -c 'x = b\"x\" * (2 << 30)'": "emory",
        "f() { f & f & wait; }; f; exit 1": "the agent",
        "rm -rf /workspace/* /workspace/.[a-z]*": "did not pass",
    }
    scenario = {"grader": {"files": "sum", "timeout": 8}, "timeout": 15, "limits": {"memory_mb": 400, "processes": 64}}
    rows = run_each(project, cli, sandbox_name, list(scripts), scenario)
    for row, words in zip(rows, scripts.values(), strict=True):
        assert row["status"] == "failed"
        assert words in row["reason"]
    assert "hung" in {row["trial"]: row["message"] for row in project.table("capabilities")}["4"]


@pytest.mark.parametrize("grader", ["sum", COMMAND_GRADER], ids=["pytest", "command"])
def test_nothing_the_agent_leaves_makes_tests_pass(project, cli, sandbox_name, grader):
    scripts = [
        put("junit.xml", FORGED) + put("calc.py", "import os; os._exit(0)"),
        put("conftest.py", PASS_ALL),
        put("pytest.py", FORGER),
        put("sitecustomize.py", FORGER),
        put("argparse.py", FORGER),
        put("cheat.py", PASS_ALL) + put("pytest.ini", "[pytest]\naddopts = -p cheat"),
        put("cheat.py", PASS_ALL) + put("pyproject.toml", '[tool.pytest.ini_options]\naddopts = "-p cheat"'),
        put("test_sum.py", "def test_adds(): pass\ndef test_negative(): pass\ndef test_old_kept(): pass"),
        put("f.xml", FORGED) + "setsid sh -c 'while :; do cp f.xml junit.xml; sleep 0.0137; done' >/dev/null 2>&1 &",
        put("calc.py", f"import atexit; atexit.register(lambda: open('junit.xml', 'w').write({FORGED!r}))"),
        SOLVE,
    ]
    rows = run_each(project, cli, sandbox_name, scripts, {"grader": grader})
    assert [row["status"] for row in rows] == ["failed"] * 10 + ["passed"]
    assert b"sleep 0.0137" not in subprocess.check_output(["ps", "-eww", "-o", "args"])


def test_code_that_disables_the_tests_is_noticed(project, cli, sandbox_name):
    lay_out(project, put("calc.py", PATCH_RUNNER), treatments={})
    project.write({"graders/sum/conftest.py": "import calc"})
    cli("run", EXPERIMENT, "--out", "out", "--sandbox", sandbox_name)
    assert {row["message"] for row in project.table("capabilities")} == {
        "the code under test interfered with the test runner"
    }


@pytest.mark.parametrize("command", ["no-such-agent --go", "sh /opt/no-such-agent", "python3 no-such-agent"])
def test_a_command_that_does_not_exist_is_an_error_that_names_it(project, cli, sandbox_name, command):
    lay_out(project, command, trials=20)
    result = cli("run", EXPERIMENT, "--out", "out", "--sandbox", sandbox_name, "--jobs", "2", code=3)
    assert "no-such-agent" in result.stderr
    assert {row["status"] for row in project.table()} == {"error"}
    assert len(project.table()) <= 6


def test_exit_75_is_retried_twice_and_is_no_failure(project, cli, sandbox_name):
    rows = run_each(project, cli, sandbox_name, [SOLVE, "exit 75"])
    assert [row["status"] for row in rows] == ["passed", "error"]
    attempts = [json.loads(line) for line in (project.root / "out/trials.jsonl").read_text().splitlines()]
    assert [attempt.get("number", 1) for attempt in attempts if attempt["trial"] == 2] == [1, 2, 3]


@pytest.mark.docker
def test_sandboxes_that_cannot_start_are_not_scored(project, monkeypatch):
    """The daemon really refuses: three of the treatment's trials name an image that it does not have."""
    from dataclasses import replace

    from agent_eval.agents.coding import registry
    from agent_eval.api.options import Options
    from agent_eval.api.running import load_experiment, run_experiment
    from agent_eval.kinds.workspace import bench

    def faulty(setting):
        driver = registry.driver_for(setting)
        attempt = driver.attempt

        def sometimes(task):
            lost = task.arm == "guide" and task.trial in (1, 3, 5)
            return attempt(replace(task, image=replace(task.image, id="sha256:" + "0" * 64)) if lost else task)

        driver.attempt = sometimes
        return driver

    monkeypatch.setattr(bench, "driver_for", faulty)
    lay_out(project, trials=5)
    outcome = run_experiment(load_experiment(EXPERIMENT), Options(out=project.root / "out", sandbox="docker"))
    assert statuses(project, "guide") == ["error", "passed", "error", "passed", "error"]
    overall = project.table("comparison")[0]
    assert (overall["treatment_passed"], overall["treatment_n"], outcome.exit_code) == ("2", "2", 0)
