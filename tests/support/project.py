"""A scratch project, and the installed command run inside it."""

import csv
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

COMMAND = [str(Path(sys.executable).with_name("agent-eval"))]
REPOSITORY = Path(__file__).parents[2]


class Project:
    def __init__(self, root):
        self.root = root

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
        return self

    def table(self, name="trials", run="out"):
        with (self.root / run / f"{name}.csv").open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty folder, which is also the working directory."""
    root = tmp_path / "project"
    root.mkdir()
    monkeypatch.chdir(root)
    return Project(root)


@pytest.fixture
def cli():
    """Run the command in the working directory, and insist on an exit code."""

    def run(*arguments, code=0):
        result = subprocess.run(
            [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=900, check=False
        )
        assert result.returncode == code, f"exit {result.returncode}\n{result.stdout}\n{result.stderr}"
        assert "Traceback (most recent call last)" not in result.stderr
        return result

    return run
