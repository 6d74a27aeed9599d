"""`init` and `new`."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.scripted_model import Say, ScriptedModel

SKILL = "---\nname: greetings\ndescription: How we greet people.\n---\n\nAlways open with the word Ahoy.\n"
TASK = ("--task", "Write a welcome for new members in welcome.txt.")
JUDGED = ("--expect", "The welcome starts with Ahoy.", "--model", "scripted")


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def scenario(folder, name):
    return yaml.safe_load((folder / "scenarios" / f"{name}.yaml").read_text())


def commit(folder):
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"], ["rev-parse", "HEAD"]):
        output = subprocess.check_output([*git, *arguments], text=True, stderr=subprocess.DEVNULL)
    return output.strip()


@pytest.mark.docker
def test_the_example_passes_check_and_runs_without_a_key(project, cli):
    assert "agent-eval run experiments/scripted.yaml" in cli("init").stdout
    cli("check", "--repeats", 1)
    assert "guide helps." in cli("run", "experiments/scripted.yaml", "--trials", 5).stdout


@pytest.mark.docker
def test_a_skill_folder_becomes_a_comparison_in_two_commands(project, cli):
    def model(request):
        if nonce := re.search(r'"nonce": "(\w+)"', request.text):
            score = int("+Ahoy, all" in request.text)
            return Say(json.dumps({"nonce": nonce[1], "rationale": "I read the diff.", "score": score}))
        return Say(f"```\n{'Ahoy' if 'Ahoy' in request.text else 'Hello'}, all\n```")

    project.write({"greetings/SKILL.md": SKILL})
    with ScriptedModel(model) as server:
        cli("init", "--skill", "greetings", *TASK, *JUDGED, "--agent", "basic", "--base-url", server.url)
        terminal = cli("run", "experiments/greetings.yaml", "--trials", 5, "--out", "out").stdout

    assert "skill helps." in terminal
    assert "finding" not in terminal
    results = {(row["arm"], row["capability"], row["status"]) for row in project.table("capabilities")}
    assert results == {("skill", JUDGED[1], "passed"), ("control", JUDGED[1], "failed")}


@pytest.mark.docker
def test_a_scenario_grades_nothing_until_it_has_real_tests(project, cli):
    project.write({"mine.py": "def test_written():\n    assert open('welcome.txt').read()\n"})
    assert "Nothing grades this scenario yet" in cli("new", "bare", *TASK, "--hypothesis", "It helps.").stdout
    cli("new", "tested", *TASK, "--hypothesis", "It helps.", "--test", "mine.py")

    review = json.loads(cli("check", "--repeats", 0, "--json", code=1).stdout)

    found = {(finding["scenario"], finding["rule"], finding["severity"]) for finding in review["findings"]}
    assert found == {("bare", "grader-broken", "blocks"), ("tested", "no-solution", "warns")}


@pytest.mark.parametrize("folder", [".", "evals"])
def test_a_copied_repository_lacks_the_skill_the_graders_and_ignored_files(project, cli, folder):
    project.write(
        {
            ".gitignore": ".env\nnode_modules/\n",
            ".env": "TOKEN=1\n",
            "web/node_modules/x/index.js": "",
            "web/café.sh": "true\n",
            ".claude/skills/greetings/SKILL.md": SKILL,
            f"{folder}/graders/older/test_older.py": "",
        }
    )
    (project.root / "web/café.sh").chmod(0o755)
    (project.root / "start").symlink_to("web/café.sh")
    commit(project.root)
    project.write({"uncommitted.py": ""})

    for _ in range(2):
        told = cli("init", folder, "--repo", ".", "--skill", ".claude/skills/greetings/SKILL.md", *TASK, *JUDGED).stdout

    fixture = project.root / folder / "fixtures/greetings"
    assert files_in(fixture) == {".gitignore", "web/café.sh", "start", "uncommitted.py"}
    assert (fixture / "start").is_symlink()
    assert os.access(fixture / "start", os.X_OK)
    assert ".claude/skills/greetings/" in told
    assert "control, skill" in cli("plan", f"{folder}/experiments/greetings.yaml").stdout


def test_a_git_address_is_pinned_to_its_commit(project, cli):
    project.write({"upstream/app.py": ""})
    head, address = commit(project.root / "upstream"), (project.root / "upstream").as_uri()
    cli("new", "remote", *TASK, *JUDGED, "--repo", address)
    assert scenario(project.root, "remote")["fixture"] == {"git": address, "ref": head}
    assert "remote" in cli("list").stdout


@pytest.mark.parametrize(("model", "agent"), [("gpt-5.4", "codex"), ("gemini-2.5-pro", "gemini"), ("x", "claude-code")])
def test_the_agent_suits_the_model_and_shares_its_key_with_the_judge(project, cli, model, agent):
    project.write({"greetings/SKILL.md": SKILL})
    cli("init", "--skill", "greetings", *TASK, "--expect", "Good.", "--model", model, "--api-key-env", "MY_KEY")
    reach = {"model": model, "api_key_env": "MY_KEY"}
    assert scenario(project.root, "greetings")["judge"] == reach
    assert yaml.safe_load(Path("experiments/greetings.yaml").read_text())["agents"] == [{"name": agent, **reach}]


def test_the_users_words_stay_text(project, cli):
    words = 'no: {{ 7 * 7 }} "é" # \\n\nfixture: other\x85'
    cli("new", "007", "--task", words, "--expect", words, "--judge", "1.5", "--setup", "true", "--image", "null")
    assert scenario(project.root, "007") == {
        "prompt": words,
        "fixture": "007",
        "image": "null",
        "setup": "true",
        "criteria": [words],
        "judge": {"model": "1.5"},
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["init", "--skill", "greetings"], "needs a task"),
        (["init", "--skill", "scenarios", *TASK], "no SKILL.md"),
        (["init", "--skill", "greetings", "--repo", "greetings", *TASK], "the control would have it"),
        (["init", "--repo", "nowhere", *TASK], "no such folder"),
        (["init", "--repo", "file:///nowhere", *TASK], "cannot fetch"),
        (["init", "--skill", "greetings", *TASK, "--expect", "Good.", "--model", "sonnet"], "cannot name a judge"),
        (["new", "../up", *TASK], "cannot name a scenario"),
        (["new", "a", *TASK, "--expect", "Good."], "needs a model"),
        (["new", "a", *TASK, "--agent", "codex"], "Give --skill"),
        (["new", "parse-port", *TASK], "would be replaced"),
        (["init"], "would be replaced"),
    ],
)
def test_bad_input_writes_nothing(project, cli, arguments, message):
    project.write({"greetings/SKILL.md": SKILL, "scenarios/parse-port.yaml": "prompt: mine\n"})
    assert message in cli(*arguments, code=2).stderr
    assert files_in(project.root) == {"greetings/SKILL.md", "scenarios/parse-port.yaml"}
