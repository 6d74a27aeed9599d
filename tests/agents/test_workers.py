import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from agent_eval.agents.workers.patterns import PatternError, Patterns
from agent_eval.agents.workers.pool import Pool
from agent_eval.agents.workers.worker import Setup
from agent_eval.core.endings import Ending
from agent_eval.core.errors import FatalError, InputError

CODE = """
import ctypes, dataclasses, os, pathlib, re, subprocess, time
from agent_eval.agents.workers.inside import ask

@dataclasses.dataclass
class Point:
    x: tuple

class Counter:
    calls = 0
    async def run(self):
        self.calls += 1
        return self.calls

def chatty(): print("x" * 1_000_000); os.system("echo from-a-child"); return Point((1, pathlib.Path("a")))
def fail(): raise KeyError("lost")
def crash(): ctypes.string_at(0)
def leave(): os._exit(7)
def double(): return ask({"n": 2}) * 2
def variable(): return os.environ["ARM"]

def hang():
    child = subprocess.Popen(["sleep", "600"])
    pathlib.Path("partial").write_text(f"{os.getpid()} {child.pid}")
    os.rename("partial", "pids")
    re.search("(a+)+$", "a" * 80 + "!")

def meet(count):
    pathlib.Path(f"here-{os.getpid()}").touch()
    while len(list(pathlib.Path().glob("here-*"))) < count:
        time.sleep(0.01)
    return STREAM.random() if "STREAM" in globals() else os.getpid()
"""


@pytest.fixture(params=["", "import random; STREAM = random.Random()"], ids=["copied", "started afresh"])
def pool(request, project):
    project.write({"mine.py": CODE + request.param})
    with Pool(Setup(["mine:fail"], [project.root], {"ARM": "one"})) as pool:
        yield pool


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def all_ended():
    states = subprocess.run(["ps", "-o", "stat=", *Path("pids").read_text().split()], capture_output=True, check=False)
    return all(state.startswith(b"Z") for state in states.stdout.split())


def test_values_come_back_as_data_whatever_is_printed(pool):
    result = pool.call("mine:chatty", timeout=30)
    assert result.value == {"x": [1, "a"]}
    assert result.printed.endswith("from-a-child\n")
    assert pool.call("mine:variable", timeout=30)[:2] == (Ending.FINISHED, "one")
    assert pool.call("mine:double", timeout=30, answer=lambda asked: asked["n"] + 1).value == 6
    with pool.lease() as worker:
        assert [worker.call("mine.Counter", timeout=30).value for _ in range(2)] == [1, 2]


def test_each_way_of_failing_is_told_apart_and_survived(pool):
    assert pool.call("mine:fail", timeout=30)[:3] == (Ending.RAISED, None, "KeyError: 'lost'")
    assert pool.call("mine:leave", timeout=30)[:3] == (Ending.CRASHED, None, "the process exited with code 7")
    assert "Segmentation" in pool.call("mine:crash", timeout=30).reason
    assert pool.call("mine:hang", timeout=0.5).ending is Ending.TIMEOUT
    eventually(all_ended)
    assert pool.call("mine:variable", timeout=30).value == "one"


def test_calls_run_at_once_and_share_no_random_stream(pool):
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda _: pool.call("mine:meet", 4, timeout=30), range(4)))
    assert len({result.value for result in results}) == 4


def test_closing_ends_running_calls(pool):
    with ThreadPoolExecutor(1) as threads:
        running = threads.submit(pool.call, "mine:hang", timeout=600)
        eventually(Path("pids").exists)
        pool.close()
        assert running.result().ending is Ending.CRASHED
    with pytest.raises(FatalError):
        pool.call("mine:variable", timeout=1)


@pytest.mark.usefixtures("pool")
def test_workers_and_their_children_die_with_the_harness():
    code = (
        "from agent_eval.agents.workers.pool import Pool, Setup;"
        "Pool(Setup(['mine:hang'], ['.'])).call('mine:hang', timeout=600)"
    )
    with subprocess.Popen([sys.executable, "-c", code]) as harness:
        eventually(Path("pids").exists)
        os.kill(harness.pid, signal.SIGKILL)
    eventually(all_ended)


def test_import_time_does_not_count_and_import_errors_name_their_line(project):
    project.write({"slow.py": "import time; time.sleep(0.8)\ndef f(): return 1", "bad.py": "\nx = 1\nimport absent"})
    with Pool(Setup(["slow:f"], [project.root])) as pool:
        assert pool.call("slow:f", timeout=0.6).value == 1
    with Pool(Setup(["bad:f"], [project.root])) as pool, pytest.raises(InputError, match=r"'absent'.*bad.py.*line 2"):
        pool.ready()


def test_patterns_are_pythons_own_and_time_limited(monkeypatch):
    with Patterns() as patterns:
        assert patterns.search(r"(?i)(?<=#)(\w)\1", "#Aa") == "Aa"
        assert (patterns.search("", ""), patterns.search("a", "")) == ("", None)
        with pytest.raises(PatternError, match="invalid"):
            patterns.search("(", "")
        monkeypatch.setattr("agent_eval.agents.workers.patterns.SECONDS", 0.2)
        with pytest.raises(PatternError, match="timed out"):
            patterns.search("(a+)+$", "a" * 80 + "!")
