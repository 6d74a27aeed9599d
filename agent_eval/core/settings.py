"""Where this machine keeps what can be made again."""

import os
from pathlib import Path

import platformdirs


def cache_folder(*parts: str) -> Path:
    folder = Path(os.environ.get("AGENT_EVAL_CACHE") or platformdirs.user_cache_path("agent-eval")).absolute()
    # Fixtures and graders are kept here, and may be private.
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = folder.joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder
