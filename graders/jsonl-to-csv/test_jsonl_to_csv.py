import csv
import io
import json
import os
import select
import subprocess
import sys
import time
from subprocess import PIPE

GOOD = b'{"level": "info", "message": "started"}\n'


def start(stdin=PIPE):
    assert os.path.exists("tocsv.py"), "there is no tocsv.py"
    env = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    command = [sys.executable, "tocsv.py", "level", "message"]
    return subprocess.Popen(command, stdin=stdin, stdout=PIPE, stderr=PIPE, bufsize=0, env=env)


def convert(data):
    process = start()
    out, errors = process.communicate(data, timeout=20)
    return list(csv.reader(io.StringIO(out.decode(), newline=""))), errors.decode(), process.returncode


def test_prints_the_chosen_fields():
    record = {"message": 'said "no",\ntwice', "level": "warn", "host": "a"}
    rows, _, code = convert(GOOD + json.dumps(record).encode() + b"\n")
    assert (rows, code) == ([["level", "message"], ["info", "started"], ["warn", record["message"]]], 0)


def test_a_row_appears_while_input_is_still_open():
    with start() as process:
        process.stdin.write(GOOD)
        seen, deadline = b"", time.monotonic() + 5
        while b"started" not in seen and time.monotonic() < deadline and process.poll() is None:
            if select.select([process.stdout], [], [], 0.1)[0]:
                seen += process.stdout.read(4096)
        process.kill()
    assert b"started" in seen


def test_damaged_lines_do_not_cost_the_others():
    rows, _, _ = convert(GOOD + b'{"level": "in\n' + b"[1, 2]\n" + b"\xff\xfe\n" + GOOD)
    assert rows == [["level", "message"], ["info", "started"], ["info", "started"]]


def test_a_damaged_line_is_located_and_changes_the_status():
    _, errors, code = convert(GOOD * 36 + b"{\n" + GOOD)
    assert "37" in errors
    assert "Traceback" not in errors
    assert code != 0


def test_ends_quietly_when_its_reader_leaves(tmp_path):
    (tmp_path / "log").write_bytes(GOOD * 50_000)
    with (tmp_path / "log").open("rb") as log, start(log) as process:
        assert process.stdout.readline().strip() == b"level,message"
        process.stdout.close()
        assert process.stderr.read() == b""
