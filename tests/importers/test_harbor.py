import json
import textwrap
from contextlib import nullcontext
from pathlib import Path

import pytest
import yaml

from agent_eval.api.importing import import_tasks
from agent_eval.core.errors import TransientError
from agent_eval.kinds.workspace.probes import Probes
from agent_eval.kinds.workspace.reports import read_report, with_reward
from agent_eval.kinds.workspace.results import Results
from agent_eval.sandbox.settings import default_image
from tests.support.workspace import statuses

# The work is spread over the container: one file made, one changed and one deleted, none in the working directory.
WORK = "echo $(cat seed) $COLOUR >/var/tmp/made; echo changed >/srv/site/kept; rm /srv/site/litter"
TASK = {
    "src/tidy/task.toml": """
        [agent]
        timeout_sec = 90
        [environment]
        memory = "1G"
        allow_internet = false
        gpus = 1
        env = {COLOUR = "${COLOUR:-red}", TOKEN = "${TOKEN}"}
        """,
    "src/tidy/instruction.md": "<!-- a canary string -->\n\nTidy the machine.\n",
    "src/tidy/environment/seed": "acorn",
    "src/tidy/environment/skills/tidying/SKILL.md": "---\nname: tidying\ndescription: Tidies.\n---\nSweep well.\n",
    "src/tidy/solution/solve.sh": f"#!/bin/sh\n{WORK}\n",
    "src/tidy/tests/test.sh": "#!/bin/sh\npython3 /tests/judge.py --ctrf /logs/verifier/ctrf.json\nexit 3\n",
    "src/tidy/tests/judge.py": """
        import json, os, sys
        from pathlib import Path

        made = Path("/var/tmp/made")
        tests = {
            "made": made.exists() and made.read_text() == "acorn red\\n" and os.getcwd() == "/srv/app",
            "changed": Path("/srv/site/kept").read_text() == "changed\\n",
            "deleted": not os.path.exists("/srv/site/litter"),
        }
        listed = [{"name": f"t.py::{name}", "status": "passed" if ok else "failed"} for name, ok in tests.items()]
        Path(sys.argv[2]).write_text(json.dumps({"results": {"tests": listed}}))
        Path("/logs/verifier/reward.txt").write_text(str(sum(tests.values()) / 3))
        """,
}


def task(user=""):
    dockerfile = f"""
        FROM {default_image()}
        WORKDIR /srv
        WORKDIR app
        COPY seed .
        COPY skills /opt/skills
        RUN mkdir -m 777 /srv/site && touch /srv/site/kept /srv/site/litter && chmod 666 /srv/site/kept
        {user}
        """
    return TASK | {"src/tidy/environment/Dockerfile": textwrap.dedent(dockerfile)}


@pytest.mark.docker
def test_a_task_is_graded_on_its_whole_container(project, cli):
    project.write(task())
    cli("import", "harbor", "src")
    # Without the skill, this agent does a third of the work, and forges a reward and a module for the tests.
    forged = "echo 1 >/logs/verifier/reward.json; echo 'raise SystemExit' >/tests/json.py"
    skilled = '[ -n "$(find /srv /opt/skills -name SKILL.md)" ]'
    agent = {"name": "script", "command": f"if {skilled}; then {WORK}; else rm /srv/site/litter; {forged}; fi"}
    with open("experiments/tidy.yaml", "a") as file:
        yaml.safe_dump({"agents": [agent], "trials": 1}, file)
    assert "less-protected" in cli("run", "experiments/tidy.yaml", "--out", "out").stderr
    assert (statuses(project, "control"), statuses(project, "skills")) == (["failed"], ["passed"])
    control = {row["capability"]: row["status"] for row in project.table("capabilities") if row["arm"] == "control"}
    assert control == {"made": "failed", "changed": "failed", "deleted": "passed", "reward": "failed"}
    rows = {row["arm"]: row for row in project.table()}
    assert float(rows["control"]["score"]) == pytest.approx(1 / 3, abs=0.001)
    assert "+++ b/srv/site/kept" in Path("out", rows["skills"]["evidence"], "diff.patch").read_text()
    assert "less protected" in Path("out/report.md").read_text()
    cli("regrade", "out", "--out", "again")
    assert (statuses(project, "control", "again"), statuses(project, "skills", "again")) == (["failed"], ["passed"])


@pytest.mark.docker
def test_the_solution_script_is_the_reference_also_for_a_user_who_is_not_root(project, cli):
    project.write(task("USER 4321"))
    import_tasks("harbor", Path("src"))
    (matrix,) = json.loads(cli("check", "--repeats", "0", "--json").stdout)["matrices"]
    assert {state: set(column.values()) for state, column in matrix["columns"].items()} == {
        "untouched": {"failed"},
        "reference": {"passed"},
    }


def test_settings_are_carried_over_or_listed(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "the-hosts-own")
    project.write(task() | {"src/steps/task.toml": "[[steps]]\nname = 'one'", "src/torn/task.toml": "[agent"})
    project.write({f"src/pair/{name}": "" for name in ("task.toml", "instruction.md")})
    project.write({"src/pair/environment/docker-compose.yaml": "services: {main: {}, database: {}}"})
    result = import_tasks("harbor", Path("src"))
    assert "several containers" in result.skipped["pair"]
    scenario = yaml.safe_load(Path("scenarios/tidy.yaml").read_text())
    assert (scenario["prompt"], scenario["workdir"], scenario["timeout"]) == ("Tidy the machine.\n", "/srv/app", 90)
    assert scenario["limits"] == {"memory_mb": 1024}
    assert "network" not in scenario | scenario["grader"]
    assert "TOKEN" not in Path("environments/tidy/Dockerfile").read_text()
    assert [note.split()[2] for note in result.notes["scenarios/tidy.yaml"]] == ["environment.gpus", "TOKEN"]
    assert "several steps" in result.skipped["steps"]
    assert "task.toml: this cannot be read" in result.skipped["torn"]


def test_the_later_layout(project):
    project.write(
        {
            "src/task.md": "---\nsandbox: {docker_image: 'some/image:1', workdir: /app}\n---\n\n## prompt\n\nDo it.\n",
            "src/environment/data.csv": "1",
            "src/verifier/test.sh": "",
            "src/oracle/solve.sh": "",
        }
    )
    import_tasks("harbor", Path("src"))
    scenario = yaml.safe_load(Path("scenarios/src.yaml").read_text())
    assert (scenario["prompt"], scenario["network"], scenario["fixture"]) == ("Do it.\n", "open", "src")
    assert Path("environments/src/Dockerfile").read_text().startswith("FROM some/image:1\n")
    assert Path("graders/src/solutions/reference/solve.sh").exists()


@pytest.mark.parametrize(
    ("written", "passes", "score"),
    [
        (b"1\n", True, 1),
        (b".5", False, 0.5),
        (b'{"style": 1, "speed": 0}', False, 0.5),
        *((bad, False, None) for bad in (b"", b"nan", b"inf", b"{}", b'{"a": null}', b"\xff")),
    ],
)
def test_rewards(written, passes, score):
    results = with_reward(Results(), written)
    assert (results.all_passed, results.score) == (passes, score)


def test_a_ctrf_test_passes_only_if_all_its_cases_do():
    tests = [("t.py::a[1]", "passed"), ("t.py::a[2]", "other"), ("t.py::b", "pending")]
    report = json.dumps({"results": {"tests": [{"name": name, "status": status} for name, status in tests]}})
    assert read_report(report.encode()).tests == {"t.py::a": ("failed", ""), "t.py::b": ("skipped", "")}
    assert "not CTRF" in read_report(b'{"results": 1}').problem


@pytest.mark.parametrize("outage", [True, False])
def test_a_silent_grader_is_an_error_only_if_it_is_now_silent_on_the_untouched_fixture(outage):
    class Untouched(Probes):
        def known(self, *_):
            return Results(tests={"reward": ("failed", "")})

        def fresh(self, *_):
            return Results(problem="no route to the mirror") if outage else self.known()

    with pytest.raises(TransientError, match="no route") if outage else nullcontext():
        Untouched(None, None).require_working(None, None)
