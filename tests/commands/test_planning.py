import json
import os

from tests.support.scripted_model import Say, ScriptedModel
from tests.support.workspace import EXPERIMENT, lay_out, statuses


def test_a_plan_needs_no_sandbox_and_warns_when_nothing_could_be_significant(project, cli, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{project.root}/absent.sock")
    lay_out(project, scenario={"image": "debian"}, trials=3)
    text = cli("plan", EXPERIMENT).stdout
    assert "no result could be significant" in text
    assert "treatments/guide.md" in text
    plan = json.loads(cli("plan", EXPERIMENT, "--trials", 100, "--json").stdout)
    assert (plan["trials"], plan["estimate"]["cost_usd"], plan["warnings"]) == (200, None, [])
    assert 0.15 < plan["detectable_effect"] < 0.25


def test_cost_is_estimated_from_earlier_runs_and_a_budget_stops_a_run(project, cli, local_sandbox):
    with ScriptedModel(lambda _: Say("No.")) as model:
        lay_out(project, agents=[{"name": "basic", "model": "gpt-4o", "base_url": model.url}], trials=10)
        cli("run", EXPERIMENT, "--sandbox", "local", "--smoke")
        each = json.loads(cli("plan", EXPERIMENT, "--json").stdout)["estimate"]["cost_usd"] / 20
        options = ("--jobs", 1, "--max-cost")
        assert (
            "max-cost"
            in cli("run", EXPERIMENT, "--sandbox", "local", "--out", "out", *options, 2.5 * each, code=3).stderr
        )
        assert [round(float(row["cost_usd"]) / each, 3) for row in project.table()] == [1, 1, 1]
        cli("resume", "out", code=3)
        assert len(project.table()) == 3
        cli("resume", "out", *options, 4.5 * each, code=3)
        assert len(project.table()) == 5


def test_an_overwhelming_effect_stops_within_ten_trials_an_arm(project, cli, local_sandbox):
    lay_out(project, trials="auto")
    cli("run", EXPERIMENT, "--out", "out", "--sandbox", "local", "--fail-on", "hurts")
    assert len(statuses(project, "guide")) <= 10
    assert project.table("comparison")[0]["verdict"] == "helps"
    count = len(project.table())
    cli("resume", "out")
    assert len(project.table()) == count


def test_list_and_doctor(project, cli, local_sandbox):
    lay_out(project, scenario={"tags": ["maths"]})
    listing = json.loads(cli("list", "--json", "--tag", "maths").stdout)
    assert [(e["name"], e["arms"]) for e in listing["experiments"]] == [("trial", ["control", "guide"])]
    assert [(s["name"], s["kind"]) for s in listing["scenarios"]] == [("sum", "workspace")]
    assert "Did you mean 'maths'?" in cli("list", "--tag", "math", code=2).stderr
    assert ["ok", "local"] in [line.split()[:2] for line in cli("doctor").stdout.splitlines()]


def test_a_gate_against_another_baseline_ignores_the_control(project, cli, local_sandbox):
    treatments = {"old": {"instructions": "guide.md"}, "new": {"instructions": "new.md"}}
    for text, code in (("Still tangerine.", 0), ("Now quince.", 1)):
        lay_out(project, files={"treatments/new.md": text}, treatments=treatments, baseline="old", trials=6)
        cli("run", EXPERIMENT, "--out", code, "--sandbox", "local", "--fail-on", "hurts", code=code)
        assert project.table("comparison", str(code))[0]["verdict"] == "hurts"


def test_a_damaged_run_hides_no_other_and_is_not_passed_over(project, cli):
    project.write({"echo.py": "def run(text):\n    return text\n", "s.yaml": "scenarios: [{name: a, input: hi}]"})
    cli("run", "s.yaml", "--adapter", "echo:run")
    project.write({"results/damaged/run.json": "{"})
    assert len(json.loads(cli("list", "--json").stdout)["runs"]) == 1
    assert "damaged/run.json" in cli("report", "latest", code=2).stderr
    os.utime("results/damaged/run.json", (1, 1))
    cli("report", "latest")
