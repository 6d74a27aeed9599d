import subprocess
import sys

import pytest

from tests.support.workspace import EXPERIMENT, lay_out

HEAD = "scenarios: [sum]\nagents:\n  - {name: a, command: 'true'}\n"
SCENARIO = "prompt: Do it.\nfixture: calc\ngrader: sum\n"


@pytest.mark.parametrize(
    ("file", "text", "line", "words"),
    [
        (EXPERIMENT, HEAD + "trails: 3\n", 4, "Did you mean 'trials'?"),
        (EXPERIMENT, HEAD + "treatments:\n  g:\n    instuctions: guide.md\n", 6, "Did you mean 'instructions'?"),
        (EXPERIMENT, HEAD + "  - {name: b, comand: x}\n", 4, "Did you mean 'command'?"),
        (EXPERIMENT, HEAD + "  - name: claude-cod\n", 4, "unknown agent"),
        (EXPERIMENT, HEAD + "  - {name: a, command: other}\n", 4, "`label`"),
        (EXPERIMENT, HEAD + "treatments:\n  Control: {instructions: guide.md}\n", 5, "added to every experiment"),
        (EXPERIMENT, HEAD + "treatments:\n  g: {}\n", 5, "changes nothing"),
        (EXPERIMENT, HEAD + "treatments:\n  g:\n", 5, "changes nothing"),
        (EXPERIMENT, HEAD + "treatments:\n  g: {instructions: empty.md}\n", 5, "changes nothing"),
        (EXPERIMENT, HEAD + "treatments:\n  g: {instructions: gide.md}\n", 5, "Did you mean 'guide.md'?"),
        (EXPERIMENT, HEAD + "treatments:\n  g: {skills: [../fixtures/calc]}\n", 5, "has no SKILL.md"),
        (EXPERIMENT, HEAD + "trials: many\n", 4, "'auto'"),
        (EXPERIMENT, HEAD + "trials: 0\n", 4, "greater than or equal to 1"),
        (EXPERIMENT, HEAD + "baseline: contrl\n", 4, "Did you mean 'control'?"),
        (EXPERIMENT, HEAD + "gates:\n  - {scenario: summ}\n", 5, "Did you mean 'sum'?"),
        (EXPERIMENT, "scenarios:\n  - sum\n  - sun\n", 3, "Did you mean 'sum'?"),
        (EXPERIMENT, "scenario: [sum]\n", 1, "Did you mean 'scenarios'?"),
        (EXPERIMENT, "", 1, "mapping"),
        ("scenarios/sum.yaml", SCENARIO.replace("calc", "calx"), 2, "Did you mean 'calc'?"),
        ("scenarios/sum.yaml", SCENARIO.replace("fixture", "fixtur"), 2, "Did you mean 'fixture'?"),
        ("scenarios/sum.yaml", SCENARIO + "limits: {memory: 5}\n", 4, "Did you mean 'memory_mb'?"),
        ("scenarios/sum.yaml", SCENARIO + "timeout: -1\n", 4, "greater than 0"),
        ("scenarios/sum.yaml", SCENARIO.replace("grader: sum", "grader: ../fixtures/calc"), 3, "no test_*.py"),
    ],
)
def test_bad_input_exits_2_with_file_line_and_remedy(project, cli, file, text, line, words):
    lay_out(project, files={file: text, "treatments/empty.md": " \n"})
    errors = cli("run", EXPERIMENT, code=2).stderr
    assert errors.startswith(f"error: {file}:{line}: ")
    assert words in errors
    assert errors.splitlines()[1].startswith("  ")
    assert not (project.root / "results").exists()


@pytest.mark.parametrize("command", ["check", "plan", "run"])
def test_a_name_in_place_of_a_path_is_answered_with_the_path(project, cli, command):
    lay_out(project)
    assert "Did you mean scenarios/sum.yaml?" in cli(command, "sum", code=2).stderr


def test_an_output_folder_that_holds_something_is_left_alone(project, cli):
    lay_out(project, files={"out/notes.txt": "mine"})
    assert "not empty" in cli("run", EXPERIMENT, "--out", "out", code=2).stderr
    assert [path.name for path in (project.root / "out").iterdir()] == ["notes.txt"]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "agent_eval", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "click" in imported
    assert imported.isdisjoint({"pandas", "docker", "git", "pydantic", "rich", "jinja2"})
