import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_eval.agents.coding.basic import files_in
from agent_eval.kinds.workspace.diffs import patch
from agent_eval.kinds.workspace.guarding import Guard
from agent_eval.kinds.workspace.reports import read_junit
from agent_eval.kinds.workspace.scenario import Grader

lines = st.text("ab\n\r-+\\ é", max_size=40).map(str.encode)


@given(lines, lines)
def test_git_can_apply_any_patch(tmp_path_factory, before, after):
    folder = tmp_path_factory.mktemp("patch")
    (folder / "f").write_bytes(before)
    if before != after:
        subprocess.run(["git", "apply"], input=patch("f", before, after).encode(), cwd=folder, check=True)
    assert (folder / "f").read_bytes() == after


@given(st.lists(st.sampled_from(["", "<failure message='m'/>", "<error>m</error>", "<skipped/>"]), min_size=1))
def test_a_repeated_junit_case_takes_its_worst_result(children):
    cases = "".join(f"<testcase classname='c' name='n'>{child}</testcase>" for child in children)
    status, _ = read_junit(
        f"<testsuites><testsuite><testsuite>{cases}</testsuite></testsuite></testsuites>".encode()
    ).tests["c::n"]
    assert status == ("failed" if "m" in "".join(children) else "skipped" if any(children) else "passed")


@given(st.binary(max_size=30) | st.sampled_from([b"<a/>", b"<testsuite/>", b"<?xml version='1.0' encoding='x'?><a/>"]))
def test_what_is_not_junit_never_passes(data):
    assert read_junit(data).problem


@given(st.dictionaries(st.from_regex(r"([a-z]{1,3}/)?[a-z]{1,4}\.py", fullmatch=True), st.text("ab `\n", max_size=20)))
def test_the_basic_agent_reads_back_named_files(files):
    files = {path: f"x{text}.\n" for path, text in files.items()}
    reply = "Here you are.\n" + "".join(
        f"**{path}**\n{'`' * 22}python\n{text}{'`' * 22}\n" for path, text in files.items()
    )
    assert files_in(reply, None) == files


def test_the_basic_agent_writes_only_where_it_may():
    block = "\n```\nx\n```\n"
    assert files_in(f"../out.py{block}/etc/in.py{block}Like this:{block}And a use:\n```\ny\n```", "a.py") == {
        "a.py": "x\n"
    }


@pytest.mark.parametrize(
    ("command", "path", "held"),
    [
        ("sh run_tests.sh", "run_tests.sh", True),
        ("npm test", "package.json", True),
        ("npx vitest run", "package.json", False),
        ("npx vitest run", "node_modules/vitest/dist/cli.js", True),
        ("npx vitest run", "node_modules/left-pad/index.js", False),
        ("npx vitest run", "vitest.config.ts", True),
        ("python3 check.py calc.py", "calc.py", False),
        ("python3 check.py calc.py", "check.py", True),
        ("pytest", "tests/conftest.py", False),
    ],
)
def test_what_could_steer_a_command_grader_is_held_back(command, path, held):
    guard = Guard(Grader(command=command, allow=("tests/*",)))
    assert guard.holds_back(path, added=False, contents=None) is held


@pytest.mark.parametrize(("name", "is_test"), [("Math.round rounds 1.5 up", True), ("src/sum.test.ts", False)])
def test_a_title_with_a_dot_is_not_taken_for_a_file_that_did_not_load(name, is_test):
    case = f"<testcase classname='{name}' name='{name}'><failure>no</failure></testcase>"
    results = read_junit(f"<testsuite>{case}</testsuite>".encode())
    assert (bool(results.tests), bool(results.problem)) == (is_test, not is_test)


def test_a_long_file_that_is_edited_throughout_is_shown_as_rewritten():
    rows = [b"%d\n" % number for number in range(8000)]
    assert "\n " not in patch("f", b"".join(rows), b"".join(rows[::2]))
    assert patch("f", b"".join(rows), b"".join(rows[:10] + rows[11:] + [b"new\n"] * 3000)).count("\n-") == 1
