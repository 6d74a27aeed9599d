import os
import shutil
import subprocess
import time

import pytest

from agent_eval.api.options import Observer
from agent_eval.api.running import load_experiment
from agent_eval.core.errors import InputError
from agent_eval.runner.manifest import describe
from agent_eval.spec.store import Store
from tests.support.workspace import EXPERIMENT, lay_out


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True).strip()


@pytest.fixture
def remote(project):
    """A repository whose tag v1 is one commit behind its head."""
    folder = project.root / "remote"
    project.write({"remote/skills/tidy/SKILL.md": "first $Format:%H$", "remote/.gitattributes": "* export-subst"})
    git(folder, "init", "-q")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "one")
    git(folder, "tag", "-a", "v1", "-m", "v1")
    project.write({"remote/skills/tidy/SKILL.md": "second"})
    git(folder, "commit", "-qam", "two")
    return folder


def skill_from(project, remote, observer=None, **source):
    lay_out(project, treatments={"skill": {"skills": [{"git": f"file://{remote}", "path": "skills/tidy", **source}]}})
    pin = load_experiment(EXPERIMENT, observer=observer).arms["skill"].skills[0]
    return pin, Store().text(pin, "SKILL.md")


def test_a_ref_is_pinned_to_its_commit_and_its_files_are_verbatim(project, remote):
    first = git(remote, "rev-parse", "HEAD~")
    for ref in (first[:8], first, "v1"):
        pin, text = skill_from(project, remote, ref=ref)
        assert (pin.commit, text) == (first, "first $Format:%H$")
    assert skill_from(project, remote)[1] == "second"


def test_a_moved_branch_is_followed_and_then_works_offline(project, remote):
    skill_from(project, remote)
    project.write({"remote/skills/tidy/SKILL.md": "third"})
    git(remote, "commit", "-qam", "three")
    online = skill_from(project, remote)
    shutil.rmtree(remote)
    said = []
    assert skill_from(project, remote, Observer(said.append)) == online
    assert online[1] == "third"
    assert "cannot be reached" in said[0]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"ref": "v9"}, "has no ref 'v9'"),
        ({"ref": "abcdef1"}, "has no ref"),
        ({"ref": "--upload-pack=x"}, "not a git ref"),
        ({"path": "nowhere"}, "has no 'nowhere'"),
        ({"path": "../x"}, "leaves the repository"),
        ({"rev": "v1"}, "Did you mean 'ref'"),
    ],
)
def test_a_bad_git_source_is_refused_at_its_line(project, remote, source, cause):
    with pytest.raises(InputError, match=cause) as caught:
        skill_from(project, remote, **source)
    line = (project.root / EXPERIMENT).read_text().splitlines()[caught.value.place.line - 1]
    assert f'"{next(iter(source))}"' in line


def test_a_git_fixture_has_no_history(project, remote):
    lay_out(project, scenario={"fixture": {"git": "../remote", "ref": "v1"}})
    assert Store().names(load_experiment(EXPERIMENT).scenarios[0].fixture) == [".gitattributes", "skills/tidy/SKILL.md"]


def test_a_hash_follows_content_and_nothing_else(project):
    def scenario_hash():
        return describe(load_experiment(EXPERIMENT), 0).scenarios[0].hash

    lay_out(project)
    first, file = scenario_hash(), project.root / "fixtures/calc/calc.py"
    os.utime(file, (1, 1))
    file.chmod(0o600)
    project.write({"fixtures/calc/.git/HEAD": "x", "graders/sum/__pycache__/x.pyc": "x"})
    assert scenario_hash() == first
    file.chmod(0o700)
    executable = scenario_hash()
    file.write_text("changed")
    assert len({first, executable, scenario_hash()}) == 3


@pytest.mark.parametrize("target", ["../../graders/sum", "/etc/hostname", "../calc/calc.py"])
def test_a_link_out_of_a_fixture_is_refused(project, target):
    lay_out(project)
    (project.root / "fixtures/calc/link").symlink_to(target)
    with pytest.raises(InputError, match=r"scenarios/sum.yaml:\d+: fixture: the link"):
        load_experiment(EXPERIMENT)


def test_spelt_out_credentials_are_withheld_and_settings_are_not(project):
    hidden = {"SERVICE_API_KEY": "sk-0123456789abcdef", "DATABASE_URL": "postgres://app:sesame77@db/app"}
    hidden["DB_PASSWORD"] = "hunter2"
    settings = {"MAX_TOKENS": "100000", "AUTH_MODE": "default"}
    server = {"mcp": {"docs": {"command": "serve", "env": settings}}}
    lay_out(project, treatments={"env": {"env": hidden | settings | {"SORT_KEY": "created"}}, "server": server})
    experiment = load_experiment(EXPERIMENT)
    stored, secrets = describe(experiment, 0).model_dump_json(), experiment.resources.secrets
    assert "sk-0123" not in stored
    assert "sesame77" not in stored
    assert "hunter2" not in stored
    assert {name: secrets.expand(experiment.arms["env"].env[name]) for name in hidden} == hidden
    assert secrets.scrub_text("default 100000 created app:sesame77") == "default 100000 created ************"


@pytest.mark.parametrize(
    ("name", "remedy"),
    [("treatments/guide.md", "Write ../treatments/guide.md"), ("..", "Write ../"), ("Be brief. " * 40, "Create it")],
)
def test_content_that_is_not_found_says_how_to_name_it(project, name, remedy):
    lay_out(project, treatments={"notes": {"files": name}}, files={"treatments/guide.md": "Be brief."})
    with pytest.raises(InputError) as raised:
        load_experiment(EXPERIMENT)
    assert remedy in raised.value.remedy
    assert len(raised.value.cause) < 400


def test_an_experiment_that_is_named_without_its_path_is_pointed_to(project):
    lay_out(project)
    with pytest.raises(InputError) as raised:
        load_experiment(os.path.basename(EXPERIMENT).removesuffix(".yaml"))
    assert EXPERIMENT in raised.value.remedy


def test_a_large_folder_is_read_again_after_an_edit_that_keeps_size_and_time(project, monkeypatch):
    monkeypatch.setattr("agent_eval.spec.store.SETTLED_SECONDS", 0)
    file, hashes = project.root / "data", []
    for letter in b"aba":
        file.write_bytes(bytes([letter]) * (5 << 20))
        os.utime(file, (1, 1))
        time.sleep(0.05)
        hashes += [Store().pin(project.root, "").hash for _ in range(2)]
    assert hashes[0] == hashes[1] == hashes[4] != hashes[2] == hashes[3]
