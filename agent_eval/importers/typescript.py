"""The literal values in a TypeScript file, read without running it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

MOST_DEPTH = 64

_TOKEN = re.compile(
    r"""\s+|//[^\n]*|/\*.*?(?:\*/|\Z)|(?P<token>'(?:[^'\\\n]|\\.)*+'?|"(?:[^"\\\n]|\\.)*+"?|[\w$]+(?:\.\d+)?|\S)""",
    re.DOTALL,
)
_TEMPLATE_PART = re.compile(r"(?:[^`\\$]|\\.|\$(?!\{))*+(`|\$\{|)", re.DOTALL)
_PATTERN = re.compile(r"/(?:[^/\\\n\[]|\\.|\[(?:[^\]\\\n]|\\.){0,200}+\]){1,500}+/")
_ESCAPE = re.compile(r"\\(?:u\{([0-9a-fA-F]{1,5})\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_CLOSERS = {"(": ")", "[": "]", "{": "}", "${": "}"}
_WORDS = {"true": True, "false": False, "null": None, "undefined": None}


@dataclass(frozen=True)
class Group:
    """What stands between two brackets."""

    opener: str
    parts: list["str | Group"]


Parts = list[str | Group]


@dataclass(frozen=True)
class Call:
    name: str
    arguments: list[Any]


@dataclass(frozen=True)
class Computed:
    """A value that only running the file would give."""

    parts: Parts


class Program:
    """Raises ValueError for a file whose brackets do not match."""

    def __init__(self, text: str) -> None:
        self._parts = _grouped(text)
        self._constants: dict[str, Any] = {}
        for index, part in enumerate(self._parts[:-1]):
            if part == "const" and isinstance(name := self._parts[index + 1], str):
                statement = self._statement(index + 2)
                self._constants[name] = self.value(statement[statement.index("=") + 1 :] if "=" in statement else [])

    def exported(self, name: str = "") -> dict[str, Any]:
        """The object that is the default export, or else a constant; as it is, or as a function's argument."""
        start = next((i for i, part in enumerate(self._parts) if part == "default"), None)
        value = self._constants.get(name) if start is None else self.value(self._statement(start + 1))
        value = value.arguments[0] if isinstance(value, Call) and value.arguments else value
        if not isinstance(value, dict):
            raise ValueError("it exports no object that is written out in full")
        return value

    def calls(self, parts: Parts) -> Iterator[Call]:
        """The outermost calls in a function's body."""
        for before, part in zip([None, *parts], parts, strict=False):
            if isinstance(part, Group):
                if part.opener == "(" and isinstance(before, str) and before.isidentifier() and before != "async":
                    yield Call(before, list(map(self.value, _split(part.parts))))
                else:
                    yield from self.calls(part.parts)

    def value(self, parts: Parts) -> Any:
        match parts:
            case [first, "as" | "satisfies", *_]:
                return self.value([first])
            case [str(word)]:
                return self._single(word)
            case [str(word), ".", "trim", Group("(", [])] if isinstance(text := self._single(word), str):
                return text.strip()
            case [Group("[", inner)]:
                return list(map(self.value, _split(inner)))
            case [Group("{", inner)]:
                return dict(map(self._entry, _split(inner)))
            case [str(name), Group("(", inner)]:
                return Call(name, list(map(self.value, _split(inner))))
        return Computed(parts)

    def _single(self, word: str) -> Any:
        if len(word) > 1 and word[0] in "'\"`" and word[-1] == word[0]:
            text = _ESCAPE.sub(_unescaped, word[1:-1])
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if re.fullmatch(r"\d[\d_]{0,20}(\.\d+)?", word):
            return (float if "." in word else int)(word.replace("_", ""))
        return _WORDS[word] if word in _WORDS else self._constants.get(word, Computed([word]))

    def _entry(self, parts: Parts) -> tuple[str, Any]:
        match parts:
            case [str(key), ":", *rest]:
                return key.strip("'\""), self.value(rest)
            case [str(key)]:
                return key, self._single(key)
            case ["async", str(key), *rest] | [str(key), *rest] if key.isidentifier():
                return key, Computed(rest)
        return "...", Computed(parts)

    def _statement(self, start: int) -> Parts:
        ends = (";", "const", "let", "export", "import", "function", "type")
        end = next((i for i in range(start, len(self._parts)) if self._parts[i] in ends), None)
        return self._parts[start:end]


def _unescaped(match: re.Match[str]) -> str:
    code = match[1] or match[2] or match[3]
    return chr(int(code, 16)) if code else _ESCAPED.get(match[4], match[4])


def _split(parts: Parts) -> list[Parts]:
    pieces: list[Parts] = [[]]
    for part in parts:
        if part == ",":
            pieces.append([])
        else:
            pieces[-1].append(part)
    return list(filter(None, pieces))


def _grouped(text: str) -> Parts:
    opened, at = [Group("", [])], 0
    while match := _TOKEN.match(text, at):
        token, at, parts = match["token"], match.end(), opened[-1].parts
        if token in (")", "]", "}"):
            if _CLOSERS.get(closed := opened.pop().opener) != token:
                raise ValueError(f"the {token} on line {text.count(chr(10), 0, at) + 1} closes nothing")
            token = "}" if closed == "${" else None
        if token in ("`", "}") and (rest := _TEMPLATE_PART.match(text, at)):
            opened[-1].parts.append(token + rest[0])
            token, at = "${" if rest[1] == "${" else None, rest.end()
        elif token == "/" and (not parts or parts[-1] in (*"=,:!&|?>", "return")):
            pattern = _PATTERN.match(text, at - 1)
            at = pattern.end() if pattern else at
        if token in _CLOSERS:
            opened[-1].parts.append(group := Group(token, []))
            opened.append(group)
        elif token:
            parts.append(token)
        if len(opened) > MOST_DEPTH:
            raise ValueError(f"it has more than {MOST_DEPTH} levels of brackets")
    if len(opened) > 1:
        raise ValueError(f"a {opened[-1].opener} is never closed")
    return opened[0].parts
