"""Which files of a working directory make up some Python: what it imports, and the prompts and data that it names.

The code is read, never run. Nothing else in the folder is looked at, so results, environments and suites stay out.
"""

import ast
import itertools
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

IMPORT_FOLDERS = ("", "src")
DATA = {".md", ".txt", ".prompt", ".j2", ".jinja", ".jinja2", ".json", ".yaml", ".yml", ".toml", ".xml", ".csv"}
LARGEST_DATA = 1 << 20
MOST_IN_FOLDER = 500

_NOT_THE_AGENT = {"results", "scenarios", "experiments", "versions", "venv", "node_modules", "site-packages"}
_SECRET_NAME = re.compile(r"secret|credential|passw|(?<![a-z])(api)?(key|token)s?(?![a-z])", re.IGNORECASE)
_SECRET_OR_SUITE = re.compile(
    rb"""(api.?key|secret|token|password|private.key)["']?\s*[:=]\s*["']?[\w./+-]{8}|^(scenarios|caller):""",
    re.IGNORECASE | re.MULTILINE,
)
_PATH_CALLS = {"Path", "join", "joinpath", "listdir", "FileSystemLoader"}


def module_of(name: str) -> str:
    return name.partition(":")[0] if ":" in name else name.rpartition(".")[0]


def module_files(root: Path, module: str, beside: Path | None = None) -> Iterator[Path]:
    """The files under `root` that importing a module runs, its packages' first."""
    searched = [root / folder for folder in IMPORT_FOLDERS] + list(filter(None, [beside]))
    for entry in filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)):
        searched.append(Path(os.path.abspath(entry)))
    for folder in searched:
        if folder.is_relative_to(root) and "site-packages" not in folder.parts:
            yield from _along(folder, module)


def _along(folder: Path, module: str) -> Iterator[Path]:
    path = folder
    for part in filter(str.isidentifier, module.split(".")):
        path /= part
        yield from filter(os.path.isfile, (path / "__init__.py", path.with_suffix(".py")))


def reached(root: Path, starts: Iterable[Path]) -> set[Path]:
    """These files, and all under `root` that the Python among them leads to."""
    found: set[Path] = set()
    waiting = list(starts)
    while waiting:
        file = Path(os.path.normpath(waiting.pop()))
        if file not in found and file.is_relative_to(root):
            found.add(file)
            nodes = _nodes(file) if file.suffix == ".py" else []
            waiting += [*_imported(root, file, nodes), *_data(root, file, nodes)]
    return found


def _nodes(file: Path) -> list[ast.AST]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(ast.walk(ast.parse(file.read_bytes())))
    except (SyntaxError, ValueError, RecursionError):  # Importing it will say what is wrong.
        return []


def _imported(root: Path, file: Path, nodes: list[ast.AST]) -> Iterator[Path]:
    packaged = (file.parent / "__init__.py").exists()
    beside = None if packaged else file.parent
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from module_files(root, alias.name, beside)
        elif isinstance(node, ast.ImportFrom):
            for module in (f"{node.module or ''}.{alias.name}" for alias in node.names):
                above = file.parent.joinpath(*[".."] * (node.level - 1))
                yield from _along(above, module) if node.level else module_files(root, module, beside)
        elif isinstance(node, ast.Call) and _called(node) in ("import_module", "__import__"):
            for text in _texts(node):
                yield from module_files(root, text, beside)
            if packaged:  # A name that is computed may be any of the package's.
                yield from file.parent.rglob("*.py")


def _data(root: Path, file: Path, nodes: list[ast.AST]) -> Iterator[Path]:
    joined = {text for node in nodes if _builds_path(node) for text in _texts(node)}
    named = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    written = _written(nodes)
    for text in named - written:
        if not re.fullmatch(r"[\w./ -]{1,200}", text) or not text.strip("./ "):
            continue
        for path in {Path(os.path.normpath(base / text)) for base in (root, file.parent, file.parent.parent)}:
            inside = [path]
            if (text in joined or "/" in text) and os.path.isdir(path) and not file.is_relative_to(path):
                inside = list(itertools.islice(path.rglob("*"), MOST_IN_FOLDER + 1)) if _may_hold(root, path) else []
            if len(inside) <= MOST_IN_FOLDER:
                yield from (found for found in inside if found.name not in written and _is_data(root, found))


def _written(nodes: list[ast.AST]) -> set[str]:
    """The names of files that the code writes, which change with every run."""
    targets = [part for node in nodes if isinstance(node, ast.Call) for part in _write_targets(node)]
    variables = {_name(inner) for target in targets for inner in ast.walk(target)} - {"", "Path", "self", "open"}
    assigned = [n.value for n in nodes if isinstance(n, ast.Assign) and _name(n.targets[0]) in variables]
    return {text for node in (*targets, *assigned) for text in _texts(node)}


def _write_targets(call: ast.Call) -> list[ast.expr]:
    if _called(call) in ("write_text", "write_bytes", "touch"):
        return [call.func]
    writes = _called(call) == "open" and any(re.fullmatch(r"[wax][bt+]*|r[bt]?\+b?", text) for text in _texts(call))
    return [call.func, *call.args[:1]] if writes else []


def _builds_path(node: ast.AST) -> bool:
    divides = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div)
    return divides or (isinstance(node, ast.Call) and _called(node) in _PATH_CALLS)


def _called(call: ast.Call) -> str:
    return _name(call.func)


def _name(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _texts(node: ast.AST) -> list[str]:
    return [inner.value for inner in ast.walk(node) if isinstance(inner, ast.Constant) and isinstance(inner.value, str)]


def _may_hold(root: Path, path: Path) -> bool:
    return path.is_relative_to(root) and not any(
        part[0] == "." or part in _NOT_THE_AGENT or _SECRET_NAME.search(part) for part in path.relative_to(root).parts
    )


def _is_data(root: Path, path: Path) -> bool:
    if path.suffix not in DATA or not _may_hold(root, path) or not os.path.isfile(path):
        return False
    return path.stat().st_size <= LARGEST_DATA and not _SECRET_OR_SUITE.search(path.read_bytes())
