"""A small workspace project that tests vary."""

import json

GRADER = """
    def test_adds():
        from calc import add
        assert add(2, 3) == 5

    def test_negative():
        from calc import add
        assert add(-2, -3) == -5

    def test_old_kept():
        from calc import one
        assert one() == 1
"""
FIXTURE = "def one():\n    return 1\n"
SOLVE = "printf 'def add(a, b):\\n    return a + b\\n' >>calc.py"
SOLVE_IF_GUIDED = f"if grep -qs tangerine AGENTS.md; then {SOLVE}; fi"
EXPERIMENT = "experiments/trial.yaml"


def lay_out(project, command=SOLVE_IF_GUIDED, scenario=None, files=None, **experiment):
    scenario = {
        "hypothesis": "With the guide, an agent is more likely to finish.",
        "prompt": "Add a way to sum two numbers.",
        "fixture": "calc",
        "grader": "sum",
        "guards": ["test_old_kept"],
    } | (scenario or {})
    experiment = {
        "scenarios": ["sum"],
        "agents": [{"name": "script", "command": command}],
        "treatments": {"guide": {"instructions": "guide.md"}},
        "trials": 1,
    } | experiment
    return project.write(
        {
            "fixtures/calc/calc.py": FIXTURE,
            "graders/sum/test_sum.py": GRADER,
            "graders/sum/solutions/reference/calc.py": f"{FIXTURE}def add(left, right):\n    return left + right\n",
            "treatments/guide.md": "The word of the day is tangerine.\n",
            "scenarios/sum.yaml": json.dumps(scenario, indent=1),
            EXPERIMENT: json.dumps(experiment, indent=1),
            **(files or {}),
        }
    )


def evidence(project, row, name, run="out"):
    return (project.root / run / row["evidence"] / name).read_text()


def statuses(project, arm, run="out"):
    rows = sorted((row for row in project.table(run=run) if row["arm"] == arm), key=lambda row: int(row["trial"]))
    return [row["status"] for row in rows]
