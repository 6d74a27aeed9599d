"""The package as users get it: installed outside the checkout, and used in an empty folder."""

import shutil
import subprocess
import sys

import pytest

from tests.support.project import REPOSITORY


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_init_check_and_run_work_from_an_install(project, tmp_path, local_sandbox, source):
    uv, copy, venv = [sys.executable, "-m", "uv"], tmp_path / "copy", tmp_path / "venv"
    shutil.copytree(REPOSITORY / "agent_eval", copy / "agent_eval", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(REPOSITORY / name, copy)
    if source == "wheel":
        run(*uv, "build", "--quiet", copy)
        (target,) = copy.glob("dist/*.whl")
    else:
        run("git", "init", "-q", copy)
        run("git", "add", ".", cwd=copy)
        run("git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "commit", "-qm", "All", cwd=copy)
        target = f"git+file://{copy}"
    run(*uv, "venv", "--python", sys.executable, venv)
    run(*uv, "pip", "install", "--python", venv, "--constraint", REPOSITORY / "constraints.txt", target)
    shutil.rmtree(copy)
    command = venv / "bin/agent-eval"
    run(command, "init")
    assert "The check passed" in run(command, "check", "--repeats", 0)
    assert "guide helps" in run(command, "run", "experiments/scripted.yaml", "--trials", 5)
    assert len(list(project.root.glob("results/*/report.html"))) == 1
