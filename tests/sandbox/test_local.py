"""What only the local sandbox has: a view of this machine, and the operator's own user."""

import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

from agent_eval.core.settings import cache_folder
from agent_eval.sandbox.backends import remove_leftovers
from agent_eval.sandbox.protocol import Base, Limits, Setup
from tests.support.sandboxes import open_backend, output, saved, summary

pytestmark = pytest.mark.usefixtures("local_sandbox")

AS_ANYONE = """
from agent_eval.sandbox.protocol import Base, Limits, Setup
from tests.support.sandboxes import open_backend, output, saved, summary
COUNT = b"import os, time\\nfor n in range(50):\\n try: os.fork() or time.sleep(99)\\n except OSError: break\\nprint(n)"
with open_backend("local") as backend:
    with backend.start(backend.prepare(Base(), [Setup("mkdir d; touch d/a")]), Limits(processes=20)) as sandbox:
        assert int(output(sandbox, "rm -r d; mkdir d; touch d/b; python -", stdin=COUNT)) < 20
        print(*summary(saved(sandbox)))
"""


def test_the_machine_is_read_only_and_private_folders_are_absent():
    hidden = Path(sysconfig.get_path("stdlib"), "wsgiref")
    with open_backend("local", hidden=[hidden]) as backend, backend.start(backend.prepare(Base(), []), Limits()) as box:
        assert output(box, f"ls -A {hidden}; python -c 'import sys; print(sys.version)'") == f"{sys.version}\n"
        writable = "awk '$6 ~ /^rw/ && $5 !~ /^.dev/ { print $5 }' /proc/self/mountinfo | sort"
        assert output(box, writable).split() == ["/home/agent", "/opt", "/tmp", "/var/tmp", "/workspace"]
        assert box.run(f"test -e /etc/shadow || test -e /run || test -e {cache_folder()}", timeout=30).code == 1
        assert str(cache_folder()) not in output(box, "cat /proc/self/mountinfo /proc/1/cmdline")
        assert box.run("unshare --user true", timeout=30).code != 0


def test_files_have_no_more_room_than_memory():
    with open_backend("local") as backend, backend.start(backend.prepare(Base(), []), Limits(memory_mb=32)) as sandbox:
        assert sandbox.run("head -c 40000000 /dev/zero >big", timeout=30).code != 0
        assert len(summary(saved(sandbox))["big"][1]) <= 32 << 20


def test_an_ordinary_user_is_served(request):
    if os.geteuid():
        pytest.skip("the other tests already run as an ordinary user")
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, 54321, 54321)
        env = {"HOME": home, "PYTHONPATH": f"{request.config.rootpath}:{sysconfig.get_path('purelib')}"}
        options = {"user": 54321, "group": 54321, "extra_groups": [], "env": env, "cwd": home, "text": True}
        python = ["/usr/bin/env", "/usr/bin/python3", "-c"]
        if subprocess.run([*python, "import tests.support.sandboxes"], check=False, **options).returncode:
            pytest.skip("an ordinary user cannot import this checkout with /usr/bin/python3")
        assert subprocess.check_output([*python, AS_ANYONE], **options) == "d/a d/b\n"


def test_cleaning_spares_the_states_in_use(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENT_EVAL_CACHE", str(tmp_path))
    with open_backend("local") as backend:
        old = backend.prepare(Base(), [Setup("mkdir -p a/b; chmod 0 a")])
    with open_backend("local") as backend:
        assert remove_leftovers() == []
        assert remove_leftovers(images=True) == [f"folder {tmp_path / 'states' / old.id}"]
        assert not (tmp_path / "states" / old.id).exists()
        with backend.start(backend.prepare(Base(), []), Limits()) as sandbox:
            assert output(sandbox, "echo alive") == "alive\n"
