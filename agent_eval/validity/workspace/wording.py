"""Comparing texts by their words, in time that grows with their length."""

import functools
import re
import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from agent_eval.core.errors import Place
from agent_eval.spec.prose import FRONT_MATTER

Words = tuple[bytes, ...]

_KEPT = (string.ascii_letters + string.digits + "_").encode()
_FOLDED = bytes(byte if byte in _KEPT or byte > 127 else 32 for byte in range(256)).lower()
_SMALL = frozenset(
    """a about after all also always an and any are as at be been before both but by can could do does each either else
    every for from has have here how i if in into is it its may me more must my need needs never no not of on one only
    or other our out own per please shall should so some such than that the their them then there these they this those
    to up us use used uses using via was we were what when where whether which while who will with would you your
    """.split()  # noqa: SIM905
)
_TERM = re.compile(r"[^\W\d]\w+")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|(?<!s)s)$")
_NAME = re.compile(r"(?<=`)\w+(?=`)|\b\w+(?=\()|\b[A-Za-z][A-Za-z0-9]*_\w+|\b[A-Za-z][a-z0-9]+[A-Z]\w*")
_FENCE = re.compile(r"\s*(```|~~~)")
_BULLET = re.compile(r"\s*(?:[-*+•]|\d+[.)])\s+(?:\[.\]\s+)?")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s")
_ADDRESS = re.compile(r"\bhttps?://\S+")


def words(text: str) -> list[bytes]:
    """Every word in lower case, whatever stands between them. Quick enough for a whole fixture."""
    # In a source map or a notebook, line ends are spelt out.
    return text.encode().replace(b"\\n", b" ").translate(_FOLDED).split()


def runs(sequence: Sequence[bytes], length: int) -> Iterator[Words]:
    return zip(*(sequence[start:] for start in range(length)), strict=False)


def terms(text: str) -> list[str]:
    """The words that carry meaning, without their endings."""
    return [_stem(word) for word in _TERM.findall(text.lower()) if word not in _SMALL]


@functools.lru_cache(1 << 16)
def _stem(word: str) -> str:
    return _ENDING.sub("", word)


def code_names(text: str) -> set[str]:
    """The words that are written as code, not as English."""
    return set(_NAME.findall(text))


def quoted(text: str) -> str:
    text = " ".join(text.split())
    return f'"{text}"' if len(text) <= 120 else f'"{text[:117]}..."'


@dataclass(frozen=True)
class Sentence:
    text: str
    place: Place
    bullet: bool = False


@dataclass(frozen=True)
class File:
    name: str
    """The path inside its fixture, treatment or solution."""
    shown: str
    text: str

    def place(self, offset: int) -> Place:
        return Place(self.shown, self.text.count("\n", 0, offset) + 1)

    def place_of_word(self, index: int) -> Place:
        for number, line in enumerate(self.text.split("\n"), 1):
            if (index := index - len(words(line))) < 0:
                return Place(self.shown, number)
        return Place(self.shown)

    def sentences(self) -> Iterator[Sentence]:
        """Its prose, read as Markdown. Front matter, headings, tables and code are no part of that."""
        for start, paragraph in self._paragraphs():
            bullet = _BULLET.match(paragraph)
            line = start + (bullet[0].count("\n") if bullet else 0)
            for index, text in enumerate(_SENTENCE_END.split(paragraph[bullet.end() if bullet else 0 :])):
                place = Place(self.shown, line + text.startswith("\n"))
                yield Sentence(_ADDRESS.sub("", text), place, bool(bullet) and not index)
                line += text.count("\n")

    def _paragraphs(self) -> Iterator[tuple[int, str]]:
        skipped = front[0].count("\n") if (front := FRONT_MATTER.match(self.text)) else 0
        start, lines, fenced = 0, list[str](), False
        for number, line in enumerate([*self.text.split("\n")[skipped:], ""], skipped + 1):
            fence = bool(_FENCE.match(line))
            fenced ^= fence
            prose = not (fenced or fence) and line.lstrip()[:1] not in ("", "#", "|")
            if lines and (not prose or _BULLET.match(line)):
                # The space keeps each line's end apart from the gap at which sentences are split.
                yield start, " \n".join(lines)
                lines = []
            if prose:
                start = start if lines else number
                lines.append(line.rstrip())
