import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from agent_eval.core.errors import InputError
from agent_eval.spec.editing import Conflict, dumped, edited, save, snapshot

TEXT = """\
# Top.
name: 'café'   # Quoted.
flag: yes
steps:
    - first   # One.
    - second  # Two.

# About the prompt.
agent:
    prompt: |
        Old # text.
    # After the prompt.
    model: small
"""


@pytest.mark.parametrize("saved", [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_only_the_changed_value_differs(saved):
    assert edited(saved(TEXT), {("agent", "model"): "no"}, "f") == saved(TEXT.replace("small", '"no"'))


def test_comments_outlive_the_values_beside_them():
    new = edited(TEXT, {("steps",): ["only"], ("agent", "prompt"): "New.\nLines.\n", ("more", "deep"): 1}, "f")
    assert all(comment in new for comment in ("# Top.", "# One.", "# Two.", "# About the", "# After the prompt."))
    assert "# text" not in new
    assert yaml.safe_load(new)["agent"] == {"prompt": "New.\nLines.\n", "model": "small"}


@given(st.text(" \n#:'\"ano1é-") | st.booleans() | st.none() | st.lists(st.sampled_from(["on", "1:30", 1.5, "~"])))
def test_any_value_reads_back(value):
    assert yaml.safe_load(edited(TEXT, {("agent", "prompt"): value}, "f"))["agent"]["prompt"] == value
    assert yaml.safe_load(dumped({"key": value})) == {"key": value}


def test_a_change_does_not_spread_through_an_anchor():
    assert yaml.safe_load(edited("a: &shared {x: 1}\nb: *shared\n", {("a", "x"): 2}, "f")) == {
        "a": {"x": 2},
        "b": {"x": 1},
    }
    with pytest.raises(InputError, match="merged"):
        edited("a: &shared {x: 1}\nb: {<<: *shared, y: 2}\n", {("b",): {"y": 2}}, "f")


def test_setting_the_whole_document_keeps_the_spelling_of_what_is_unchanged():
    assert edited(TEXT, {(): yaml.safe_load(TEXT.replace("small", "large"))}, "f") == TEXT.replace("small", "large")


def test_saving_refuses_to_overwrite_what_it_has_not_seen(tmp_path):
    path = tmp_path / "new" / "file.yaml"
    save(path, "a: 1\n", None)
    path.chmod(0o600)
    seen = snapshot(path)
    save(path, "a: 2\n", seen.revision)
    for stale in (seen.revision, None):
        with pytest.raises(Conflict):
            save(path, "a: 3\n", stale)
    assert (path.read_text(), path.stat().st_mode & 0o777, list(path.parent.iterdir())) == ("a: 2\n", 0o600, [path])


def test_the_whole_document_can_be_set_and_comments_stay_with_their_items():
    new = edited(TEXT, {(): {"steps": ["second"]}}, "f")
    assert yaml.safe_load(new) == {"steps": ["second"]}
    assert "- second  # Two." in new
    assert "- first   # One." in edited(TEXT, {("steps",): ["new", "first", "second"]}, "f")


@pytest.mark.parametrize("key", ["a", "b"])
def test_replacing_a_shared_value_leaves_the_other_places_alone(key):
    text = edited("a: &shared {x: 1}\nb: *shared\nc: *shared\n", {(key,): {"x": 2}}, "f")
    assert yaml.safe_load(text) == {name: {"x": 1 + (name == key)} for name in "abc"}
