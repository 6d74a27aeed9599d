"""Reading a YAML file into plain data, with the line of every value."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import yaml

from agent_eval.core.errors import InputError, Place

MOST_BYTES = 32 << 20
MOST_DEPTH = 64
MOST_VALUES = 3_000_000

Keys = tuple[str | int, ...]


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key '{key.value}' stands twice, and one would be ignored"
                    raise yaml.constructor.ConstructorError(None, None, problem, key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, KeyError):
            problem = f"this cannot be read as {node.tag.rpartition(':')[2]}"
            raise yaml.constructor.ConstructorError(None, None, problem, node.start_mark) from None


# Everything we read is stored as JSON later, so a date stays the text that was written, and bytes and sets are refused.
_Loader.add_constructor("tag:yaml.org,2002:binary", _Loader.yaml_constructors[None])
_Loader.add_constructor("tag:yaml.org,2002:set", _Loader.yaml_constructors[None])
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def read_yaml(raw: bytes, name: str) -> tuple[Any, yaml.Node | None]:
    """The data, and the nodes that know its lines."""
    if len(raw) > MOST_BYTES:
        raise InputError(f"the file is larger than {MOST_BYTES >> 20} MB", "Split it into several.", Place(name))
    try:
        _refuse_excess(raw, name)
        loader = _Loader(raw)
        node = loader.get_single_node()
        return (loader.construct_document(node) if node else None), node
    except yaml.reader.ReaderError as error:
        place = Place(name, raw.count(b"\n", 0, error.position) + 1)
        raise InputError(f"this is not UTF-8 text: {error.reason}", "Save the file as UTF-8.", place) from None
    except yaml.MarkedYAMLError as error:
        place = Place(name, error.problem_mark.line + 1 if error.problem_mark else None)
        cause = ", ".join(filter(None, (error.context, error.problem)))
        remedy = "Indent with spaces, and put text that holds ': ' or starts with a symbol in quotes."
        raise InputError(f"invalid YAML: {cause}", remedy, place) from None


def read_start(path: Path, name: str) -> bytes:
    """A file's bytes, or enough of them to know that it is too large."""
    try:
        with path.open("rb") as file:
            return file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", "Check the path.", Place(name)) from None


def _refuse_excess(raw: bytes, name: str) -> None:
    """Deep nesting would overflow the parser's stack, and nested aliases grow exponentially."""
    values = 0
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    for event in yaml.parse(raw, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            sizes[event.anchor] = MOST_VALUES  # An alias inside its own anchor never ends.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = values - start
        values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > MOST_DEPTH or values > MOST_VALUES:
            excess = f"{MOST_DEPTH} levels" if len(opened) > MOST_DEPTH else f"{MOST_VALUES:,} values, aliases counted"
            place = Place(name, event.start_mark.line + 1 if event.start_mark else None)
            raise InputError(f"the file has more than {excess}", "Simplify it, or split it.", place)


def follow(node: yaml.Node | None, keys: Sequence[str | int]) -> tuple[int, Keys]:
    """The line that the keys lead to, and those of them that the file has."""
    line, found = (node.start_mark.line if node else 0), []
    for key in keys:
        if isinstance(node, yaml.SequenceNode) and isinstance(key, int) and key < len(node.value):
            marked = node = node.value[key]
        elif isinstance(node, yaml.MappingNode) and (pairs := [p for p in node.value if p[0].value == str(key)]):
            marked, node = pairs[-1]
        else:
            continue
        line = marked.start_mark.line
        found.append(key)
    return line + 1, tuple(found)
