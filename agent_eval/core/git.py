"""Asking the user's own repository about its history."""

import subprocess
from pathlib import Path


def ask_git(folder: Path, *arguments: str) -> str:
    """What git prints in a folder. Empty outside a repository, without git, or after ten seconds."""
    command = ["git", "--literal-pathspecs", "-c", "log.showSignature=false", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace")
