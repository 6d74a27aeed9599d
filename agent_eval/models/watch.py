"""Noticing known passages in model requests, however an agent wrapped or escaped them."""

import html
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
_ENTITY = re.compile(r"&(?:amp|lt|gt|quot|apos|#[0-9]{1,6}|#x[0-9a-fA-F]{1,5});")


def squeeze(text: str) -> bytes:
    """Text without white space, and without the JSON or XML escapes that it gains inside another document."""
    if "\\" in text:
        text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else "", text)
    if not text.isascii():
        # Joins the halves of escaped surrogate pairs.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if "&" in text:
        text = _ENTITY.sub(lambda found: html.unescape(found[0]), text)
    return text.encode().translate(None, b" \t\r\n\\")


class Watch:
    def __init__(self, passages: Mapping[str, Sequence[str]]) -> None:
        self.seen: set[str] = set()
        self._passages = {name: set(map(squeeze, texts)) - {b""} for name, texts in passages.items() if texts}
        self._last: Mapping[str, Any] = {}

    def scan(self, request: Mapping[str, Any]) -> None:
        """Each request repeats the one before, so only the parts that differ are read."""
        if self._passages.keys() - self.seen:
            fresh = [part for key, value in request.items() for part in _changed(value, self._last.get(key))]
            self.scan_text("\0".join(strings([part for part in fresh if not _is_models_own(part)])))
            self._last = request

    def scan_text(self, text: str) -> None:
        squeezed = squeeze(text)
        for name in self._passages.keys() - self.seen:
            if any(passage in squeezed for passage in self._passages[name]):
                self.seen.add(name)

    def disown(self, said: object) -> None:
        """A passage that the model wrote before it was shown it proves nothing, wherever it comes back."""
        if unseen := self._passages.keys() - self.seen:
            squeezed = squeeze("\0".join(strings(said)))
            for name in unseen:
                self._passages[name] = {passage for passage in self._passages[name] if passage not in squeezed}


def strings(value: object) -> Iterator[str]:
    """Every string among the values of a JSON document."""
    stack = [value]
    while stack:
        item = stack.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict | list):
            stack.extend(item.values() if isinstance(item, dict) else item)


def _is_models_own(part: object) -> bool:
    return isinstance(part, dict) and (part.get("role") in ("assistant", "model") or part.get("type") == "reasoning")


def _changed(new: object, old: object) -> list[object]:
    if isinstance(new, list) and isinstance(old, list):
        return [part for part, before in zip(new, old, strict=False) if part != before] + new[len(old) :]
    return [] if new == old else [new]
