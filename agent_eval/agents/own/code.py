"""Pinning code from a working directory, and running exactly what was pinned."""

import contextlib
import dataclasses
import importlib.util
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterable
from pathlib import Path

from agent_eval.agents.own.sources import IMPORT_FOLDERS, module_files, module_of, reached
from agent_eval.agents.workers.pool import Pool
from agent_eval.agents.workers.worker import Setup
from agent_eval.core.pins import Pin
from agent_eval.spec.store import Store

_LOOK_SECONDS = 0.05


def pin_code(store: Store, root: Path, names: Iterable[str], files: Iterable[Path] = ()) -> Pin:
    """Keep what each `module:name` and each file reaches under `root`, an absolute path that the pin remembers."""
    starts = [*files, *(file for name in names for file in module_files(root, module_of(name)))]
    with tempfile.TemporaryDirectory() as scratch:
        for file in reached(root, starts):
            target = Path(scratch, file.relative_to(root))
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, target)
        return store.pin(Path(scratch), str(root)).model_copy(update={"name": "code"})


def root_of(names: Iterable[str], folders: Iterable[Path]) -> Path:
    """The first folder that holds one of the modules, or else the working directory."""
    modules = list(map(module_of, names))
    return next((root for root in folders for module in modules if any(module_files(root, module))), Path.cwd())


class PinnedCode:
    """Workers on pinned code.

    They run in the working directory for as long as it holds that code, as the user would run it, and otherwise in a
    copy. A copy has links to the rest of `home`, such as .env and databases. The setup's `path` is relative to either.
    """

    def __init__(self, store: Store, pin: Pin, setup: Setup, home: Pin | None = None) -> None:
        self._frozen = store.folder(pin)
        self._names = [file.relative_to(self._frozen) for file in self._frozen.rglob("*") if file.is_file()]
        self._source, self._home = Path(pin.source), Path((home or pin).source)
        self._setup = setup
        self._lock = threading.Lock()
        self._stack = contextlib.ExitStack()
        self._looked = 0.0
        self._seen: dict[Path, tuple[int, int]] = {}
        self._in_place = self._source.is_absolute() and self._source.is_dir() and self._unchanged()
        self._pool = self._open(self._working() if self._in_place else self._copy())

    def pool(self) -> Pool:
        """Ask for each trial: the files may be edited while a run goes on."""
        if self._in_place and time.monotonic() - self._looked > _LOOK_SECONDS:
            with self._lock:
                if self._in_place and time.monotonic() - self._looked > _LOOK_SECONDS and not self._unchanged():
                    self._pool = self._open(self._copy())
                    self._in_place = False
                self._looked = time.monotonic()
        return self._pool

    def close(self) -> None:
        with self._lock:
            self._in_place = False
            self._stack.close()

    def _unchanged(self) -> bool:
        try:
            for name in self._names:
                status = os.stat(file := os.path.join(self._source, name))
                if self._seen.get(name) != (seen := (status.st_ctime_ns, status.st_size)):
                    if Path(file).read_bytes() != (self._frozen / name).read_bytes():
                        return False
                    self._seen[name] = seen
        except OSError:
            return False
        return True

    def _working(self) -> Path:
        # Python takes bytecode for current when its source has the same size and was saved in the same second.
        for file in (self._source / name for name in self._names if name.suffix == ".py"):
            with contextlib.suppress(OSError):
                if os.path.getmtime(cached := importlib.util.cache_from_source(str(file))) < file.stat().st_mtime:
                    os.remove(cached)
        return self._source

    def _copy(self) -> Path:
        copy = Path(self._stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        shutil.copytree(self._frozen, copy, symlinks=True, dirs_exist_ok=True)
        for folder in {Path(), *(parent for name in self._names for parent in name.parents)}:
            for entry in (self._home / folder).glob("*") if self._home.is_absolute() else ():
                code = entry.suffix == ".py" or entry.name in ("__pycache__", ".git", "src")
                if not (code or any(entry.glob("*.py")) or os.path.lexists(copy / folder / entry.name)):
                    (copy / folder / entry.name).symlink_to(entry)
        return copy

    def _open(self, folder: Path) -> Pool:
        path = [folder / name for name in (*map(str, self._setup.path), *IMPORT_FOLDERS) if (folder / name).is_dir()]
        env = dict(self._setup.env)
        if folder != self._source:
            # Otherwise a command's Python, or an editable install, would import the working files after all.
            inherited = [Path(os.path.abspath(p)) for p in os.environ.get("PYTHONPATH", "").split(os.pathsep) if p]
            moved = [folder / p.relative_to(self._home) if p.is_relative_to(self._home) else p for p in inherited]
            env.setdefault("PYTHONPATH", os.pathsep.join(map(str, [*path, *moved])))
        return self._stack.enter_context(Pool(dataclasses.replace(self._setup, path=path, cwd=folder, env=env)))
