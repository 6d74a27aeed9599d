"""Choosing where agents run. None is ever run unconfined."""

from collections.abc import Callable, Sequence
from pathlib import Path

from agent_eval.sandbox.protocol import Backend


def choose_backend(
    choice: str, *, own_image: bool, owner: str, hidden: Sequence[Path], say: Callable[[str], None]
) -> Backend:
    from agent_eval.sandbox.containers import DockerBackend
    from agent_eval.sandbox.engine import Engine

    return DockerBackend(Engine(), owner)
