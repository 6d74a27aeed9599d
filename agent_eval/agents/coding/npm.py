"""Fetching an agent with this machine's own npm, so that the user's registry, proxy and certificates apply."""

import json
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from filelock import FileLock

from agent_eval.agents.coding.program import Platform
from agent_eval.core.errors import FatalError, InputError
from agent_eval.core.files import replace_file, replacing
from agent_eval.core.model import digest
from agent_eval.core.settings import cache_folder
from agent_eval.core.text import clip, printable

SECONDS = 1800

_EXACT = re.compile(r"\d+\.\d+\.\d+(-[\w.-]+)?")
_LOGIN = re.compile(r"(?<=://)[^/\s]+@")


def exact_version(package: str, wanted: str, say: Callable[[str], None]) -> str:
    """A tag or range is looked up each time. Offline, it means what it meant last."""
    if _EXACT.fullmatch(wanted):
        return wanted
    last = cache_folder("agents") / f"{digest(package, wanted)}.version"
    try:
        answer = _npm("view", "--json", "--fetch-retries=0", "--", f"{package}@{wanted}", "version")
    except FatalError:
        if not last.exists():
            raise
        say(f"npm cannot be asked, so {package}@{wanted} is taken to be {last.read_text()} as before")
        return last.read_text()
    if not (found := json.loads(answer or "[]")):
        raise _no_such(f"{package}@{wanted}")
    versions = [found] if isinstance(found, str) else found
    version: str = max(versions, key=lambda text: [*map(int, re.findall(r"\d+", text))])
    replace_file(last, version.encode())
    return version


def archive(spec: str, platform: Platform, executable: str, *, native: bool, say: Callable[[str], None]) -> Path:
    """A tar of node_modules, made once. For a native executable, it has only the package that holds that."""

    def fill(scratch: Path) -> Mapping[str, Path]:
        say(f"Installing {spec} for linux-{platform.cpu}, once")
        target = ("--os=linux", f"--cpu={platform.cpu}", f"--libc={platform.libc}", f"--prefix={scratch}")
        plain = ("--ignore-scripts", "--include=optional", "--no-global", "--no-audit", "--no-fund")
        _npm("install", *target, *plain, "--install-strategy=hoisted", "--", spec)
        if not (scratch / "node_modules" / executable).is_file():
            remedy = "Choose another `version`. For another platform than this machine's, npm must be 10.2 or later."
            raise InputError(f"{spec} came without {executable}", remedy)
        package = executable.split("/")[: 2 if executable.startswith("@") else 1]
        kept = Path("node_modules", *(package if native else ()))
        return {str(kept): scratch / kept}

    return packed(digest(spec, platform, executable), fill)


def packed(key: str, fill: Callable[[Path], Mapping[str, Path]]) -> Path:
    """A cached tar of what `fill` names, which may make it in the scratch folder that it is given."""
    target = cache_folder("agents") / f"{key}.tar"
    with FileLock(target.with_suffix(".lock")):
        if not target.exists():
            with (
                tempfile.TemporaryDirectory(dir=target.parent) as scratch,
                replacing(target) as draft,
                tarfile.open(draft, "w", format=tarfile.GNU_FORMAT) as packing,
            ):
                for name, path in fill(Path(scratch)).items():
                    packing.add(path, name)
    return target


def _npm(*arguments: str) -> str:
    if not (npm := shutil.which("npm")):
        raise FatalError("installing this agent takes npm, which is not on PATH", "Install Node.js, which brings npm.")
    try:
        ended = subprocess.run(
            [npm, "--no-update-notifier", *arguments],
            cwd=cache_folder("agents"),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise FatalError(f"npm took more than {SECONDS:,} seconds", "Check the network, and try again.") from None
    spec = arguments[arguments.index("--") + 1]
    if ended.returncode and re.search(r"\b(ETARGET|E404)\b", ended.stderr):
        raise _no_such(spec)
    if ended.returncode:
        said = printable(clip(_LOGIN.sub("", ended.stderr).strip(), 800))
        raise FatalError(
            f"npm could not get {spec}:\n{said}", f"Check your npm settings until `npm view {spec}` works."
        )
    return ended.stdout


def _no_such(spec: str) -> InputError:
    return InputError(f"npm knows no {spec}", "Correct `version`, or leave it out for the one that was tested.")
