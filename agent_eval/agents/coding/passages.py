"""The passages by which a treatment's parts are known in a model request."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from agent_eval.agents.coding.documents import split
from agent_eval.agents.coding.treatment import INSTRUCTIONS, CodingTreatment
from agent_eval.core.pins import Pin
from agent_eval.models.watch import squeeze
from agent_eval.spec.store import Store

SHORTEST = 16
"""Characters, white space aside. Anything shorter turns up by chance."""
MOST = 12
"""Passages watched for one text, since each costs a search of every request."""
MOST_CONSIDERED = 400
"""Passages of one text that are looked for in the fixture, to find those that tell arms apart."""
LISTED = 80
"""Characters of a description that every agent shows."""
OPENING = 3
MOST_FILES = 20

# Agents drop comments, and replace imports, variables and inline commands.
_COMMENT = re.compile(r"<!--.*?(-->|\Z)", re.DOTALL)
_REPLACED = re.compile(r"(?<!\S)@\S+|\$\{?\w+\}?|!`[^`\n]*`")
_BREAK = re.compile(r"\n|(?<=[.!?])\s|(?<=[。\uff01\uff1f])")


class Part(NamedTuple):
    """One text of a treatment."""

    kind: Literal["instructions", "on demand", "file"]
    listing: tuple[str, ...]
    """Shown to the model unasked, for a skill or sub-agent that is loaded on demand."""
    body: tuple[str, ...]

    def only(self, keep: Callable[[str], bool]) -> "Part":
        return Part(self.kind, tuple(filter(keep, self.listing)), tuple(filter(keep, self.body)))

    def sampled(self, most: int = MOST) -> "Part":
        """An agent may read only the start of a skill, so that is what tells whether it was loaded."""
        spread = self.body[:: len(self.body) // most + 1]
        return self._replace(body=self.body[:OPENING] if self.kind == "on demand" else spread)


def parts_of(treatment: CodingTreatment, store: Store) -> Iterator[Part]:
    for label, text in treatment.texts(store).items():
        fields, body = split(text)
        if label == INSTRUCTIONS:
            yield Part("instructions", (), passages(body)).sampled(MOST_CONSIDERED)
        else:
            listing = passages(str(fields.get("description") or "")[:LISTED])
            yield Part("on demand", listing, passages(body)[:MOST_CONSIDERED])
    if treatment.files:
        prose = [data for name, data in store.files(treatment.files) if data and name.endswith((".md", ".txt", ".rst"))]
        for data in prose[:MOST_FILES]:
            yield Part("file", (), passages(data.decode("utf-8-sig", "replace"))).sampled()


def passages(text: str) -> tuple[str, ...]:
    """Its sentences, none across a line's end, where a tool may put a number. Short ones only if there is no other."""
    pieces = _BREAK.split(_REPLACED.sub("\n", _COMMENT.sub("\n", text)))
    found = tuple(dict.fromkeys(filter(None, (piece.strip().lstrip("#*->+ ") for piece in pieces))))
    return tuple(filter(is_distinctive, found)) or found


def is_distinctive(passage: str) -> bool:
    return len(squeeze(passage)) >= SHORTEST


def texts_in(pins: Iterable[Pin], store: Store) -> Iterator[str]:
    for pin in pins:
        yield from (data.decode(errors="replace") for _, data in store.files(pin) if data and b"\0" not in data)


def standing_in(texts: Iterable[str], candidates: Iterable[str]) -> set[str]:
    """Those of the passages that one of the texts holds."""
    left = {passage: squeeze(passage) for passage in candidates}
    found: set[str] = set()
    for text in map(squeeze, texts if left else ()):
        found.update(passage for passage, squeezed in left.items() if squeezed in text)
    return found
