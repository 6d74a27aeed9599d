"""The contract for running commands, the same on every backend."""

import hashlib
import os
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from agent_eval.core.errors import InputError, TransientError
from agent_eval.sandbox.protocol import Damaged, Limits
from tests.support.sandboxes import open_backend, output, saved, summary

PROCESSES = "set -- /proc/[0-9]*; echo $#"
# The sandbox's shell, its watcher and the command.
OUR_PROCESSES = "3\n"


def test_a_command_has_its_input_variables_streams_and_code(anywhere):
    backend, image = anywhere
    data, text = os.urandom(300_000), 'it\'s "$HOME" `id`\\n\né'
    printed, errors = bytearray(), bytearray()
    with backend.start(image, Limits()) as sandbox:
        command = 'cat; printf %s "$TEXT" >/dev/stderr; exit 7'
        ending = sandbox.run(
            command, timeout=30, stdin=data, env={"TEXT": text}, stdout=printed.extend, stderr=errors.extend
        )
        assert (ending.code, ending.timed_out, ending.out_of_memory) == (7, False, False)
        assert (printed, errors) == (data, text.encode())
        assert output(sandbox, 'cat; echo "$PWD:$HOME:$TEXT"') == f"/workspace:{image.home}:\n"
        assert output(sandbox, "echo unread", stdin=data) == "unread\n"
        assert sandbox.run("no-such-program", timeout=30).code == 127
        assert sandbox.run("if (", timeout=30).code == 2
        output(sandbox, 'touch /tmp/x "$HOME/x" /opt/agent-eval/x')


def test_an_orphan_that_dies_last_is_reaped(anywhere):
    backend, image = anywhere
    with backend.start(image, Limits()) as sandbox:
        for _ in range(20):
            assert sandbox.run("sleep 100 & while :; do :; done & sleep 0.01", timeout=30).code == 0


def test_no_process_outlives_its_command(anywhere):
    backend, image = anywhere
    with backend.start(image, Limits()) as sandbox:
        output(sandbox, "setsid sh -c 'trap \"\" TERM HUP; while :; do echo x >>late; done' & sleep 100 & sleep 0.05")
        assert output(sandbox, PROCESSES) == OUR_PROCESSES
        ending = sandbox.run("trap '' TERM; echo work >done; sleep 100 & sleep 100", timeout=0.3)
        assert ending.timed_out
        assert 0.3 <= ending.seconds < 100
        assert output(sandbox, PROCESSES) == OUR_PROCESSES
        assert summary(saved(sandbox))["done"] == ("file", b"work\n")


def test_orphans_are_reaped_while_the_command_runs(anywhere):
    backend, image = anywhere
    with backend.start(image, Limits(processes=40)) as sandbox:
        assert output(sandbox, "for n in $(seq 100); do (true &); sleep 0.001; done; echo ok") == "ok\n"


def test_an_interruption_ends_one_command_even_before_it_starts(anywhere):
    backend, image = anywhere
    with backend.start(image, Limits()) as sandbox:
        for stdin in (b"", b"prompt") * 5:
            sandbox.interrupt()
            assert sandbox.run("sleep 100", timeout=100, stdin=stdin).timed_out
        assert sandbox.run("printf go; sleep 100", timeout=100, stdout=lambda _: sandbox.interrupt()).timed_out
        assert output(sandbox, "sleep 0.01; cat", stdin=b"whole") == "whole"


def test_paused_time_does_not_count(sandbox):
    ending = sandbox.run("sleep 0.5", timeout=0.2, paused=lambda: 100)
    assert (ending.code, ending.timed_out, ending.seconds) == (0, False, 0)


def test_output_is_passed_on_while_the_command_runs(sandbox):
    seen = []
    ending = sandbox.run("printf early; sleep 100", timeout=100, stdout=seen.append, paused=lambda: -100 * len(seen))
    assert ending.timed_out
    assert seen == [b"early"]


def test_huge_output_is_not_kept(sandbox):
    sizes = []
    tracemalloc.start()
    try:
        sandbox.run("head -c 200000000 /dev/zero", timeout=120, stdout=lambda data: sizes.append(len(data)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert sum(sizes) == 200_000_000
    assert peak < 10_000_000


def test_output_left_non_blocking_harms_no_later_step(sandbox):
    output(sandbox, "head -c 5000000 /dev/urandom >big; python3 -c 'import os; os.set_blocking(1, False)'")
    assert output(sandbox, "python3 -c 'import os; print(os.get_blocking(1))'") == "True\n"
    assert hashlib.md5(summary(saved(sandbox))["big"][1]).hexdigest() in output(sandbox, "md5sum big")


def test_a_bad_variable_name_is_refused(sandbox):
    with pytest.raises(InputError, match="cannot name"):
        sandbox.run("true", timeout=5, env={"A; touch x": "1"})


def test_nothing_of_the_host_is_inside(backend, image, monkeypatch, tmp_path):
    monkeypatch.setenv("OPERATOR_MARKER", "1")
    with backend.start(image, Limits()) as sandbox:
        assert "OPERATOR_MARKER" not in output(sandbox, "env; cat /proc/1/environ")
        assert output(sandbox, "uname -n") == "sandbox\n"
        assert sandbox.run(f"test -e {tmp_path} || test -e {__file__}", timeout=30).code == 1
        assert output(sandbox, "grep -E 'CapEff|CapBnd|NoNewPrivs' /proc/self/status").split()[1::2] == [
            *["0" * 16] * 2,
            "1",
        ]
        assert "00000000\t" not in output(sandbox, "cat /proc/net/route")


def test_each_sandbox_is_fresh(backend, image):
    def visit(number):
        with backend.start(image, Limits()) as sandbox:
            return output(sandbox, f'for f in x /tmp/x "$HOME/x"; do echo {number} >>"$f"; cat "$f"; done')

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(visit, range(6))) == [f"{number}\n" * 3 for number in range(6)]


def test_memory_is_limited(backend, image):
    with backend.start(image, Limits(memory_mb=64)) as sandbox:
        ending = sandbox.run("python3 -c 'b\"x\" * (300 << 20)'", timeout=60)
        assert ending.code != 0
        assert ending.out_of_memory == (backend.name == "docker")
        assert not sandbox.run("exit 1", timeout=30).out_of_memory


def test_a_fork_loop_is_held_and_ended(backend, image):
    count = "import os, time\nfor n in range(100):\n try: os.fork() or time.sleep(99)\n except OSError: break\nprint(n)"
    with backend.start(image, Limits(processes=30, cpus=0.5)) as sandbox:
        # The loop below runs only once the limit is seen to hold.
        assert int(output(sandbox, "python3 -", stdin=count.encode())) < 30
        loop = b"import os, time\nwhile True:\n try: os.fork()\n except OSError: time.sleep(0.01)"
        assert sandbox.run("python3 -", stdin=loop, timeout=0.5).timed_out
        assert output(sandbox, PROCESSES) == OUR_PROCESSES


def test_a_command_that_kills_everything_still_meets_its_deadline(sandbox, monkeypatch):
    assert output(sandbox, PROCESSES) == OUR_PROCESSES
    assert output(sandbox, "kill -9 -1; kill 1; kill -INT 1; echo alive") == "alive\n"
    monkeypatch.setattr("agent_eval.sandbox.shell.GRACE", 0.2)
    assert sandbox.run("kill -9 -1; sleep 100", timeout=0.5).timed_out
    with pytest.raises(Damaged):
        saved(sandbox)


def test_closing_ends_a_running_command_as_a_loss(sandbox_name, image):
    with open_backend(sandbox_name) as backend, backend.start(image, Limits()) as sandbox:
        closer = threading.Thread(target=backend.close)
        with pytest.raises(TransientError):
            sandbox.run("printf go; sleep 100", timeout=100, stdout=lambda _: closer.start())
        closer.join()
        with pytest.raises(TransientError), backend.start(image, Limits()):
            pass
