"""Values that a run may use and must never store."""

import json
import os
import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote

from agent_eval.core.errors import InputError

REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")

# A shorter value, such as "1" or "true", stands in ordinary output too, and masking it would corrupt the evidence.
SHORTEST = 6


class Secrets:
    """Files name a secret as `${NAME}`. Whatever was looked up here is masked in everything that is stored."""

    def __init__(self, known: Mapping[str, str] | None = None) -> None:
        """`known` is what another machine looked up."""
        self._known = dict(known or {})
        self._withheld = 0
        self._forms: tuple[bytes, ...] = ()
        self._lock = threading.Lock()
        for value in self._known.values():
            self.mask(value)

    def known(self) -> dict[str, str]:
        return dict(self._known)

    def withhold(self, value: str) -> str:
        """Keep a credential that a file spelt out in memory only, and give the reference that stands for it.

        Reading the same files again gives the same references, which is how a resumed run gets its credentials.
        """
        self._withheld += 1
        name = f"AGENT_EVAL_CREDENTIAL_{self._withheld}"
        self._known[name] = value
        self.mask(value.rpartition(" ")[2])
        return f"${{{name}}}"

    def get(self, name: str) -> str:
        value = self._known.get(name) or os.environ.get(name)
        if not value:
            raise InputError(f"the environment variable {name} is not set", f"Set it first: export {name}=...")
        self._known[name] = value
        self.mask(value)
        return value

    def expand(self, text: str) -> str:
        return REFERENCE.sub(lambda match: self.get(match[1]), text)

    def mask(self, value: str) -> None:
        if len(value) >= SHORTEST:
            forms = {form.encode() for form in (value, json.dumps(value)[1:-1], quote(value, safe=""))}
            with self._lock:
                self._forms = tuple(sorted({*self._forms, *forms}, key=len, reverse=True))

    def scrub(self, data: bytes) -> bytes:
        """Mask every secret. The length is kept, so that an archive stays readable."""
        for form in self._forms:
            data = data.replace(form, b"*" * len(form))
        return data

    def scrub_text(self, text: str) -> str:
        return self.scrub(text.encode(errors="replace")).decode()

    def scrub_stream(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Mask secrets that straddle two chunks too."""
        held = b""
        for chunk in chunks:
            data = self.scrub(held + chunk)
            cut = max(0, len(data) - len(self._forms[0])) if self._forms else len(data)
            yield data[:cut]
            held = data[cut:]
        yield held
