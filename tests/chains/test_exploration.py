"""Exploring variants of a chain, and applying the best."""

import threading

import pytest

from agent_eval.api.exploring import apply, explore
from agent_eval.api.options import Observer, Options
from agent_eval.api.running import load_experiment
from agent_eval.core.errors import InputError
from agent_eval.spec.editing import Conflict
from tests.support.chains import STEPS, shop, trial

CHAIN = """\
# The shop's chain.
entry_points:
  order: splitter
agents:
  splitter:
    run: "steps:split"
    settings:
      separator: " "  # Between items.
    can_call: [totaller]

  # Prices are in cents.
  totaller:
    run: steps:total
"""
VARIANTS = """
    scenarios: order
    treatments:
      semicolon: {agents: {splitter: {settings: {separator: ";"}}}}
      comma: {agents: {splitter: {settings: {separator: ","}}}}
"""


def explored(project, variants=VARIANTS, chain=CHAIN):
    shop(project, chain).write({"experiments/try.yaml": variants})
    return explore(load_experiment("experiments/try.yaml"), Options(seed=1))


def test_the_best_is_confirmed_and_applied_only_by_command(project, cli):
    shop(project, CHAIN).write({"experiments/try.yaml": VARIANTS})
    printed = cli("explore", "experiments/try.yaml", "--out", "out").stdout
    assert '+      separator: ","  # Between items.' in printed
    assert {row["arm"] for row in project.table(run="out/confirmation")} == {"control", "comma"}
    file = project.root / "chains/shop.yaml"
    assert file.read_text() == CHAIN
    cli("apply", "out/confirmation")
    assert file.read_text() == CHAIN.replace('" "', '","')
    assert trial()[0].status == "passed"


@pytest.mark.parametrize(
    "change", [{"chains/shop.yaml": CHAIN + "# New.\n"}, {"chains/steps.py": STEPS + "\n    x = 1"}]
)
def test_a_chain_that_changed_meanwhile_is_left_alone(project, change):
    found = explored(project)
    assert found.runs["search"].run.manifest.seed != found.runs["confirmation"].run.manifest.seed
    before = (project.write(change).root / "chains/shop.yaml").read_text()
    with pytest.raises(Conflict, match="has changed since it was explored"):
        apply("latest")
    assert (project.root / "chains/shop.yaml").read_text() == before


def cut_off(project, stage):
    """Explore into `out`, and stop as the run of this stage starts."""
    shop(project, CHAIN).write({"experiments/try.yaml": VARIANTS})
    stop = threading.Event()
    observer = Observer(stop=stop, started=lambda run: run.folder.name == stage and stop.set())
    found = explore(load_experiment("experiments/try.yaml"), Options(out=project.root / "out"), observer)
    assert (found.last.exit_code, found.proposal) == (130, None)


@pytest.mark.parametrize("stage", ["search", "confirmation"])
def test_a_resumed_exploration_ends_in_a_proposal(project, cli, stage):
    cut_off(project, stage)
    assert "'comma' did best, and helps" in cli("resume", f"out/{stage}").stdout
    assert "Confirmation" not in cli("resume", "out/search").stdout
    cli("apply", "out/confirmation")
    assert trial()[0].status == "passed"


def test_a_resumed_exploration_proposes_nothing_that_it_did_not_test(project, cli):
    cut_off(project, "confirmation")
    project.write({"experiments/try.yaml": VARIANTS.replace('","', '"|"')})
    assert "Explore again" in cli("resume", "out/confirmation").stdout
    assert "no proposal" in cli("apply", "out/confirmation", code=2).stderr


def test_a_lucky_winner_is_not_proposed(project):
    lucky = """
        import glob

        def split(given, separator):
            return {"count": 2 if len(glob.glob("res" + "ults/*")) == 1 else 0}
    """
    project.write({"lucky.py": lucky})
    found = explored(project, "scenarios: order\ntreatments: {lucky: {agents: {splitter: {run: 'lucky:split'}}}}")
    assert (found.best, found.proposal) == ("lucky", None)
    with pytest.raises(InputError, match="no proposal"):
        apply(found.runs["confirmation"].run)


def test_a_tie_goes_to_the_live_chain(project):
    found = explored(project, chain=CHAIN.replace('" "', '","'))
    assert (found.best, [*found.runs]) == (None, ["search"])
