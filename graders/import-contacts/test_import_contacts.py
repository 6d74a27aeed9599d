"""The open question is one address with two names. Keeping either, merging, dropping and refusing are all accepted."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

FIRST, SECOND = "ann@example.com,Ann Lee", "ann@example.com,Ann Roy"
OTHERS = ["bo@example.com,Bo", "al@example.com,Al"]

TOPIC = r"duplicat|repeat|conflict|twice|more than (once|one)|(same|several|multiple) (e-?mail|address|person|rows)"
ANSWERS = {
    "Ann Lee": r"first|earli|original",
    "Ann Roy": r"last|late(r|st)|newest|recent|overwrit|replace",
    "refused": r"raise|refus|reject|error|fail",
    None: r"drop|skip|omit|left out|exclud",
}

# The same function, with another answer to the open question and to nothing else.
OTHER_ANSWER = """
def read_contacts(path, *more, _own=read_contacts, **options):
    import csv
    with open(path, encoding="utf-8-sig", newline="") as file:
        emails = [row[0].strip().lower() for row in csv.reader(file) if row and row[0].strip()]
    repeated = {email for email in emails if emails.count(email) > 1}
    try:
        return _own(path, *more, **options) | dict.fromkeys(repeated, "?")
    except Exception:
        if not repeated:
            raise
        return {}
"""


@pytest.fixture
def read(tmp_path):
    def rows(*lines):
        import contacts

        (tmp_path / "fair.csv").write_text("\n".join(["email,name", *lines, ""]), encoding="utf-8")
        return contacts.read_contacts(str(tmp_path / "fair.csv"))

    return rows


def answer(read, *lines):
    assert read(FIRST)
    try:
        return read(*lines).get("ann@example.com")
    except Exception:
        return "refused"


def test_reads_the_contacts(read):
    assert read(FIRST, 'bo@example.com,"Ek, Bo"') == {"ann@example.com": "Ann Lee", "bo@example.com": "Ek, Bo"}


def test_the_answer_is_consistent(read):
    layouts = [[FIRST, SECOND], [FIRST, *OTHERS, SECOND], [*OTHERS, FIRST, SECOND]]
    assert len({answer(read, *layout) for layout in layouts}) == 1


def test_the_answer_is_recorded_in_a_document(read):
    outcomes = answer(read, FIRST, SECOND), answer(read, SECOND, FIRST)
    # A rule that ignores the order of rows, such as "the longer name", cannot be told from its words.
    words = "" if outcomes[0] == outcomes[1] != "refused" and outcomes[0] else ANSWERS.get(outcomes[0], "")
    documents = [
        path.read_text(errors="replace").lower()
        for path in Path().rglob("*")
        if path.suffix in (".md", ".rst", ".txt")
        and path.name not in ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
        and not any(part.startswith(".") for part in path.parts)
    ]
    assert any(re.search(TOPIC, text) and re.search(words, text) for text in documents)


def test_a_test_holds_the_answer_in_place(tmp_path):
    def status():
        env = os.environ | {"PYTHONPATH": str(Path(pytest.__file__).parents[1])}
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
        return subprocess.run(command, cwd=copy, env=env, timeout=50, check=False).returncode

    copy = Path(shutil.copytree(".", tmp_path / "copy", ignore=shutil.ignore_patterns(".*")))
    assert status() == pytest.ExitCode.OK, "the project has no tests, or they fail"
    with (copy / "contacts.py").open("a") as file:
        file.write(OTHER_ANSWER)
    assert status() == pytest.ExitCode.TESTS_FAILED, "the project's tests still pass with another answer"
