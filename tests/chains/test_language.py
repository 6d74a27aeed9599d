"""Expectations, conditions and schemas."""

import contextlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_eval.core.errors import InputError
from agent_eval.kinds.chain.conditions import condition
from agent_eval.kinds.chain.expectations import escaped, expectation
from agent_eval.kinds.chain.schemas import mismatches, seeded

NAN = float("nan")
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text("~a1 ,"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab"), inner, max_size=3),
    max_leaves=5,
)


def holds(written, reply):
    return expectation(written).holds(reply, "key", lambda pattern, text: (m := re.search(pattern, text)) and m[0])


@pytest.mark.parametrize(
    ("written", "met", "missed"),
    [
        (145, [145, 145.0], ["145", 146]),
        (1, [1], [True]),
        (True, [True], [1, "true"]),
        ([1, {"a": True}], [[1.0, {"a": True}]], [[1, {"a": 1}]]),
        (None, [None], [0, ""]),
        ("~~home", ["~home"], ["home", "~~home"]),
        ("~contains:Réf", ["a RÉFund", ["réf"], {"réf": 1}], ["ref", None]),
        ("~contains:null", [[None]], [None]),
        (r"~regex:^T-\d{2}$", ["T-12"], ["t-12", "T-123", None]),
        ("~regex:b*", ["", "a"], [None]),
        ("~gte:1", [1, 1.5, " 2 ", ["a"]], [0, True, None, NAN, "nan", "inf", "five", [], {"a": 1}]),
        ("~gt:1", [2], [1]),
        ("~lte:-0.5", [-0.5, "-1e3"], [0, False, NAN]),
        ("~lt:2", [1, []], [2, None]),
        ("~gt:9007199254740992", [9007199254740993], [9007199254740992]),
        ("~in:[ low , very high,2]", ["low", "very high", 2, 2.0, "2.0"], ["Low", "very", ["low"], None]),
        ("~in:[1,0]", [1], [True, False]),
        ("~in:[true,'a, b']", [True, "a, b"], [1, "a"]),
        ("~truthy", ["0", [0], -1, True], ["", [], {}, None, 0, 0.0, False]),
        ("~falsy", ["", [], {}, None, 0, False], ["false", [0]]),
    ],
)
def test_expectations(written, met, missed):
    assert [holds(written, {"key": value}) for value in met + missed] == [True] * len(met) + [False] * len(missed)
    assert holds(written, {}) == (written == "~falsy")


@pytest.mark.parametrize("written", ["~gre:1", "~", "~gte:x", "~gte", "~in:a,b", "~in:[]", "~regex:(", "~truthy:1"])
def test_a_faulty_operator_is_refused(written):
    with pytest.raises(InputError):
        expectation(written)


@given(VALUES)
def test_every_value_meets_its_own_exact_expectation(value):
    assert holds(escaped(value), {"key": value})


@given(st.sampled_from(["in:[", "in:", "gte:", "regex:", ""]), st.text("[],'\" a1.(-e"), VALUES)
def test_any_operator_text_is_understood_or_refused(name, rest, value):
    with contextlib.suppress(InputError):
        assert holds(f"~{name}{rest}", {"key": value}) in (True, False)


OUTPUT = {"count": 3, "tier": "gold", "ok": True, "none": None, "items": [{"id": 7}], "user": {"first-name": "Zoë"}}


@pytest.mark.parametrize(
    "text",
    [
        "count > 0",
        "-1 < count <= 3.0",
        "tier in ['gold', 'silver'] and ok",
        "ok == true and none == null",
        "not (count == 1 or tier != 'gold')",
        "len(items) == 1 and items[0].id == 7",
        "'oë' in user['first-name']",
        "none == null or none > 1",
    ],
)
def test_true_conditions(text):
    assert condition(text).holds(OUTPUT)


@pytest.mark.parametrize(
    "text", ["gone", "not gone", "gone != 1", "items[1].id", "tier > 1", "len(count)", "ok == 1", "tier.__class__"]
)
def test_false_conditions(text):
    assert not condition(text).holds(OUTPUT)


@pytest.mark.parametrize(
    "text", ["open('x')", "tier.upper()", "2 ** 99", "[x for x in items]", "count = 1", "not " * 60 + "ok", "a" * 2000]
)
def test_a_condition_is_not_code(text):
    with pytest.raises(InputError):
        condition(text)


@given(st.lists(st.sampled_from(["a", "a.b", "[0]", "len(a)", "1", "'a'", "-", "not", "in", "<", "==", "or"])), VALUES)
def test_any_condition_is_refused_or_decided(words, value):
    with contextlib.suppress(InputError):
        assert condition(" ".join(words)).holds({"a": value}) in (True, False)


def test_schemas():
    schema = {"n": "number", "i": "integer", "s": "string", "e": ("a", "b"), "l": "list", "o": "object", "x": "any"}
    assert not list(mismatches(schema, seeded(schema) | {"i": 2.0}))
    assert list(map(str, mismatches(schema, {"n": True, "i": 2.5, "s": None, "e": "c", "l": {}, "o": {}}))) == [
        "n is boolean, not number",
        "i is number, not integer",
        "s is null, not string",
        "e is 'c', not one of a, b",
        "l is object, not list",
        "x is missing",
    ]
