import json
import shutil

import pytest

from tests.support.workspace import EXPERIMENT, FIXTURE, GRADER, lay_out


@pytest.fixture
def check(project, cli, sandbox_name):
    def findings(code=1, repeats=0):
        result = cli("check", "--json", "--repeats", repeats, "--sandbox", sandbox_name, code=code)
        return {finding["rule"]: finding for finding in json.loads(result.stdout)["findings"]}

    return findings


def test_a_sound_grader_passes_and_its_matrix_is_printed(project, cli, sandbox_name):
    broken = {
        "calc.py": f"{FIXTURE}def add(a, b):\n    return abs(a + b)\n",
        "MUST_FAIL.txt": "\ufefftest_negative\r\n\r\n",
    }
    lay_out(project, files={f"graders/sum/broken/unsigned/{name}": text for name, text in broken.items()})
    lines = [line.split() for line in cli("check", "--repeats", 1, "--sandbox", sandbox_name).stdout.splitlines()]
    assert lines[:4] == [
        ["sum", "untouched", "reference", "broken/unsigned"],
        ["test_adds", "failed", "passed", "passed"],
        ["test_negative", "failed", "passed", "failed"],
        ["test_old_kept", "(guard)", "passed", "passed", "passed"],
    ]


def test_a_test_that_passes_untouched_is_named_unless_waived(project, check):
    lay_out(project, scenario={"guards": ["test_adds", "test_old_kep"]})
    found = check()
    assert "test_old_kept passes" in found["passes-untouched"]["message"]
    assert found["passes-untouched"]["place"] == {"file": "scenarios/sum.yaml", "line": 5}
    assert "test_adds" in found["guard-fails"]["message"]
    assert "test_old_kept" in found["unknown-guard"]["remedy"]
    lay_out(project, scenario={"guards": [], "waive": {"passes-untouched": "It is upstream's test."}})
    assert check(code=0)["passes-untouched"]["waived"] == "It is upstream's test."


def test_one_start_up_error_fails_the_check_and_is_stamped_on_a_run(project, cli, check, sandbox_name):
    lay_out(project, files={"graders/sum/test_sum.py": "    from calc import add\n" + GRADER})
    assert "cannot import name 'add'" in check()["startup-error"]["message"]
    assert "startup-error" in cli("run", EXPERIMENT, "--out", "out", "--sandbox", sandbox_name).stderr
    assert "start-up error" in (project.root / "out/report.md").read_text().replace("\\", "")
    assert len(project.table("capabilities")) == 6


def test_a_grader_that_accepts_a_broken_solution_is_found(project, check):
    broken = {"calc.py": f"{FIXTURE}def add(a, b):\n    return 5\n", "MUST_FAIL.txt": "test_adds"}
    lay_out(project, files={f"graders/sum/broken/constant/{name}": text for name, text in broken.items()})
    assert check()["accepts-broken"]["message"] == "test_adds accepts broken/constant"


def test_a_grader_that_flips_one_verdict_in_five_is_unstable(project, cli, local_sandbox):
    flaky = "\n    def test_luck():\n        import random, calc\n        assert calc.add and random.random() > 0.2\n"
    lay_out(project, files={"graders/sum/test_sum.py": GRADER + flaky})
    # Fifty repeats miss it once in 90,000 times.
    assert "test_luck is unstable" in cli("check", "--repeats", 50, "--sandbox", "local", code=1).stdout


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ({"files": {"graders/sum/test_sum.py": "def test_old_kept(): pass"}}, "no-work-needed"),
        ({"files": {"graders/sum/test_sum.py": "def broken(:"}}, "grader-broken"),
        ({"files": {"graders/sum/solutions/other/calc.py": FIXTURE}}, "solution-fails"),
        ({"scenario": {"grader": {"command": "no-such-runner"}}}, "grader-broken"),
        ({"treatments": {"leak": {"files": "../graders/sum/solutions/reference"}}}, "no-work-needed"),
    ],
)
def test_a_run_spends_nothing_on_a_bad_grader(project, cli, local_sandbox, change, rule):
    lay_out(project, **change)
    assert f"[{rule}]" in cli("run", EXPERIMENT, "--sandbox", "local", code=1).stderr
    assert not (project.root / "results").exists()


def test_cases_fold_into_their_test_and_twins_keep_apart(project, cli, local_sandbox):
    grader = """
        import pytest, calc

        @pytest.mark.parametrize("n", [1, 2])
        def test_cases(n):
            assert calc.add(n, 0) == 1

        class TestA:
            def test_twin(self):
                calc.add

        class TestB(TestA):
            pass
    """
    lay_out(project, scenario={"guards": []}, files={"graders/sum/test_sum.py": grader})
    shutil.rmtree("graders/sum/solutions")
    cli("run", EXPERIMENT, "--out", "out", "--sandbox", "local")
    assert {row["capability"]: row["status"] for row in project.table("capabilities") if row["arm"] == "guide"} == {
        "test_cases": "failed",
        "test_sum.py::TestA::test_twin": "passed",
        "test_sum.py::TestB::test_twin": "passed",
    }


def test_a_gate_on_a_capability_that_does_not_exist_is_refused(project, cli, local_sandbox):
    lay_out(project, gates=[{"capability": "test_add"}])
    assert "Did you mean 'test_adds'?" in cli("run", EXPERIMENT, "--sandbox", "local", code=2).stderr


def test_every_one_of_many_failures_keeps_its_message(project, cli, sandbox_name):
    tests = "".join(f"def test_{n}():\n    assert {n} < 0, 'case {n}'\n" for n in range(30))
    lay_out(project, scenario={"guards": []}, files={"graders/sum/test_sum.py": tests}, treatments={})
    shutil.rmtree("graders/sum/solutions")
    cli("run", EXPERIMENT, "--out", "out", "--sandbox", sandbox_name)
    messages = [row["message"].splitlines()[0] for row in project.table("capabilities")]
    assert messages == [f"AssertionError: case {n}" for n in range(30)]
