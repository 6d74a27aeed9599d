import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from agent_eval.core.errors import InputError
from agent_eval.spec.yaml_file import follow, read_yaml

words = st.text("abcé ", min_size=1, max_size=6)
documents = st.recursive(
    st.none() | st.integers() | words, lambda inner: st.lists(inner) | st.dictionaries(words, inner)
)


@given(documents, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.sampled_from(["\n", "\r\n"]))
def test_a_file_reads_the_same_however_it_was_saved(data, encoding, newline):
    text = "\n\n" + yaml.safe_dump(data, allow_unicode=True)
    assert read_yaml(text.replace("\n", newline).encode(encoding), "f")[0] == data


@given(st.text("a:-[]{}&*!<>|'\"#?,0. \n\t", max_size=25))
def test_any_text_gives_data_or_an_error_with_a_place(text):
    try:
        read_yaml(text.encode(), "f")
    except InputError as error:
        assert error.place.file == "f"


def test_keys_lead_to_lines():
    _, node = read_yaml(b"a: 1\nb:\n  - x\n  - c: 2\n    d: 3\n", "f")
    assert follow(node, ("b", 1, "union-branch", "d")) == (5, ("b", 1, "d"))


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("raw", "line", "cause"),
    [
        (b"a: 1\nb: 2\na: 3\n", 3, "stands twice"),
        (b"a: 1\nb: caf\xe9 x\n", 2, "not UTF-8"),
        (b"a:\n\tb: 1\n", 2, "invalid YAML"),
        (b"- " * 100_000, 1, "64 levels"),
        (BOMB.encode(), 20, "aliases"),
        (b"a: &a [*a]\n", 1, "aliases"),
        (b"a: !!python/object/apply:os.getcwd []\n", 1, "invalid YAML"),
        (b"a: 1\nb: !!int x\n", 2, "invalid YAML"),
        (b"a: 1\nb: !!binary aGk=\n", 2, "invalid YAML"),
    ],
)
def test_refusals_name_line_and_cause(raw, line, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read_yaml(raw, "f")
    assert caught.value.place.line == line


def test_a_date_stays_text():
    assert read_yaml(b"when: 2026-06-05", "f")[0] == {"when": "2026-06-05"}
