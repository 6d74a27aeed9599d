"""Adding files to a project without replacing any."""

import filecmp
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from agent_eval.importers.source import refusal


def write(files: Mapping[Path, Path | str]) -> None:
    """Each is a file or link to copy, or a text. Nothing is written if any would replace a different one."""
    missing = {path: content for path, content in files.items() if not os.path.lexists(path)}
    for path, content in files.items():
        if path not in missing and not same(path, content):
            raise refusal(path, "this file would be replaced", "Move it away, or choose another name.")
    for path, content in missing.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_bytes(content.encode(errors="replace"))
        else:
            shutil.copy(content, path, follow_symlinks=False)


def same(path: Path, content: Path | str | None) -> bool:
    if isinstance(content, Path) and content.is_symlink():
        return path.is_symlink() and path.readlink() == content.readlink()
    if content is None or not path.is_file():
        return False
    if isinstance(content, str):
        return path.read_bytes() == content.encode(errors="replace")
    return filecmp.cmp(path, content, shallow=False)
