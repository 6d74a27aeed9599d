"""Whole runs, in both sandboxes."""

import json
import shutil

import pandas as pd
import pytest

from tests.support.engine import image_without_pytest
from tests.support.workspace import EXPERIMENT, SOLVE, evidence, lay_out, statuses


def test_a_treatment_that_works_is_found_to_help(project, cli, sandbox_name):
    lay_out(project, trials=5)
    result = cli("run", EXPERIMENT, "--out", "out", "--sandbox", sandbox_name, "--fail-on", "not-helps")
    assert "helps" in result.stdout
    trials, capabilities, comparison = (pd.read_csv(f"out/{n}.csv") for n in ("trials", "capabilities", "comparison"))
    assert trials.groupby("arm").status.unique().map(list).to_dict() == {"control": ["failed"], "guide": ["passed"]}
    assert trials.cost_usd.isna().all()
    assert len(capabilities) == 30
    overall = comparison[comparison.scenario.isna()].iloc[0]
    assert (overall.control_passed, overall.treatment_passed, overall.difference, overall.verdict) == (0, 5, 1, "helps")
    diff = evidence(project, trials[trials.arm == "guide"].iloc[0], "diff.patch")
    assert "+def add(a, b):" in diff
    assert "tangerine" not in diff
    assert json.loads((project.root / "out/run.json").read_text())["parity"] == {
        "guide": ["file /workspace/AGENTS.md added"]
    }


def test_each_treatment_reaches_its_own_arm_and_no_other(project, cli, sandbox_name, monkeypatch):
    home = project.root.parent / "home"
    (home / ".agents/skills/mine").mkdir(parents=True)
    (home / ".agents/skills/mine/SKILL.md").write_text("quince-operator")
    (home / "AGENTS.md").write_text("quince-operator")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("MARKER", "quince-shell")
    search = "grep -rhoas 'quince-[a-z]*[a-z]' /workspace $HOME /opt/agent-eval /tmp /home /root/.agents /etc /var/tmp"
    lay_out(
        project,
        f"{{ {search} {home} {project.root}; env | grep -o 'quince-[a-z]*[a-z]'; }} | sort -u",
        treatments={
            "guide": {"instructions": "guide.md"},
            "skill": {"skills": ["tidy"]},
            "notes": {"files": "notes"},
            "variable": {"env": {"HINT": "quince-variable"}},
            "prepared": {"setup": "echo quince-setup >~/made"},
        },
        files={
            "fixtures/calc/AGENTS.md": "quince-fixture",
            "treatments/guide.md": "\ufeffquince-guide\r\n",
            "treatments/tidy/SKILL.md": "---\nname: tidy\ndescription: x\n---\nquince-skill",
            "treatments/tidy/evals/evals.json": "quince-answers",
            "treatments/notes/docs/notes.txt": "quince-notes",
            "graders/sum/data.txt": "quince-grader",
            "graders/sum/solutions/reference/extra.txt": "quince-solution",
        },
    )
    cli("run", EXPERIMENT, "--out", "out", "--sandbox", sandbox_name)
    seen = {row["arm"]: evidence(project, row, "output.txt").replace("quince-", "").split() for row in project.table()}
    assert seen == {
        "control": ["fixture"],
        "guide": ["fixture", "guide"],
        "skill": ["fixture", "skill"],
        "notes": ["fixture", "notes"],
        "variable": ["fixture", "variable"],
        "prepared": ["fixture", "setup"],
    }


def test_nothing_but_the_treatment_tells_the_arms_apart(project, cli, sandbox_name):
    lay_out(project, 'cat; echo "$0 $*"; pwd; uname -n; id; env | sort; stat -c "%n %Y %a" calc.py; ls -A / /tmp ~')
    cli("run", EXPERIMENT, "--out", "out", "--sandbox", sandbox_name)
    control, treated = (evidence(project, row, "output.txt") for row in project.table())
    assert control == treated
    assert control.startswith("Add a way to sum two numbers.")
    assert "AGENT_EVAL_TRIAL=1" in control


def test_the_grader_sees_the_start_plus_every_change(project, cli, sandbox_name):
    grader = """
        import os, pathlib

        def test_changes(final_message, transcript):
            assert not os.path.exists("old.txt")
            assert pathlib.Path("ignored.log").read_text() == "new\\n"
            assert final_message == "All done."
            assert transcript["steps"][0]["source"] == "user"

        def test_old_kept():
            assert os.access("bin/tool", os.X_OK) and os.readlink("link") == "calc.py" and os.path.isdir("empty")
            assert pathlib.Path("made").read_text() == "once\\n" and pathlib.Path("é x.txt").read_bytes() == b"a\\r\\n"
    """
    files = {"old.txt": "x", ".gitignore": "*.log", "bin/tool": "x", "é x.txt": b"a\r\n"}
    files = {f"fixtures/calc/{name}": text for name, text in files.items()} | {"graders/sum/test_sum.py": grader}
    command = "rm old.txt; echo new >ignored.log; echo All done."
    lay_out(project, command, {"setup": "echo once >>made"}, files, treatments={})
    shutil.rmtree("graders/sum/solutions")
    (project.root / "fixtures/calc/bin/tool").chmod(0o755)
    (project.root / "fixtures/calc/link").symlink_to("calc.py")
    (project.root / "fixtures/calc/empty").mkdir()
    cli("run", EXPERIMENT, "--out", "out", "--sandbox", sandbox_name)
    assert statuses(project, "control") == ["passed"]
    assert "--- a/old.txt\n+++ /dev/null" in evidence(project, project.table()[0], "diff.patch")


def test_a_secret_is_in_no_stored_file(project, cli, sandbox_name, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "s3cr3t-value-42")
    command = f'echo $MY_TOKEN | tee copy.txt "$MY_TOKEN.txt"; {SOLVE}; echo $MY_TOKEN >&2; exit 1'
    lay_out(project, agents=[{"name": "a", "command": command, "secrets": ["MY_TOKEN"]}], treatments={})
    result = cli("run", EXPERIMENT, "--out", "out", "--sandbox", sandbox_name)
    stored = b"".join(path.read_bytes() for path in (project.root / "out").rglob("*") if path.is_file())
    assert b"+***************" in stored
    assert b"s3cr3t" not in stored + result.stdout.encode() + result.stderr.encode()
    assert {row["status"] for row in project.table("capabilities")} == {"passed"}


def test_work_that_holds_a_secret_is_graded_as_it_was_left(project, cli, local_sandbox, monkeypatch):
    token = "s3cr3t-0f-the-h0use-that-jack-built-l0ng-ag0-and-far-away-42"
    monkeypatch.setenv("MY_TOKEN", token)
    grader = """
        from pathlib import Path

        def test_copied(final_message):
            assert Path("copy.txt").read_text()[:3] == final_message[:3] == "s3c"

        def test_shortened_by_pytest():
            assert Path("copy.txt").read_text() == "x"
    """
    agents = [{"name": "a", "command": "echo $MY_TOKEN | tee copy.txt", "secrets": ["MY_TOKEN"]}]
    lay_out(project, scenario={"guards": []}, files={"graders/sum/test_sum.py": grader}, agents=agents, treatments={})
    shutil.rmtree("graders/sum/solutions")
    cli("run", EXPERIMENT, "--out", "out", "--sandbox", "local")
    cli("regrade", "out", "--out", "again")
    for run in ("out", "again"):
        assert [row["status"] for row in project.table("capabilities", run)] == ["passed", "failed"]
        stored = b"".join(path.read_bytes() for path in (project.root / run).rglob("*") if path.is_file())
        assert [at for at in range(len(token) - 5) if token[at : at + 6].encode() in stored] == []


@pytest.mark.docker
def test_an_image_needs_no_pytest(project, cli):
    lay_out(project, scenario={"image": image_without_pytest()})
    cli("run", EXPERIMENT, "--out", "out")
    assert (statuses(project, "control"), statuses(project, "guide")) == (["failed"], ["passed"])


@pytest.mark.docker
def test_a_dockerfile_and_a_daemon_that_cannot_see_our_files(project, cli, private_daemon, monkeypatch):
    from agent_eval.sandbox.settings import default_image

    monkeypatch.setenv("DOCKER_HOST", private_daemon.address)
    files = {"images/Dockerfile": f"FROM {default_image()}\nCOPY solve.sh /solve.sh\n", "images/solve.sh": SOLVE}
    lay_out(project, "sh /solve.sh", {"dockerfile": "../images/Dockerfile"}, files, treatments={})
    cli("run", EXPERIMENT, "--out", "out")
    assert statuses(project, "control") == ["passed"]


def test_without_docker_auto_says_so_and_an_own_image_is_refused(project, cli, local_sandbox, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{project.root}/absent.sock")
    lay_out(project)
    assert "Using a local sandbox" in cli("run", EXPERIMENT, "--out", "out").stderr
    lay_out(project, scenario={"image": "debian"})
    assert "Start Docker" in cli("run", EXPERIMENT, code=3).stderr


def test_a_treatment_that_the_fixture_already_has_is_refused(project, cli, sandbox_name):
    lay_out(project, treatments={"same": {"files": "../fixtures/calc"}})
    assert "changes nothing" in cli("run", EXPERIMENT, "--sandbox", sandbox_name, code=2).stderr


def test_a_difference_that_the_treatment_does_not_explain_is_refused(project, cli, sandbox_name):
    lay_out(
        project, scenario={"setup": "mkdir -p ~/shared && ln -s ~/shared .agents"}, treatments={"s": {"skills": "s"}}
    )
    project.write({"treatments/s/SKILL.md": "Be tidy."})
    assert "arm-parity" in cli("run", EXPERIMENT, "--sandbox", sandbox_name, code=1).stderr
