"""Runs that each format version wrote, one for each kind. They must open whole in every later release."""

import shutil
from pathlib import Path

import pytest

from agent_eval.results.records import FORMAT
from agent_eval.results.run import Run
from agent_eval.runner.manifest import restore
from agent_eval.spec.document import Resources

SAMPLES = sorted(path.parent for path in Path(__file__).parent.glob("*/*/run.json"))


def test_todays_format_has_samples():
    assert sum(sample.parent.name == str(FORMAT) for sample in SAMPLES) == 4


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_run_gives_the_tables_that_it_gave_then(project, cli, sample):
    shutil.copytree(sample, "then")
    shutil.copytree(sample, "now", ignore=shutil.ignore_patterns("*.csv"))
    cli("report", "now")
    for name in ("trials", "capabilities", "comparison"):
        for then, now in zip(project.table(name, "then"), project.table(name, "now"), strict=True):
            assert then.items() <= now.items()
    run = Run(project.root / "now")
    assert all(run.evidence(record).transcript() for record in run.attempts)
    assert {scenario.kind for scenario in restore(run, Resources()).scenarios} == {sample.name}
