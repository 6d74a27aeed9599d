"""Grading with pytest, in an image that may not have it."""

import functools
import importlib.metadata
import importlib.util
import json
import secrets
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from agent_eval import __version__
from agent_eval.core.model import digest
from agent_eval.core.settings import cache_folder
from agent_eval.core.text import Capture
from agent_eval.kinds.workspace.results import Results, Status, cut_short, worst
from agent_eval.sandbox.protocol import TOOLS, Sandbox, Setup, Unpack
from agent_eval.spec.store import Store

GRADER = "/tmp/grader"
_PYTEST = f"{TOOLS}/pytest"
COMMANDS = f"{TOOLS}/fallback"
_MODULES = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")
_PYTHON = '"$(command -v python3 || command -v python || echo python3)"'
_RUN = (
    f"{_PYTHON} -I -S -c "
    f"'import sys; sys.path.append(sys.argv[1]); import pytest_main; pytest_main.main(*sys.argv[2:])' "
    f"{TOOLS} {GRADER} {_PYTEST}"
)
# Last on Python's path, so that a grader's own command finds pytest too and any other copy comes first.
_OFFER = (
    f"for place in $({_PYTHON} -c 'import site; print(site.getsitepackages()[0], site.getusersitepackages())'); do "
    f"mkdir -p $place && echo {_PYTEST} >$place/~agent-eval-pytest.pth && break; done; "
    f"mkdir {COMMANDS}; echo 'exec {_PYTHON} -m pytest \"$@\"' >{COMMANDS}/pytest; chmod +x {COMMANDS}/pytest"
)


@functools.cache
def _our_pytest() -> Path:
    """An archive of the harness's own pytest, which is pure Python, and of the program that starts it."""
    main = Path(__file__).with_name("pytest_main.py").read_bytes()
    versions = [importlib.metadata.version(name) for name in _MODULES if name not in ("_pytest", "py")]
    target = cache_folder("pytest") / f"{digest(__version__, versions, main.hex())}.tar"
    if not target.exists():
        pluggy = f"Metadata-Version: 2.1\nName: pluggy\nVersion: {importlib.metadata.version('pluggy')}\n"
        files = {"pytest_main.py": main, "pytest/pluggy.dist-info/METADATA": pluggy.encode()}
        for spec in map(importlib.util.find_spec, _MODULES):
            origin = Path(spec.origin if spec and spec.origin else "")
            top = origin.parent if origin.name == "__init__.py" else origin
            files |= {f"pytest/{p.relative_to(top.parent)}": p.read_bytes() for p in (origin, *top.rglob("*.py"))}
        store = Store()
        store.link(store.add("pytest", files), target)
    return target


def pytest_steps() -> list[Unpack | Setup]:
    """A first run leaves bytecode in the image, which every grading would otherwise compile again."""
    test = f"mkdir {GRADER} && echo 'def test(): assert 1 == 2' >{GRADER}/test_it.py"
    return [Unpack(_our_pytest(), TOOLS), Setup(f"{_OFFER}; {test} && {_RUN} </dev/null; rm -rf {GRADER}")]


def run_pytest(sandbox: Sandbox, files: Path, env: Mapping[str, str], timeout: float) -> Results:
    with files.open("rb") as archive:
        sandbox.unpack(archive, GRADER)
    word, log, channel = secrets.token_hex(8), Capture(), Capture(64 << 20)
    ended = sandbox.run(
        f"exec {_RUN}", timeout=timeout, stdin=f"{word}\n".encode(), env=env, stdout=log.write, stderr=channel.write
    )
    tests: dict[str, tuple[Status, str]] = {}
    unfinished: Counter[str] = Counter()
    problems, output = [], log.text()
    for line in filter(None, channel.text().split("\n")):
        if not (line.startswith(word) and line.endswith("}")):
            output += f"{line}\n"
            continue
        event = json.loads(line.removeprefix(word))
        unfinished.update(event.get("tests", ()))
        unfinished[event.get("finished", "")] -= 1
        if "test" in event:
            tests[event["test"]] = worst(tests.get(event["test"]), (event["status"], event["message"]))
        elif "problem" in event:
            problems.append(f"the tests could not be loaded: {_last_error(event['problem'])}")
        elif "tampered" in event:
            return Results(problem="the code under test interfered with the test runner", log=output)
    if +unfinished or not (tests or problems):
        problems.append(cut_short(ended, timeout, _last_error(output)))
    whole = {test: outcome for test, outcome in tests.items() if unfinished[test] <= 0 or outcome[0] == "failed"}
    return Results(tests=whole, problem="; ".join(dict.fromkeys(problems)), log=output, seconds=ended.seconds)


def _last_error(text: str) -> str:
    lines = text.strip().splitlines() or [""]
    return next((line[1:].strip() for line in reversed(lines) if line.startswith("E ")), lines[-1])
