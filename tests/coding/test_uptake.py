"""Delivered, used and seen by the wrong arm."""

import json

import pytest

from tests.support.engine import image_with_odd_user
from tests.support.scripted_model import Call, Say, Shell, in_order

pytestmark = pytest.mark.docker

GUIDE = {"guide": {"instructions": "guide.md"}}
SENTENCE = "The word of this house is WORD-guide, in every season."


def leaks(lab):
    lines = [line for path in (lab.project.root / "out").glob("*.jsonl") for line in path.read_text().splitlines()]
    records = list(map(json.loads, lines))
    assert records
    return {record["arm"]: saw for record in records if (saw := record["attempt"].get("saw"))}


def test_placebo_and_ablation_arms_are_delivered_and_share_text_without_leaking(lab):
    sections = "".join(f"## Part {n}\n\nRule number {n} is kept by all of us.\n\n" for n in (1, 2))
    files = {"treatments/long.md": f"Read this whole guide with care.\n\n{sections}".replace("\n", "\r\n").encode()}
    treatments = {"long": {"instructions": "long.md"}, "skill": {"skills": "almanac"}}
    lab.write_small(treatments, files=files, placebo=True, ablate="long").run()

    uptake = lab.uptake()
    assert uptake.pop("control") == ("", "")
    assert (uptake.pop("skill"), uptake.pop("skill-placebo")) == (("True", "True"), ("True", "False"))
    assert uptake == dict.fromkeys(["long", "long-placebo", "without Part 1", "without Part 2"], ("True", ""))
    assert not leaks(lab)


@pytest.mark.parametrize("where", ["system prompt", "model's own words"])
def test_text_that_did_not_come_from_the_treatment_neither_voids_nor_counts_as_delivery(lab, where):
    stock = "Run the tests before you finish, and keep your changes small."
    files = {"treatments/stock.md": stock, "treatments/guide.md": f"{stock}\n{SENTENCE}\n"}
    env = {"READS": "nothing"} | ({"SYSTEM": stock} if where == "system prompt" else {})
    if where != "system prompt":
        lab.model.script = in_order(Shell(f"echo '{stock} {SENTENCE}'"), Say(stock))
    lab.write_small(GUIDE | {"stock": {"instructions": "stock.md"}}, agent={"env": env}, files=files).run()

    assert not leaks(lab)
    assert lab.verdicts()["guide"] == "not delivered"


@pytest.mark.parametrize("where", ["prompt", "fixture"])
def test_text_that_every_arm_has_proves_nothing(lab, where):
    scenario = {"prompt": SENTENCE} if where == "prompt" else {}
    files = {"fixtures/hunt/notes.md": SENTENCE if where == "fixture" else ""}
    agent = {"env": {"READS": "notes.md"}}
    lab.write_small(GUIDE, agent=agent, scenario=scenario, files=files).run()

    assert all(SENTENCE in request.text for request in lab.model.requests)
    assert lab.uptake()["guide"] == ("", "")
    assert not leaks(lab)


@pytest.mark.parametrize("place", ["AGENTS.md", "/tmp/elsewhere"])
def test_a_control_that_saw_the_treatment_voids_the_comparison(lab, place):
    lab.model.script = in_order(Shell("cat /tmp/elsewhere"), Say("done"))
    spelt_otherwise = f"echo '{SENTENCE[::-1]}' | python3 -c 'print(input()[::-1])' >{place}"
    lab.write_small(GUIDE, scenario={"setup": spelt_otherwise}).run()
    assert lab.verdicts() == {"guide": "void"}


def test_a_skill_is_used_however_late_and_unknown_if_the_trial_is_cut_short(lab):
    def script(request):
        steps = [Shell("true")] * (20 if "named almanac" in request.text else 99)
        return in_order(*steps, Shell("cat .agents/skills/*/SKILL.md"), Say("done"))(request)

    lab.model.script = script
    files = {"treatments/other/SKILL.md": "---\ndescription: Never reached: too late.\n---\nIt has no word at all."}
    treatments = {"late": {"skills": "almanac"}, "cut": {"skills": "other"}}
    lab.write_small(treatments, agent={"max_turns": 25}, files=files).run()

    assert lab.uptake() == {"control": ("", ""), "late": ("True", "True"), "cut": ("True", "")}
    assert lab.trials("status", "reason")["cut"] == ("failed", "the agent reached its limit of 25 turns")


def test_a_skill_that_only_a_subagent_loads_is_used(lab):
    def script(request):
        if "Look in the almanac." not in request.text or "Collect the words" in request.text:
            delegate = {"description": "Look", "prompt": "Look in the almanac.", "subagent_type": "general-purpose"}
            return in_order(Call("Agent", delegate), Say("done"))(request)
        return in_order(Call("Skill", {"skill": "almanac"}), Say("looked"))(request)

    lab.model.script = script
    lab.write(
        {"name": "claude-code"},
        {"skill": {"skills": "almanac"}, "idle": {"subagents": "scout.md"}},
        scenario={"image": image_with_odd_user()},
    ).run()
    assert lab.uptake() == {"control": ("", ""), "skill": ("True", "True"), "idle": ("True", "False")}


def test_nothing_is_known_without_a_request(lab):
    lab.write({"name": "mine", "command": "true", "model": "gpt-5.4"}, {"skill": {"skills": "almanac"}}).run()
    assert lab.uptake()["skill"] == ("", "")
