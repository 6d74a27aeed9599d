"""Where this machine keeps what can be made again."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

import platformdirs

from agent_eval.core.files import replace_file


def cache_folder(*parts: str) -> Path:
    folder = Path(os.environ.get("AGENT_EVAL_CACHE") or platformdirs.user_cache_path("agent-eval")).absolute()
    # Fixtures and graders are kept here, and may be private.
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = folder.joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def remembered(group: str, key: str, make: Callable[[], bytes], worth_keeping: Callable[[bytes], bool] = bool) -> bytes:
    """What `make` gave for this key before, in any process, or else what it gives now."""
    path = cache_folder(group) / key
    with contextlib.suppress(FileNotFoundError):
        return path.read_bytes()
    data = make()
    if worth_keeping(data):
        replace_file(path, data)
    return data
