"""Runs that are stopped, killed, resumed, graded again and merged."""

import json
import os
import shutil
import signal
import subprocess
import time
from collections import Counter

import pytest

from tests.support.engine import client, image_with_volumes
from tests.support.project import COMMAND
from tests.support.workspace import EXPERIMENT, GRADER, SOLVE, SOLVE_IF_GUIDED, evidence, lay_out, statuses


def records(project, run="out"):
    path = project.root / run / "trials.jsonl"
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def start(project):
    """Start a run, and wait until it has finished a trial."""
    started = []

    def run(*options):
        command = [*COMMAND, "run", EXPERIMENT, "--out", "out", "--jobs", "2", *options]
        started.append(
            subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, process_group=0)
        )
        until(lambda: records(project) or started[-1].poll() is not None)
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.wait()


@pytest.mark.docker
@pytest.mark.parametrize("signals", [[signal.SIGINT, signal.SIGINT], [signal.SIGKILL]], ids=["ctrl-c", "kill"])
def test_a_stopped_run_keeps_its_trials_and_leaves_nothing(project, cli, start, private_daemon, monkeypatch, signals):
    image = image_with_volumes()
    private_daemon.load(image)
    monkeypatch.setenv("DOCKER_HOST", private_daemon.address)
    lay_out(project, f"sleep 1; {SOLVE_IF_GUIDED}", {"image": image}, trials=3)
    with client() as docker:
        theirs = docker.containers.create(image, "true")
        volumes = {volume.name for volume in docker.volumes.list()}
        process = start()
        for number in signals:
            os.killpg(process.pid, number)
            time.sleep(0.05)
        errors = process.communicate()[1]
        kept = records(project)
        if signal.SIGINT in signals:
            assert (process.returncode, len(project.table())) == (130, len(kept))
            assert "agent-eval resume out" in errors
        assert 0 < len(kept) < 6
        cli("resume", "out")
        assert [container.id for container in docker.containers.list(all=True)] == [theirs.id]
        cli("clean")
        assert {volume.name for volume in docker.volumes.list()} == volumes
        theirs.remove(v=True)
    assert records(project)[: len(kept)] == kept
    assert Counter((r["arm"], r["status"]) for r in records(project)) == {
        ("control", "failed"): 3,
        ("guide", "passed"): 3,
    }


@pytest.mark.docker
def test_a_dead_daemon_stops_the_run_and_fails_nobody(project, cli, start, private_daemon, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", private_daemon.address)
    lay_out(project, f"sleep 1; {SOLVE}", trials=6, treatments={})
    process = start("--sandbox", "docker", "--trials", "30")
    private_daemon.stop()
    try:
        assert "agent-eval resume out" in process.communicate()[1]
    finally:
        private_daemon.start()
    assert process.returncode == 3
    assert set(statuses(project, "control")) == {"passed", "error"}


def test_resume_reruns_errors_and_half_records_from_its_own_copy(project, cli, local_sandbox, monkeypatch, tmp_path):
    monkeypatch.setenv("CODE", "75")
    agent = {"name": "a", "command": f"case $AGENT_EVAL_TRIAL in 1) ;; 2) {SOLVE}; exit $CODE;; 3) {SOLVE};; esac"}
    lay_out(project, agents=[agent | {"env": {"CODE": "${CODE}"}}], treatments={}, trials=3)
    cli("run", EXPERIMENT, "--out", "out", "--sandbox", "local")
    failure, *others = sorted(records(project), key=lambda record: record["trial"])
    (project.root / "out/trials.jsonl").write_text("\n".join(map(json.dumps, [failure, *others]))[:-40])
    project.write({"fixtures/calc/calc.py": "raise SystemExit"})
    monkeypatch.setenv("CODE", "0")
    monkeypatch.setenv("AGENT_EVAL_CACHE", str(tmp_path / "another cache"))
    shutil.move("out", "moved")
    assert "scenario sum (fixtures/calc)" in cli("resume", "moved").stderr
    assert statuses(project, "control", "moved") == ["failed", "passed", "passed"]
    assert [record for record in records(project, "moved") if record["trial"] == 1] == [failure]


def test_a_run_has_one_writer_and_a_suspension_is_no_failure(project, cli, start, local_sandbox):
    lay_out(project, f"sleep 1; {SOLVE}", {"timeout": 4}, treatments={}, trials=4)
    process = start("--sandbox", "local")
    time.sleep(0.3)
    process.send_signal(signal.SIGSTOP)
    assert "another process is writing" in cli("resume", "out", code=2).stderr
    time.sleep(4)
    process.send_signal(signal.SIGCONT)
    assert process.wait() == 0
    assert statuses(project, "control") == ["passed"] * 4
    assert any("suspended" in record.get("reason", "") for record in records(project))


def test_two_runs_at_once_do_not_disturb_each_other(project, cli, start, sandbox_name):
    lay_out(project, f"sleep 1; {SOLVE_IF_GUIDED}", trials=3)
    process = start("--sandbox", sandbox_name)
    cli("clean")
    cli("run", EXPERIMENT, "--out", "other", "--sandbox", sandbox_name, "--smoke")
    assert process.wait() == 0
    assert Counter(record["status"] for record in records(project)) == {"passed": 3, "failed": 3}
    assert len(project.table(run="other")) == 2


def test_a_full_disk_stops_the_run_with_its_reason(project, local_sandbox):
    lay_out(project, f"{SOLVE}; head -c 300000 /dev/urandom >blob", treatments={}, trials=50)
    script = 'mkdir small && mount -t tmpfs -o size=1m tmpfs small && "$@"; code=$?; cp -r small/out out; exit $code'
    command = [
        "unshare",
        "--mount",
        *["--map-current-user", "--keep-caps"] * bool(os.geteuid()),
        "sh",
        "-c",
        script,
        "sh",
    ]
    arguments = ["run", EXPERIMENT, "--out", "small/out", "--sandbox", "local", "--jobs", "1"]
    result = subprocess.run([*command, *COMMAND, *arguments], capture_output=True, text=True, check=False)
    assert result.returncode == 3
    assert "disk is full" in result.stderr
    assert "agent-eval resume small/out" in result.stderr
    assert {record["status"] for record in records(project)} - {"error"} == {"passed"}


def test_regrade_uses_the_new_grader_on_the_old_work(project, cli, local_sandbox, monkeypatch):
    lay_out(project, f"head -c 9 /dev/urandom | od; {SOLVE_IF_GUIDED}", trials=2)
    cli("run", EXPERIMENT, "--out", "out", "--sandbox", "local")
    original = {path: path.read_bytes() for path in (project.root / "out").rglob("*") if path.is_file()}
    stricter = (
        GRADER + "\n    def test_keywords():\n        from calc import add\n        assert add(left=1, right=1)\n"
    )
    lay_out(project, "exit 1", files={"graders/sum/test_sum.py": stricter, "fixtures/calc/calc.py": "broken("})
    assert "sum has changed in what the agent meets" in cli("regrade", "out", "--out", "again").stderr
    assert (statuses(project, "guide"), statuses(project, "guide", "again")) == (["passed"] * 2, ["failed"] * 2)
    assert {row["score"] for row in project.table(run="again") if row["arm"] == "guide"} == {"0.75"}
    assert {evidence(project, row, "output.txt", "again") for row in project.table(run="again")} == {
        evidence(project, row, "output.txt") for row in project.table()
    }
    assert all(path.read_bytes() == content for path, content in original.items())
    monkeypatch.chdir(project.root.rename(project.root.with_name("moved")))
    cli("regrade", "out")
    assert "regraded" in cli("show", "latest").stdout


def test_regrade_in_a_copied_project_takes_the_copys_graders(project, cli, local_sandbox, monkeypatch):
    lay_out(project, trials=1)
    cli("run", EXPERIMENT, "--sandbox", "local")
    copy = shutil.copytree(project.root, project.root.with_name("copy"))
    monkeypatch.chdir(copy)
    tests = copy / "graders/sum/test_sum.py"
    for name in ("test_second", "test_third"):
        tests.write_text(f"{tests.read_text()}\ndef {name}():\n    from calc import add\n")
        assert name in cli("regrade", "latest").stdout


def test_three_merged_shards_give_the_comparison_of_one_run(project, cli, local_sandbox):
    lay_out(project, f"[ $AGENT_EVAL_TRIAL = 2 ] || {SOLVE_IF_GUIDED}", trials=4)
    cli("run", EXPERIMENT, "--out", "out", "--sandbox", "local")
    for index in (1, 2, 3):
        cli("run", EXPERIMENT, "--out", index, "--shard", f"{index}/3", "--sandbox", "local")
    cli("run", EXPERIMENT, "--out", "odd", "--shard", "3/3", "--sandbox", "local", "--trials", 1)
    assert "missing shards: 2/3" in cli("merge", 1, 3, code=2).stderr
    assert "another plan" in cli("merge", 1, 2, "odd", code=2).stderr
    assert "also in" in cli("merge", 1, 1, 2, 3, code=2).stderr
    assert "not a shard" in cli("merge", "out", "out", code=2).stderr
    cli("merge", 3, 1, 2, "--out", "merged", "--fail-on", "not-helps", code=1)
    whole, merged = ([row | {"run": ""} for row in project.table("comparison", run)] for run in ("out", "merged"))
    assert merged == whole
    assert all(evidence(project, row, "grader.log", "merged") for row in project.table(run="merged"))


def test_ctrl_c_does_not_wait_for_a_slow_setup(project, local_sandbox):
    lay_out(project, SOLVE, {"setup": "sleep 600"})
    command = [*COMMAND, "run", EXPERIMENT, "--sandbox", "local"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any(line.startswith("Preparing") for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert process.wait(120) == 130
        finally:
            process.kill()
