import asyncio
import subprocess
import sys
from xml.etree import ElementTree

import nbformat
import pytest
from nbclient import NotebookClient

import agent_eval
from agent_eval.core.errors import InputError
from tests.support.example_run import write_example
from tests.support.project import REPOSITORY


def texts(figure):
    return " ".join(ElementTree.fromstring(figure._repr_svg_()).itertext())


def test_importing_the_package_loads_nothing_more():
    code = "import sys, agent_eval; print([m for m in sys.modules if m.startswith(('agent_eval.', 'pydantic'))])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_many_runs_load_as_one_set_of_typed_frames(example, tmp_path):
    second = write_example(tmp_path, id="run-2", trials=2)
    results = agent_eval.load_results([example.run.folder, str(second.folder)])
    assert results.trials.run.value_counts().to_dict() == {"run-1": 40, "run-2": 8}
    assert results.trials.treatment_delivered.sum() == 24
    assert results.trials.started.dt.year.max() == 2026
    assert results.trials.cached_tokens.isna().all()
    assert results.comparison.fragile.dtype == "boolean"
    assert "run-2: guide against control" in texts(results.forest_plot())
    assert "2: guide" in texts(results.cost_plot())


def test_a_notebook_shows_markup_as_text(saying):
    results = agent_eval.load_results(saying("<img src=x>").run.folder)
    assert "<img" not in results._repr_html_() and "&lt;img src=x&gt; arm is undecided" in results._repr_html_()
    assert "<img src=x> capability" in texts(results.forest_plot())


def test_a_suite_runs_inside_an_event_loop(project):
    project.write(
        {
            "echo.py": "def answer(text):\n    return text\n",
            "suite.yaml": """
                suite: {name: echo}
                scenarios:
                  - {name: same, input: yes please, expected_output: yes please}
                  - {name: other, input: yes please, expected_output: no thanks}
            """,
        }
    )

    async def cell():
        return agent_eval.run("suite.yaml", adapter="echo:answer", trials=2, out="out")

    results = asyncio.run(cell())
    assert list(results.trials.status) == ["passed", "passed", "failed", "failed"]
    assert results.exit_code == 1
    assert "1 of 2 scenarios passed" in results._repr_html_()
    assert results.trials.equals(agent_eval.load_results("out").trials)


@pytest.mark.parametrize(("options", "words"), [({"trails": 2}, "mean 'trials'"), ({"sandbox": "no"}, "docker")])
def test_a_bad_option_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        agent_eval.run("missing.yaml", **options)


def test_the_shipped_notebook_runs_on_the_recorded_demo():
    folder = REPOSITORY / "results"
    notebook = nbformat.read(folder / "analysis.ipynb", as_version=4)
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": folder}}).execute()
    shown = [output.data for cell in notebook.cells for output in cell.get("outputs", ()) if "data" in output]
    assert "verdict" in shown[0]["text/plain"]
    assert "All scenarios" in shown[-2]["image/svg+xml"]
