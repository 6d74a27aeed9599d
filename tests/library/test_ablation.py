"""Arms that are made from a treatment's text: ablations and placebos."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from agent_eval.spec.prose import MOST_SECTIONS, placebo, without_each_section
from tests.support.workspace import EXPERIMENT, SOLVE, lay_out

GUIDE = """\
# Guide

Read all of this.

## Naming

Prefer short words.

## Fruit

The word of the day is tangerine.

### Storage

Keep it cool.

## Shell

```sh
## no heading
```

## Reviews

Be kind.
"""
FRONT = "---\nname: fruit\ndescription: >\n  About tangerines,\n\n  and more.\nallowed-tools: Read\n---\n"
SKILL = {"skills": ["fruit"]}
SOLVE_IF_TOLD = f"if grep -rqs tangerine AGENTS.md .agents; then {SOLVE}; fi"


@pytest.mark.docker
def test_an_ablation_names_the_one_section_that_matters(project, cli):
    # As Notepad saves it.
    guide = b"\xef\xbb\xbf" + GUIDE.replace("\n", "\r\n").encode()
    lay_out(project, SOLVE_IF_TOLD, files={"treatments/guide.md": guide}, ablate="guide", trials=6)

    terminal = cli("run", EXPERIMENT, "--out", "out").stdout

    verdicts = {(row["treatment"], row["baseline"]): row["verdict"] for row in project.table("comparison")[::-1]}
    assert verdicts == {
        ("control", "guide"): "hurts",
        ("without Naming", "guide"): "undecided",
        ("without Fruit", "guide"): "hurts",
        ("without Shell", "guide"): "undecided",
        ("without Reviews", "guide"): "undecided",
    }
    assert "The section 'Fruit' earns its tokens: leaving it out hurts." in terminal
    assert "The section 'Naming' is not shown to matter" in terminal
    for text in (terminal, *((project.root / "out" / name).read_text() for name in ("report.md", "report.html"))):
        assert "as a whole earns its tokens" in text
        assert text.count("earns its tokens") == 2


@pytest.mark.docker
def test_a_placebo_skill_arrives_without_the_advice(project, cli):
    command = f"test -s .agents/skills/fruit/SKILL.md && echo found a skill; {SOLVE_IF_TOLD}"
    files = {"treatments/fruit/SKILL.md": FRONT + GUIDE}
    lay_out(project, command, files=files, treatments={"skill": SKILL}, placebo=True, baseline="placebo")

    cli("run", EXPERIMENT, "--out", "out")

    def outcome(row):
        return row["status"], "found a skill" in (
            project.root / "out" / row["evidence"] / "transcript.json"
        ).read_text()

    outcomes = {row["arm"]: outcome(row) for row in project.table()}
    assert outcomes == {"control": ("failed", False), "skill": ("passed", True), "placebo": ("failed", True)}


def test_arms_say_which_text_they_are_about(project, cli):
    files = {"treatments/guide.md": "# A\na\n# B\nb\n", "treatments/fruit/SKILL.md": FRONT + "# A\nx\n# C\ny\n"}
    treatments = {"both": SKILL | {"instructions": "guide.md"}, "skill": SKILL}
    lay_out(project, files=files, treatments=treatments, ablate="both", placebo=True)

    assert json.loads(cli("plan", EXPERIMENT, "--json").stdout)["arms"] == [
        *("control", "both", "skill", "both-placebo", "skill-placebo"),
        *("without A in instructions", "without B in instructions"),
        *("without A in skill fruit", "without C in skill fruit"),
    ]


@pytest.mark.parametrize(
    ("guide", "keys", "message"),
    [
        ("# One\n\nNo more.\n", {}, "has no sections to leave out"),
        ("# A\n" * (MOST_SECTIONS + 1), {}, "more than 100 sections"),
        (GUIDE, {"ablate": "gide"}, "Did you mean 'guide'?"),
        (GUIDE, {"baseline": "control"}, "baseline is the full text"),
        (GUIDE, {"treatments": {"guide": {"instructions": "guide.md"}, "without tea": {"env": {"A": "b"}}}}, "Rename"),
        (
            GUIDE,
            {"ablate": None, "placebo": True, "treatments": {"bare": {"env": {"A": "b"}}}},
            "no treatment has text",
        ),
    ],
)
def test_what_cannot_be_generated_is_refused_with_its_place(project, cli, guide, keys, message):
    lay_out(project, files={"treatments/guide.md": guide}, **{"ablate": "guide"} | keys)
    error = cli("plan", EXPERIMENT, code=2).stderr
    assert message in error
    assert f"{EXPERIMENT}:" in error


def test_a_section_goes_with_its_subsections_and_nothing_else():
    versions = without_each_section(FRONT + GUIDE)
    assert list(versions) == ["Naming", "Fruit", "Shell", "Reviews"]
    assert versions["Fruit"] == FRONT + GUIDE[: GUIDE.index("## Fruit")] + GUIDE[GUIDE.index("## Shell") :]


def test_awkward_headings_give_distinct_names_of_one_line():
    text = f"# A (2)\n# A\n# A\n#\nTwo\nlines\n===\n# {'long ' * 100}\n> # quoted\n"
    assert list(without_each_section(text)) == ["A (2)", "A", "A (3)", "untitled", "Two lines", ("long " * 12).strip()]


@given(st.lists(st.tuples(st.text("ab ", max_size=3), st.text("xy \n", max_size=20)), min_size=2, max_size=8))
def test_every_section_is_left_out_once(sections):
    parts = [f"## {title}\n{body}\n" for title, body in sections]
    expected = ["Intro\n" + "".join(parts[:n] + parts[n + 1 :]) for n in range(len(parts))]
    assert list(without_each_section("Intro\n" + "".join(parts)).values()) == expected


@given(st.sampled_from(["", FRONT, FRONT.replace("---\n", "--- \n"), "---\ndescription:\n---\n"]), st.integers(1, 400))
def test_a_placebo_has_the_length_and_none_of_the_words(front, words):
    text = front + "tangerine " * words
    assert len(placebo(text)) == len(text)
    assert "tangerine" not in placebo(text)


def test_a_placebo_keeps_the_settings_of_a_skill():
    fields = yaml.safe_load(placebo(FRONT + GUIDE).split("---")[1])
    assert (fields["name"], fields["allowed-tools"]) == ("fruit", "Read")
    assert fields["description"].startswith("The office")
