"""The base of every value that is read from or written to a file."""

import hashlib

from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json


class Model(BaseModel):
    # Deferred building keeps start-up quick: a command pays only for the models it uses.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def digest(*parts: object) -> str:
    """A short content hash of anything that can be written as JSON."""
    return hashlib.sha256(to_json(parts)).hexdigest()[:24]
