"""Writing the recording of a live run, with the standard library only."""

import os
import time

IN_TRIAL = "AGENT_EVAL_TRIAL"
"""Set for a trial's code, and so for any program that it starts."""


def save_recording(folder: str | os.PathLike[str], trace: bytes) -> str:
    """Keep a trace, given as JSON, in a file that is whole or absent. Gives its session id; ids sort by time."""
    now = time.time()
    session = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{int(now % 1 * 1e6):06d}{os.urandom(2).hex()}"
    at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now))
    trial = "true" if IN_TRIAL in os.environ else "false"
    os.makedirs(folder, exist_ok=True)
    path = os.path.join(folder, f"{session}.json")
    # It holds what real users said.
    with open(os.open(f"{path}.partial", os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.write(f'{{"session_id": "{session}", "at": "{at}", "trial": {trial}, "trace": '.encode() + trace + b"}\n")
    os.replace(f"{path}.partial", path)
    return session
