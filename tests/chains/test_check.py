"""What `check` finds in chain scenarios, and what an editor can ask."""

import subprocess

import pytest

from agent_eval.api.chains import check_text, load_chain, reachable_agents, seeded_input
from agent_eval.api.checking import check
from agent_eval.core.errors import InputError
from tests.support.chains import chain, scenario, shop

MODEL = {"run": None, "model": "gpt-5"}
WIDE = {"yields": dict.fromkeys("abcd", "number")}
GROWN = chain(totaller={"yields": {"status": "string", "cents": "integer", "vat": "number"}})


def expecting(**agents):
    return {"expected_outcomes": agents}


def rules():
    return {(finding.rule, finding.severity) for finding in check().findings}


@pytest.mark.parametrize(
    ("text", "changes", "rule", "severity"),
    [
        (chain(), {"agent_stubs": {"totaller": {"status": "a", "cents": 1}}}, "expectation-on-stub", "fails"),
        (chain(), expecting(totaller={"_tokens": 5, "cents": 1}), "internal-field", "fails"),
        (chain(), expecting(totaller={"count": 2}), "field-not-yielded", "fails"),
        (chain(archiver=WIDE), {"agent_stubs": {"archiver": [{"a": "1"}]}}, "stub-breaks-schema", "fails"),
        (chain(), {"input": {"text": 5}}, "input-breaks-schema", "fails"),
        (chain(totaller=MODEL), expecting(totaller={"status": "All done, thanks!"}), "exact-prose", "fails"),
        (chain(), expecting(splitter={"count": "~truthy"}, totaller={"cents": "~truthy"}), "only-truthy", "fails"),
        (chain(), {"input": {"text": "Test 123"}}, "placeholder-input", "fails"),
        (chain(), {"input": {"text": "hello", "tier": "gold"}}, "placeholder-input", "warns"),
        (chain(archiver=WIDE), expecting(archiver=dict.fromkeys("abcd", 1)), "every-key", "warns"),
        (
            chain(),
            expecting(**{name: {"status": "done"} for name in ("splitter", "totaller", "archiver")}),
            "same-everywhere",
            "warns",
        ),
        (
            chain(totaller={"can_call": [{"agent": "archiver", "condition": "cent"}]}),
            {},
            "condition-not-yielded",
            "warns",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_each_anti_pattern_is_found_alone(project, text, changes, rule, severity):
    shop(project, text, **changes)
    assert rules() == {(rule, severity)}


def test_a_sound_scenario_has_no_finding(project):
    expected = expecting(splitter={"status": "Code may say this exactly."}, totaller={"status": "general_support"})
    shop(project, chain(totaller=MODEL), input={"text": "Hello, my test results are late"}, **expected)
    assert rules() == set()


def test_an_unreachable_agent_is_found_at_its_line(project):
    shop(project, chain(splitter={"can_call": None}))
    (finding,) = [each for each in check().findings if each.severity == "fails"]
    assert (finding.rule, str(finding.place)) == ("unreachable-agent", "scenarios/order.yaml:7")


def test_one_expectation_in_every_scenario(project):
    shop(project)
    for count in (3, 4):
        expected = expecting(splitter={"count": count}, totaller={"status": "done"})
        assert rules() == set()
        project.write({f"scenarios/order-{count}.yaml": scenario(**expected)})
    assert {each.message for each in check().findings} == {"all 3 scenarios of order expect totaller.status to be done"}


@pytest.mark.parametrize("known_from", ["git", "an earlier check"])
def test_yields_added_since_the_scenario_was_written(project, known_from):
    shop(project)
    if known_from == "git":
        for command in ("init", "add .", "-c user.name=t -c user.email=t@example.com commit -m first"):
            subprocess.run(["git", *command.split()], check=True, capture_output=True)
    else:
        assert rules() == set()
    project.write({"chains/shop.yaml": GROWN})
    (finding,) = check().findings
    assert (finding.rule, "totaller has come to yield vat" in finding.message) == ("yields-added", True)
    project.write({"scenarios/order.yaml": "# The tax does not matter here.\n" + scenario()})
    assert rules() == set()


def test_what_an_editor_asks(project):
    shop(project, chain(spare={"type": "human"}))
    loaded, unsaved = load_chain(), project.root / "scenarios/new.yaml"
    assert list(reachable_agents(loaded, "order")) == ["splitter", "totaller", "archiver"]
    assert seeded_input(loaded, "order") == {"text": ""}
    assert "placeholder-input" in [each.rule for each in check_text(unsaved, scenario(input={"text": ""}))]
    with pytest.raises(InputError, match=r"shop\.yaml:1: .*no agent 'nobody'"):
        check_text(project.root / "chains/shop.yaml", "entry_points: {order: nobody}")
    assert not unsaved.exists()
