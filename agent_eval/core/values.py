"""Comparing what an agent gave with what was expected."""

from collections.abc import Mapping


def same(one: object, other: object) -> bool:
    """Equality of JSON data, at any depth: 2 equals 2.0, and a boolean equals only a boolean."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return isinstance(one, bool) == isinstance(other, bool) and one == other


def holds(given: Mapping[str, object], expected: Mapping[str, object]) -> bool:
    """Whether every expected key is there with the same value. Other keys do not matter."""
    return all(key in given and same(given[key], value) for key, value in expected.items())
