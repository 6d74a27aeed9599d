import shutil

import pytest

from tests.support.project import REPOSITORY
from tests.support.scripted_model import Say, ScriptedModel
from tests.support.workspace import EXPERIMENT, FIXTURE, lay_out, statuses


def test_it_shows_a_model_the_files_and_writes_what_comes_back(project, cli, sandbox_name):
    def script(request):
        body = "def add(a, b):\n    return a + b\n" if "tangerine" in request.text else ""
        return Say(f"calc.py\n```python\n{FIXTURE}{body}```")

    with ScriptedModel(script) as model:
        files = {"fixtures/calc/big.txt": "bulky " * 10_000, "fixtures/calc/.env": "hidden"}
        lay_out(project, files=files, agents=[{"name": "basic", "model": ["one", "two"], "base_url": model.url}])
        cli("run", EXPERIMENT, "--out", "out", "--sandbox", sandbox_name)
    assert (statuses(project, "control"), statuses(project, "guide")) == (["failed"] * 2, ["passed"] * 2)
    assert all("def one" in r.text and "bulky" not in r.text and "hidden" not in r.text for r in model.requests)
    assert {(row["model"], row["input_tokens"], row["cost_usd"]) for row in project.table()} == {
        ("one", "1000", ""),
        ("two", "1000", ""),
    }


@pytest.mark.model
def test_the_demo_runs_with_a_real_model(project, cli, local_sandbox):
    pytest.importorskip("mistralrs")
    for folder in ("experiments", "scenarios", "fixtures", "graders", "treatments"):
        shutil.copytree(REPOSITORY / folder, folder)
    # The model has one core here.
    for scenario in project.root.glob("scenarios/*.yaml"):
        scenario.write_text(scenario.read_text().replace("timeout: 120", "timeout: 600"))
    cli("run", "experiments/demo.yaml", "--out", "out", "--sandbox", "local", "--trials", 1)
    assert all(int(row["output_tokens"]) > 5 for row in project.table())
    assert "passed" in {row["status"] for row in project.table("capabilities")}
