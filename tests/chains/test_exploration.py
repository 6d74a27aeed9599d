"""Exploring variants of a chain, and applying the best."""

import pytest

from agent_eval.api.exploring import apply, explore
from agent_eval.api.options import Options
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
    assert found.search.run.manifest.seed != found.confirmation.run.manifest.seed
    before = (project.write(change).root / "chains/shop.yaml").read_text()
    with pytest.raises(Conflict, match="has changed since it was explored"):
        apply("latest")
    assert (project.root / "chains/shop.yaml").read_text() == before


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
        apply(found.confirmation.run)


def test_a_tie_goes_to_the_live_chain(project):
    found = explored(project, chain=CHAIN.replace('" "', '","'))
    assert (found.best, found.confirmation) == (None, None)
