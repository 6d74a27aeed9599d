import json
import subprocess
import sys

import pytest

from agent_eval.api.reading import compare_runs
from agent_eval.core.pins import Pin
from agent_eval.report import terminal
from agent_eval.report.files import WRITERS
from tests.support.example_run import write_example
from tests.support.runs import make_manifest, make_records, write_run


def suite(folder, outcomes, agent="support", version="aa", edited=""):
    """Ten trials of each scenario, by one agent that is pinned to a prompt."""
    manifest = make_manifest(list(outcomes), ["control"], [agent], id=folder.name, suite=True)
    pinned = {"hash": version, "pins": (Pin(hash=version, name="prompt.md", source=f"{folder}/prompt.md"),)}
    agents = (manifest.agents[0].model_copy(update=pinned | {"spec": {"model": agent}}),)
    scenarios = tuple(s.model_copy(update={"hash": "new"}) if s.name == edited else s for s in manifest.scenarios)
    records = [each for name, letter in outcomes.items() for each in make_records("control", letter * 10, name, agent)]
    return write_run(folder, manifest.model_copy(update={"agents": agents, "scenarios": scenarios}), records)


def test_report_writes_every_file_again(project, cli):
    run = write_example(project.root / "results/first")
    assert "guide helps." in cli("report", "latest").stdout
    assert {path.name for path in run.folder.iterdir()} == {*WRITERS, "run.json", "trials.jsonl", "trials"}
    assert json.loads(cli("report", "run-1", "--json").stdout)["summary"][0]["tone"] == "helps"


def test_reporting_does_not_import_pandas(example):
    command = [sys.executable, "-X", "importtime", "-m", "agent_eval", "report", example.run.folder]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "jinja2" in imports and "pandas" not in imports


def test_show_goes_from_a_list_to_the_evidence(example, cli):
    folder = example.run.folder
    listed = json.loads(cli("show", folder, "read-host/control", "--json").stdout)
    failed = next(trial["id"] for trial in listed if trial["status"] == "failed")
    assert len(listed) == 10 and failed in cli("show", folder).stdout
    text = cli("show", folder, failed).stdout
    for part in ("+        raise ValueError(text)", "3. agent  <-- evidence for test_raises", "calls read_file"):
        assert part in text
    assert len(json.loads(cli("show", folder, failed, "--json").stdout)["files"]["transcript.json"]["steps"]) == 3
    assert "Did you mean 'read-host/guide/1'?" in cli("show", folder, "read-host/gide/1", code=2).stderr


@pytest.mark.parametrize("agent", ["support", "another-model"])
def test_compare_sets_two_versions_of_an_agent_against_each_other(tmp_path, cli, agent):
    before, after = suite(tmp_path / "old", {"a": "F"}), suite(tmp_path / "new", {"a": "P"}, agent, "bb")
    text = " ".join(cli("compare", before.folder, after.folder).stdout.split())
    assert "The agent changed, and the suite did not. The change helps." in text
    assert "pin prompt.md aa bb" in text and "a failed passed" in text
    assert ("model support another-model" in text) == (agent != "support")


def test_a_changed_scenario_is_not_comparable(tmp_path, cli):
    before = suite(tmp_path / "old", {"kept": "P", "eased": "F", "dropped": "F"})
    after = suite(tmp_path / "new", {"kept": "P", "eased": "P", "added": "P"}, edited="eased")
    data = json.loads(cli("compare", before.folder, after.folder, "--json").stdout)
    assert (data["agent_changed"], data["suite_changed"], data["moved"]) == (False, True, [])
    assert set(data["not_comparable"]) == {"eased", "dropped", "added"}
    overall = data["comparisons"][0]["rows"][0]
    assert (overall["control_n"], overall["difference"], overall["unrun"]) == (10, 0, 0)


def test_runs_with_nothing_in_common_say_so(tmp_path, example):
    changes = compare_runs(example.run, suite(tmp_path, {"a": "P"}))
    assert "nothing to compare" in terminal.render(changes.outline())
