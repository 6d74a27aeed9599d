import shutil
import time
from pathlib import Path

import pytest

from agent_eval.api.options import Observer, Options
from agent_eval.api.running import resume
from agent_eval.api.versions import list_versions, promote, publish
from agent_eval.core.errors import CheckFailed, InputError
from tests.support.suites import answers, experiment, findings, run, suite, write_yaml

AGENT = """
import json
from pathlib import Path
from . import words

LOG = Path("calls.txt")

def reply(input):
    with LOG.open("a") as log:
        log.write("x")
    if input == "unused":
        return json.load(open("config.json")), open("api_key.txt"), open(".env"), Path("results")
    return words.WORD + " " + (Path(__file__).parent / "prompts" / f"{'main'}.md").read_text()
"""

FILES = {
    "agents/bot.yaml": "run: app.agent:reply",
    "app/__init__.py": "",
    "app/agent.py": AGENT,
    "app/words.py": "WORD = 'good'",
    "app/prompts/main.md": "day",
}
NOT_THE_AGENT = {
    "app/unused.py": "x = 1",
    "calls.txt": "",
    "config.json": '{"api_key": "sk-0123456789"}',
    "api_key.txt": "sk-0123456789",
    ".env": "KEY=sk-0123456789",
    ".venv/lib/json.py": "",
    "results/notes.md": "",
}
CASE = {"input": "", "expected_output": "good", "tags": ["t"]}


@pytest.fixture(autouse=True)
def _bot(project):
    project.write(FILES | NOT_THE_AGENT)
    suite(CASE, CASE | {"tags": ["u"]}, agent="bot")


def stopped_after_one():
    observer = Observer(progress=lambda progress: progress.last and observer.stop.set())
    return run("scenarios/suite.yaml", options=Options(jobs=1), observer=observer, trials=5)


def test_a_version_is_the_agents_own_files_and_no_others(project):
    first = publish("bot")
    code = Path("versions/bot", first.version, "code")
    kept = {str(file.relative_to(code)) for file in code.rglob("*") if file.is_file()}
    assert (kept, first.live) == (FILES.keys() - {"agents/bot.yaml"}, False)
    project.write({name: text + " " for name, text in NOT_THE_AGENT.items()})
    suite(CASE)
    assert publish("bot") == first
    for name in FILES:
        project.write({name: FILES[name] + "\nprompt: x"})
        publish("bot")
    assert len(list_versions("bot")) == 1 + len(FILES)


def test_running_a_draft_publishes_it_and_the_version_never_changes(project, tmp_path, monkeypatch):
    assert findings("scenarios/suite.yaml") == set()
    assert list_versions("bot") == []
    labels = run("scenarios/suite.yaml").run.manifest.labels
    (version,) = list_versions("bot")
    assert labels["version of bot"] == version.name
    project.write({"app/words.py": "WORD = 'evil'", "app/prompts/main.md": "eve"})
    assert answers(run("scenarios/suite.yaml")) == ["evil eve"] * 2
    monkeypatch.chdir(shutil.copytree(project.root, tmp_path / "clone"))
    again = run("scenarios/suite.yaml", version.name[:-4])
    assert (answers(again), again.run.manifest.labels) == (["good day"] * 2, labels)
    Path("versions/bot", version.version, "code/app/words.py").write_text("WORD = 'edit'")
    with pytest.raises(InputError, match="changed since they were published"):
        run("scenarios/suite.yaml", version.name)


def test_edits_reach_neither_a_running_nor_a_resumed_run(project):
    def edit(progress):
        if progress.last:
            project.write({"app/prompts/main.md": "edited"})
            time.sleep(0.06)

    stopped = stopped_after_one()
    edited = run("scenarios/suite.yaml", None, Options(jobs=1), Observer(progress=edit), trials=3)
    assert answers(edited)[-1] == "good day"
    project.write({"app/words.py": "WORD = 'evil'"})
    assert answers(resume(stopped.run)) == ["good day"] * 10


def test_promotion_needs_a_whole_passing_run_of_exactly_that_version(project):
    path = "scenarios/suite.yaml"
    refused = {
        "only a part": [run(path, options=Options(smoke=True)), run(path, tags=("t",))],
        "not complete": [stopped_after_one()],
    }
    passing, good = run(path), publish("bot")
    project.write({"app/words.py": "WORD = 'evil'", "treatments/fix/app/agent.py": "def reply(input): return 'good'"})
    treated = run(experiment(treatments={"fix": {"code": "fix"}}))
    for cause, outcomes in refused.items():
        for outcome in outcomes:
            with pytest.raises(CheckFailed, match=cause):
                promote(good.name, outcome.run)
    for outcome, cause in ((passing, f"tested {good.name}"), (treated, "failed 2 scenarios")):
        with pytest.raises(CheckFailed, match=cause):
            promote("bot", outcome.run)
    with pytest.raises(InputError, match="is live"):
        run(path, "bot@live")
    assert [promotion.run for promotion in promote(good.name, passing.run).promotions] == [passing.run.manifest.id]
    assert answers(run(path, "bot@live")) == ["good day"] * 2


def test_cases_are_checked_against_a_version_as_it_was():
    write_yaml("agents/bot.yaml", {"run": "app.agent:reply", "tools": ["old"]})
    old = publish("bot")
    write_yaml("agents/bot.yaml", {"run": "app.agent:reply", "tools": ["new"]})
    path = suite(CASE | {"expected_tools": ["new"]})
    assert (findings(path, "bot"), findings(path, old.name)) == (set(), {("a", "unknown-tool")})


def test_a_credential_is_never_published():
    write_yaml("agents/web.yaml", {"url": "http://127.0.0.1/", "headers": {"X-Api-Key": "hush-hush"}})
    with pytest.raises(InputError, match="spells out a credential"):
        publish("web")
