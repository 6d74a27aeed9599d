import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from agent_eval.api.importing import import_tasks
from agent_eval.core.errors import InputError
from agent_eval.importers.bundle import Bundle, Task
from agent_eval.importers.typescript import Computed, Program
from agent_eval.runner.loading import load
from agent_eval.spec.design import Selection
from agent_eval.spec.document import Resources

EXERCISE = {
    "src/halve/.meta/config.json": json.dumps(
        {"files": {"solution": ["halve.py"], "test": ["halve_test.py"], "example": [".meta/example.py"]}}
    ),
    "src/halve/.meta/example.py": "def halve(number):\n    return number / 2\n",
    "src/halve/.docs/introduction.md": "Crème brûlée is for sharing.\n",
    "src/halve/.docs/instructions.md": "Share it between two.\n",
    "src/halve/halve.py": "",
    "src/halve/halve_test.py": "from halve import halve\n\ndef test_even():\n    assert halve(4) == 2\n",
}


def imported(project, format, files, **options):
    """What the import says, and its first experiment as a run would load it."""
    project.write(files)
    result = import_tasks(format, Path("src"), **options)
    return result, load([Path(result.experiments[0])], Selection(), Resources())


def names(experiment, pin):
    return experiment.resources.store.names(pin)


def test_an_exercise_passes_its_check(project, cli):
    project.write(EXERCISE)
    assert "Imported 1 scenario" in cli("import", "exercism", "src").stdout
    assert [path.name for path in (project.root / "fixtures/halve").iterdir()] == ["halve.py"]
    review = json.loads(cli("check", "--repeats", "0", "--json").stdout)
    assert review["matrices"][0]["columns"] == {
        "untouched": {"test_even": "failed"},
        "reference": {"test_even": "passed"},
    }
    assert {finding["rule"] for finding in review["findings"]} == {"no-hypothesis", "startup-error"}


def test_files_as_windows_saves_them_give_the_same_prompt(project):
    saved = {name: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode() for name, text in EXERCISE.items()}
    _, experiment = imported(project, "exercism", saved)
    assert experiment.scenarios[0].prompt.startswith("Crème brûlée is for sharing.\n\nShare it between two.\n\n")


@pytest.mark.parametrize("mine", ["scenarios/halve.yaml", "graders/halve/test_mine.py"])
def test_nothing_is_replaced_or_mixed_in(project, mine):
    project.write(EXERCISE | {mine: "mine"})
    with pytest.raises(InputError, match=f"{mine}: this is in the way"):
        import_tasks("exercism", Path("src"))
    assert (project.root / mine).read_text() == "mine"
    assert not (project.root / "fixtures").exists()


def test_importing_twice_is_harmless(project):
    assert imported(project, "exercism", EXERCISE)[0] == import_tasks("exercism", Path("src"))


@pytest.mark.parametrize("stub", ["../../private.py", "link.py"])
def test_nothing_is_read_from_outside_a_task(project, stub):
    config = json.dumps({"files": {"solution": [stub], "test": ["t.py"]}})
    project.write(EXERCISE | {"private.py": "", "src/bad/.meta/config.json": config, "src/bad/t.py": ""})
    (project.root / "src/bad/link.py").symlink_to(project.root / "private.py")
    result = import_tasks("exercism", Path("src"))
    assert result.scenarios == ["halve"]
    assert "leads out of this folder" in result.skipped["src/bad"]


def test_a_folder_of_another_format_is_bad_input(project, cli):
    project.write(EXERCISE)
    assert "a folder with task.toml" in cli("import", "harbor", "src", code=2).stderr


def test_vercel(project):
    result, experiment = imported(
        project,
        "vercel",
        {
            "src/evals/ui/badge/PROMPT.md": "Add a badge.\n",
            "src/evals/ui/badge/EVAL.ts": "// reads __agent_eval__/results.json",
            "src/evals/ui/badge/package.json": '{"type": "module", "scripts": {"build": "tsc", "lint": "eslint"}}',
            "src/evals/ui/badge/app/EVAL.ts": "",
            "src/evals/ui/badge/dist/old.js": "",
            "src/evals/ungraded/PROMPT.md": "Anything.",
            "src/evals/ungraded/package.json": "{}",
            "src/experiments/a.ts": "const c: Config = {scripts: ['build', 'lint'], timeout: 900};\nexport default c;",
            "src/experiments/b.ts": "export default { scripts: ['build'], setup: async (box) => { await go(box) } }",
        },
    )
    (scenario,) = experiment.scenarios
    assert (scenario.name, scenario.timeout) == ("ui-badge", 900)
    assert names(experiment, scenario.fixture) == ["package.json"]
    assert 'of ["build"]' in (project.root / "graders/ui-badge/scripts.grader.test.mjs").read_text()
    assert "results.json" in result.notes["scenarios/ui-badge.yaml"][0]
    assert "experiments/b.ts" in result.notes["experiments/src.yaml"][1]
    assert "no EVAL.ts" in result.skipped["ungraded"]


def test_primer(project):
    result, experiment = imported(
        project,
        "primer",
        {
            "src/scenarios/menu/scenario.config.ts": r"""
                import {defineConfig, createVitestCheck} from '@primer/agent-eval'
                export default defineConfig({
                  // The agent's view: don't say more.
                  prompt: `Add a \`Menu\`.`,
                  checks: [
                    createVitestCheck({name: 'unit', configPath: 'v.config.ts', testPaths: ['scenario.test.ts']}),
                    {name: 'size', files: ['size.js'], async run({box}) { return /['{]/.test(`${box.at({})}`) }},
                  ],
                  judges: [{name: 'tidy', scores: [{value: 0, description: 'Messy'}, {value: 2, description: 'Neat'}]}],
                })
                """,
            "src/scenarios/menu/package.json": '{"devDependencies": {"@primer/agent-eval": "*", "vitest": "3"}}',
            **{f"src/scenarios/menu/{name}": "" for name in ("v.config.ts", "scenario.test.ts", "size.js", "a.ts")},
            "src/scenarios/made/scenario.config.ts": "export default defineConfig({prompt: `Add ${thing}`})",
            "src/experiments/tips.ts": """
                export const experiment = defineConfig({name: 'Tips', scenarios: ['menu', 'made'], treatments: [
                  {name: 'tip', async setup({sandbox}) { await sandbox.addAgentInstruction('Be brief.') }},
                  {name: 'skill', setup: async ({sandbox}) => { await sandbox.addAgentSkill('menus', 'A: b', 'Go') }},
                  {name: 'docs', setup: ({sandbox}) => sandbox.addMcpServer('docs', {command: 'npx', args: ['docs']})},
                  {name: 'read', async setup({sandbox}) { await sandbox.addAgentInstruction(await read('x.md')) }},
                ]})
                """,
        },
        judge="my-judge",
    )
    (scenario,), store = experiment.scenarios, experiment.resources.store
    assert (scenario.prompt, scenario.judge.model) == ("Add a `Menu`.", "my-judge")
    assert "Neat" in scenario.criteria[0].question
    assert names(experiment, scenario.fixture) == ["a.ts", "package.json"]
    assert json.loads(store.text(scenario.fixture, "package.json"))["devDependencies"] == {"vitest": "3"}
    assert list(experiment.arms) == ["control", "tip", "skill", "docs"]
    assert experiment.arms["tip"].texts(store) == {"instructions": "Be brief.\n"}
    assert "it is computed" in result.skipped["made"]
    assert "'size' is left out" in result.notes["scenarios/menu.yaml"][0]
    assert "'read' is left out" in result.notes["experiments/tips.yaml"][-1]


@pytest.mark.parametrize(
    ("evals", "files", "criteria"),
    [
        (
            {"evals": [{"id": 1, "prompt": "Sum it.", "files": ["evals/files/a.csv"], "assertions": ["Is 3"]}]},
            ["a.csv"],
            ["Is 3"],
        ),
        (
            {"evals": [{"prompt": "Sum evals/files/a.csv", "files": ["evals/files/a.csv"], "expectations": ["Is 3"]}]},
            ["evals/files/a.csv"],
            ["Is 3"],
        ),
        ({"evals": [{"id": "x", "prompt": "Sum 1 and 2.", "expected_output": "3"}]}, [], ["expected output"]),
        ([{"question": "Sum it.", "expected_behavior": ["Is 3"]}], ["a.csv"], ["Is 3"]),
        (
            {"cases": [{"question": "Sum it.", "files": "files/a.csv", "ground_truth": "3"}]},
            ["a.csv"],
            ["expected output"],
        ),
    ],
)
def test_evals_json_in_each_dialect(project, evals, files, criteria):
    skill = {"src/SKILL.md": "---\nname: sums\ndescription: Adds.\n---\nAdd.", "src/evals/files/a.csv": "1,2"}
    _, experiment = imported(project, "evals-json", skill | {"src/evals/evals.json": json.dumps(evals)})
    (scenario,) = experiment.scenarios
    assert names(experiment, scenario.fixture) == files
    assert [criterion.name for criterion in scenario.criteria] == criteria
    assert [path.name for path in (project.root / "treatments/src").iterdir()] == ["SKILL.md"]


@given(st.text("aé \t\n#:-'\"`\\\x1b\u2028", min_size=1).filter(str.strip))
def test_any_prompt_survives_being_written(prompt):
    bundle = Bundle("harbor", "")
    bundle.add(Task("a", {"prompt": prompt}, {}, [prompt]))
    written = yaml.load(bundle.files["scenarios/a.yaml"].encode(), yaml.CSafeLoader)
    assert (written["prompt"], set(written)) == (prompt, {"prompt", "waive"})


LITERALS = st.recursive(
    st.none() | st.booleans() | st.integers(0, 10**6) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=8,
)


@given(LITERALS)
def test_typescript_reads_what_json_writes(value):
    assert Program(f"export default define({{ key: {json.dumps(value)}, }})").exported() == {"key": value}


@given(st.text("`${}()[]'\"/*\\,:a= \n"))
def test_typescript_of_any_shape_is_read_or_refused(text):
    try:
        assert isinstance(Program(f"export default {{ a: {text} }}").exported(), dict)
    except ValueError as error:
        assert str(error)


@pytest.mark.parametrize("value", ["`a${b}`", "`${b}`", "'a' + b", "unknown"])
def test_a_computed_value_is_never_taken_for_text(value):
    assert isinstance(Program(f"export default {{ a: {value} }}").exported()["a"], Computed)
