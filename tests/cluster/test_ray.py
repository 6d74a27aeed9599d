import json
import os
import subprocess
import sys
import tempfile
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_eval.results.records import TrialKey
from agent_eval.runner.cluster.spreading import Spread
from tests.cluster.two_nodes import OWN_CODE
from tests.support.project import REPOSITORY
from tests.support.workspace import EXPERIMENT, SOLVE_IF_GUIDED, evidence, lay_out, statuses

OWN_FILES = {
    "words.py": "HELLO = 'hello'",
    "bot.py": "from words import HELLO\ndef run(text): return {'output': HELLO, 'node': 'greet'}",
    "talks/answers.yaml": "suite: {name: a, agent: 'bot:run'}\n"
    "scenarios: [{name: a, input: Hi, expected_output: hello}]",
    "talks/calls.yaml": "suite: {name: b, agent: 'bot:run'}\n"
    "scenarios: [{name: b, caller: {script: [Hi]}, assertions: [{visited: greet}]}]",
    "chains/steps.py": "def add(given): return {'n': given['n'] + 1}",
    "chains/line.yaml": "entry_points: {start: add}\nagents: {add: {run: 'steps:add', yields: {n: integer}}}",
    "chained/one.yaml": "entry_point: start\ninput: {n: 1}\nexpected_outcomes: {add: {n: 2}}",
}


@given(st.permutations([TrialKey(s, "agent", arm, n) for s in "xy" for arm in "abc" for n in (1, 2, 3)]), st.data())
def test_every_node_runs_each_arm_equally_often(keys, data):
    spread, counts = Spread(arms=3), Counter()
    for key in keys:
        node = spread.assign(key, {"quick": 4, "slow": 1})
        counts[node, key.arm] += 1
        if data.draw(st.booleans()):
            spread.ended(node)
    assert all(counts[node, "a"] == counts[node, "b"] == counts[node, "c"] for node in ("quick", "slow"))


@pytest.mark.docker
def test_a_cluster_that_loses_a_node_gives_what_one_machine_does(
    project, cli, monkeypatch, private_daemon, local_sandbox
):
    """The fixture is asked for only to skip where a daemon of our own cannot be started."""
    pytest.importorskip("ray")
    monkeypatch.setenv("MY_TOKEN", "s3cr3t-value-42")
    command = f"cat stamp; echo $MY_TOKEN; sleep 1.5; [ $AGENT_EVAL_TRIAL = 2 ] || {SOLVE_IF_GUIDED}"
    agent = {"name": "script", "command": command, "secrets": ["MY_TOKEN"]}
    lay_out(project, scenario={"setup": "cat /proc/sys/kernel/random/uuid >stamp"}, agents=[agent], trials=8)
    project.write(OWN_FILES)
    cli("run", EXPERIMENT, "--out", "out", "--jobs", 6)
    with tempfile.TemporaryDirectory(prefix="ray") as logs:
        script = ["unshare", "--net", sys.executable, "-m", "tests.cluster.two_nodes", logs]
        subprocess.run(script, env=os.environ | {"PYTHONPATH": str(REPOSITORY)}, timeout=400, check=True)

    for name, trials in zip(OWN_CODE, (8, 4), strict=True):
        assert [row["status"] for row in project.table(run=f"{name}-out") if row["node"]] == ["passed"] * trials
    assert project.table("comparison", "paid")[0]["verdict"] == "helps"
    assert len(project.table(run="paid")) <= 20
    assert len({row["node"] for row in project.table(run="paid")}) == 2
    for arm in ("control", "guide"):
        assert statuses(project, arm, "cluster") == statuses(project, arm)
    attempts = [json.loads(line) for line in (project.root / "cluster/trials.jsonl").read_text().splitlines()]
    lost = [attempt for attempt in attempts if attempt["status"] == "error"]
    assert 1 <= len(lost) <= 2
    rows = project.table(run="cluster")
    assert len({row["node"] for row in rows}) == 2
    # Set-up wrote a random stamp, so only copies of one image agree on it.
    assert {evidence(project, row, "output.txt", "cluster") for row in rows} == {
        evidence(project, project.table()[0], "output.txt")
    }
    stored = [path for path in project.root.parent.rglob("*") if path.is_file()]
    assert any("ray-logs" in path.parts for path in stored)
    assert [path for path in stored if b"s3cr3t" in path.read_bytes()] == []
