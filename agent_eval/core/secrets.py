"""Values that a run may use and must never store."""

import json
import os
import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple
from urllib.parse import quote

from agent_eval.core.errors import InputError

REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")

# A shorter value, such as "1" or "true", stands in ordinary output too, and masking it would corrupt the evidence.
SHORTEST = 6
MOST_MASKS = 100_000
"""Remembered for one file. Further secrets are masked for good."""


class Mask(NamedTuple):
    """Where a variable's value stood. It tells no more of the value than the asterisks do."""

    offset: int
    length: int
    variable: str
    spelling: int


def _spellings(value: str) -> list[bytes]:
    """The last word is the token of a header such as `Bearer TOKEN`."""
    texts = (value, value.rpartition(" ")[2])
    spelt = ((text, json.dumps(text)[1:-1], quote(text, safe="")) for text in texts if len(text) >= SHORTEST)
    return [spelling.encode() for spellings in spelt for spelling in spellings]


class Secrets:
    """Files name a secret as `${NAME}`. Whatever was looked up here is masked in everything that is stored."""

    def __init__(self, known: Mapping[str, str] | None = None) -> None:
        """`known` is what another machine looked up."""
        self._known = dict(known or {})
        self._withheld = 0
        self._forms: dict[bytes, tuple[str, int]] = {}
        self._lock = threading.Lock()
        for name, value in self._known.items():
            self.mask(value, name)

    def known(self) -> dict[str, str]:
        return dict(self._known)

    def withhold(self, value: str) -> str:
        """Keep a credential that a file spelt out in memory only, and give the reference that stands for it.

        Reading the same files again gives the same references, which is how a resumed run gets its credentials.
        """
        self._withheld += 1
        name = f"AGENT_EVAL_CREDENTIAL_{self._withheld}"
        self._known[name] = value
        self.mask(value, name)
        return f"${{{name}}}"

    def get(self, name: str) -> str:
        if not (value := self._find(name)):
            raise InputError(f"the environment variable {name} is not set", f"Set it first: export {name}=...")
        return value

    def expand(self, text: str) -> str:
        return REFERENCE.sub(lambda match: self.get(match[1]), text)

    def mask(self, value: str, variable: str = "") -> None:
        forms = {form: (variable, number) for number, form in enumerate(_spellings(value))}
        with self._lock:
            self._forms = forms | self._forms

    def with_pieces_of(self, texts: Iterable[bytes]) -> "Secrets":
        """Also masks any stretch of these texts, as a message leaves of a secret that it shortens or wraps."""
        stricter = Secrets()
        pieces = {text[at : at + SHORTEST] for text in texts for at in range(len(text) - SHORTEST + 1)}
        stricter._forms = dict.fromkeys(pieces, ("", 0)) | self._forms
        return stricter

    def masked_by(self, mask: Mask) -> bytes | None:
        """What stood there. None if the variable is not set now, or plainly has another value."""
        spellings = _spellings(self._find(mask.variable) or "")[mask.spelling :]
        return spellings[0] if spellings and len(spellings[0]) == mask.length else None

    def scrub(self, data: bytes) -> bytes:
        """Mask every secret. The length is kept, so that an archive stays readable."""
        return self._scrub(data, 0, [])

    def scrub_text(self, text: str) -> str:
        return self.scrub(text.encode(errors="replace")).decode(errors="replace")

    def scrub_stream(self, chunks: Iterable[bytes], masks: list[Mask]) -> Iterator[bytes]:
        """Mask secrets that straddle two chunks too, and add to `masks` where each stood."""
        held, offset = b"", 0
        for chunk in chunks:
            data = held + chunk
            cut = self._clear_of_secrets(data)
            yield self._scrub(data[:cut], offset, masks)
            held, offset = data[cut:], offset + cut
        yield self._scrub(held, offset, masks)

    def _clear_of_secrets(self, data: bytes) -> int:
        """A place near the end at which no secret is cut in two, whatever follows."""
        longest = max(map(len, self._forms), default=0)
        cut = max(len(data) - longest, 0)
        for _ in range(longest):  # Secrets may overlap, but a stream of nothing else must not be held whole.
            starts = (data.find(form, max(cut - len(form) + 1, 0), cut + len(form) - 1) for form in self._forms)
            if (earliest := min((start for start in starts if start >= 0), default=cut)) == cut:
                break
            cut = earliest
        return cut

    def _scrub(self, data: bytes, offset: int, masks: list[Mask]) -> bytes:
        present = {form: origin for form, origin in self._forms.items() if form in data}
        if not present:
            return data
        scrubbed = bytearray(data)
        for form, (variable, spelling) in present.items():
            for found in re.finditer(re.escape(form), data):
                scrubbed[found.start() : found.end()] = b"*" * len(form)
                if variable and len(masks) < MOST_MASKS:
                    masks.append(Mask(offset + found.start(), len(form), variable, spelling))
        return bytes(scrubbed)

    def _find(self, name: str) -> str | None:
        if name not in self._known and (value := os.environ.get(name)):
            self.mask(value, name)
            self._known[name] = value
        return self._known.get(name)
