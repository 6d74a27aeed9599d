"""Which of an agent's changes are kept from the grading sandbox, because they could set up or replace the runner."""

import fnmatch
import re
import sys
from collections.abc import Callable

from agent_eval.kinds.workspace.scenario import Grader

# An interpreter that lives in the workspace, and what it runs as it starts.
_INTERPRETER = r"bin/(python[\d.]*|pytest|node|sh)|pyvenv\.cfg|[^/]*-packages/([^/]*\.pth|(_?pytest|pluggy)[^/]*(/.*)?)"
# Our own pytest runner reads none of these, but a command may.
_RUNNERS = (
    r"conftest\.py|\.?pytest\.(ini|toml)|(site|user)customize(\.pyc?|/.*)|[^/]*\.(dist|egg)-info/entry_points\.txt"
    r"|(vitest|jest|playwright|babel|postcss)\.(config|workspace|setup)\.[^/]*|vite\.config\.[^/]*|\.(mocharc|postcssrc)[^/]*"
    r"|\.npmrc|node_modules(/(\.bin|\.vite[^/]*|@?vitest|vite|@?jest[^/]*|mocha|chai|expect)(/.*)?)?"
)
_PYTEST_SETTINGS = re.compile(r"(^|/)(pyproject\.toml|setup\.cfg|tox\.ini)$")
_TASK_RUNNERS = {r"\bmake\b": "Makefile makefile GNUmakefile", r"\b(npm|pnpm|yarn) +(run|test)\b": "package.json"}
_STARTUP_MODULES = {*sys.stdlib_module_names, "pytest", "_pytest", "pluggy", "iniconfig", "pygments", "packaging", "py"}

Contents = Callable[[], tuple[bytes, bytes]]


class Guard:
    def __init__(self, grader: Grader) -> None:
        self._grader = grader
        command = grader.command or ""
        self._names = re.compile(rf"(^|/)({_INTERPRETER}{f'|{_RUNNERS}' if command else ''})$")
        self._scripts = {word.removeprefix("./") for word in _scripts(command)}
        self._scripts.update(*(files.split() for use, files in _TASK_RUNNERS.items() if re.search(use, command)))

    def holds_back(self, path: str, *, added: bool, contents: Contents) -> bool:
        """`contents` gives the file before and after."""
        if any(fnmatch.fnmatch(path, pattern) for pattern in self._grader.allow):
            return False
        if self._names.search(path) or path in self._scripts:
            return True
        if not self._grader.command:
            return False
        if _PYTEST_SETTINGS.search(path):
            before, after = map(_pytest_settings, contents())
            return before != after
        module = re.fullmatch(r"(\w+)(\.pyc?|/__init__\.pyc?)", path)
        return bool(added and module and module[1] in _STARTUP_MODULES)


def _scripts(command: str) -> list[str]:
    """The files that a command runs, as opposed to those that it hands to a program."""
    runners = r"(?:(?:ba)?sh|python[\d.]*|node|\.|source) +"
    return re.findall(rf"(?:^|[;&|(\n]) *(?:\w+=\S* +)*(?:{runners})?([\w./-]+)", command)


def _pytest_settings(text: bytes) -> list[bytes]:
    sections = re.split(rb"(?m)^(?=[ \t]*\[[^\n=,]*\][ \t]*\r?$)", text)
    return [section.strip() for section in sections if re.search(rb"\A[^\n]*pytest|pytest[\w.\"']* *=[^=]", section)]
