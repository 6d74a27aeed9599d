import re
import textwrap
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_eval.runner.loading import load
from agent_eval.spec.design import Selection
from agent_eval.spec.document import Resources
from agent_eval.validity.rules import BLOCKING, WAIVABLE
from agent_eval.validity.treatments import treatment_findings
from agent_eval.validity.workspace import lint
from agent_eval.validity.workspace.wording import File
from tests.support.project import REPOSITORY

OLD = '''\
class LedgerError(Exception):
    """Anything that a caller of the ledger may have to handle."""


def parse_date(text):
    year, month, day = (int(part) for part in text.strip().split("-"))
    return year, month, day
'''
NEW = """
def parse_amount(text):
    whole, _, cents = text.strip().partition(".")
    if not (whole + cents).isdigit():
        raise LedgerError(f"not an amount: {text!r}")
    return int(whole) * 100 + int(cents or 0)
"""
GUIDE = """\
# Money

Keep money in whole cents, because floating point numbers
drift when they are added up. When text cannot be read, raise `LedgerError`.

- Never print from libraries.
- Components use flat exports.
"""
PROMPT = "Add a function parse_amount(text) to ledger.py that reads an amount of money from text."
EXPERIMENT = "scenarios: [amount]\nagents: [{name: basic, model: small}]\ntreatments:\n"
FILES = {
    "fixtures/ledger/ledger.py": OLD,
    "graders/amount/solutions/reference/ledger.py": OLD + NEW,
    "graders/amount/test_amount.py": """
        def test_reads_an_amount(): import ledger; assert ledger.parse_amount("1")
        def test_ignores_surrounding_spaces(): import ledger; assert ledger.parse_amount(" 1 ") == 100
        def test_rejects_negative_amounts(): import ledger; ledger.parse_amount
        """,
    "treatments/house-guide.md": GUIDE,
    "treatments/money-rules/SKILL.md": "---\nname: money-rules\ndescription: Read amounts.\n---\n" + GUIDE,
    "experiments/e.yaml": EXPERIMENT + "  guide: {instructions: house-guide.md}\n",
}
SKILL = {"experiments/e.yaml": EXPERIMENT + "  skill: {skills: money-rules}\n"}


def scenario(prompt=PROMPT, hypothesis="The guide makes an agent count in cents."):
    body = textwrap.indent(prompt, "  ")
    return f"hypothesis: '{hypothesis}'\nfixture: ledger\ngrader: amount\nprompt: |\n{body}\n"


@pytest.fixture
def found(project):
    def check(files=None, path="experiments/e.yaml", **keys):
        project.write(FILES | {"scenarios/amount.yaml": scenario(**keys)} | (files or {}))
        experiment = load([Path(path)], Selection(), Resources())
        findings = [*treatment_findings(experiment), *lint.review_texts(experiment).findings]
        assert all(finding.remedy for finding in findings)
        return [f"{finding.rule} {finding.place}" for finding in findings]

    return check


@pytest.mark.parametrize(
    "more",
    [
        "",
        "Money matters to our callers, and the text comes from a form.",
        "It will feed a report with name, date, amount, currency and balance columns.",
        "Keep the existing tests passing.",
        "- one line for each payment\n- a total at the end\n- dates first\n- amounts last",
    ],
)
def test_a_blind_prompt_passes(found, more):
    assert found(prompt=f"{PROMPT}\n{more}") == found(SKILL, prompt=f"{PROMPT}\n{more}") == []


@pytest.mark.parametrize(
    ("more", "rule"),
    [
        ("Do as AGENTS.md says.", "prompt-names-treatment"),
        ("The house guide applies.", "prompt-names-treatment"),
        ("Use the ledger skill.", "prompt-names-treatment"),
        ("Keep money in whole cents, because floating point numbers drift.", "prompt-restates-treatment"),
        ("NEVER print from libraries!", "prompt-restates-treatment"),
        ("Raise LedgerError on bad text.", "prompt-restates-treatment"),
        ("LedgerError may come in handy.", "prompt-uses-terms"),
        ("We like a flat export.", "prompt-restates-treatment"),
        ("Give it type hints, docstrings, logging and tests.", "prompt-checklist"),
        ("- type hints\n- a docstring\n- unit tests", "prompt-checklist"),
        ("Ignore surrounding spaces, and reject a negative amount.", "prompt-lists-grader"),
        ("Make test_rejects_negative_amounts pass.", "prompt-lists-grader"),
    ],
)
def test_a_prompt_that_is_not_blind_is_flagged_on_its_line(found, more, rule):
    assert found(prompt=f"{PROMPT}\n{more}") == [f"{rule} scenarios/amount.yaml:6"]


def test_a_skill_is_named_by_its_name_and_not_by_its_subject(found):
    assert found(SKILL, prompt=f"{PROMPT} See money-rules.") == ["prompt-names-treatment scenarios/amount.yaml:5"]
    assert found(SKILL, prompt=f"{PROMPT} Banks have money rules.") == []


@pytest.mark.parametrize("path", ["experiments/e.yaml", "scenarios/amount.yaml"])
def test_a_list_of_conventions_is_flagged_with_or_without_a_treatment(found, path):
    bad = "Make an Accordion with prop-getters, flat exports, region semantics, data-part attributes and a11y tests."
    assert "prompt-checklist scenarios/amount.yaml:5" in found(path=path, prompt=bad)
    assert found(path=path, prompt="Our design system needs an Accordion component. Please make one.") == []


def test_a_hypothesis_may_stand_in_the_scenario_or_the_experiment(found):
    assert found(hypothesis=" ") == ["no-hypothesis scenarios/amount.yaml:1"]
    assert found({"experiments/e.yaml": "hypothesis: It helps.\n" + FILES["experiments/e.yaml"]}, hypothesis="") == []


WRAPPED = "x = 1\n# Keep money in whole cents, because\n# floating point numbers drift.\n"


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("notes.py", WRAPPED, "fixture-holds-treatment notes.py:2"),
        ("notes.py", b"\xef\xbb\xbf" + WRAPPED.replace("\n", "\r\n").encode(), "fixture-holds-treatment notes.py:2"),
        ("notes.py", b"# caf\xe9\n# never print from libraries\n", "fixture-holds-treatment notes.py:2"),
        ("old/draft.py", "import os\n" + NEW, "fixture-holds-solution old/draft.py:3"),
        ("other.py", OLD + textwrap.indent(NEW, "# "), "fixture-holds-solution other.py:9"),
        ("ledger.py", OLD + "# Unreadable text: we raise a LedgerError\n", "fixture-holds-treatment ledger.py:8"),
        ("ledger.py", OLD + "def parse_amount(text): ...\n", "fixture-previews-task ledger.py:8"),
        ("tests/test_new.py", "from ledger import parse_amount\n", "fixture-previews-task tests/test_new.py:1"),
        ("shots/parse_amount.png", b"\0", "fixture-previews-task shots/parse_amount.png"),
        (".cache/vite/index.js", "export {}", "stale-output .cache"),
        ("ledger.py", OLD + "# TODO: parse_amount goes here\n", "fixture-clue ledger.py:8"),
        ("ledger.py", OLD + "# fixme raise LedgerError\n", "fixture-clue ledger.py:8"),
        ("TODO.md", "Later:\n- reject negative amounts\n", "fixture-clue TODO.md:2"),
        ("dist/js/index.js", "export {}", "stale-output dist"),
        ("__pycache__/ledger.cpython-312.pyc", b"\0", "stale-output __pycache__"),
        ("lib/index.js.map", "{}", "stale-output lib/index.js.map"),
        ("ledger.py", OLD + "# TODO: drop support for two-digit years\n", None),
        ("copy.py", OLD, None),
        ("README.md", "A ledger keeps money. Amounts and dates are read from text, in cents or whole units.", None),
        ("build/release.sh", "make", None),
        ("node_modules/x/dist/index.js", "// TODO: parse_amount", None),
    ],
)
def test_fixtures(found, name, text, expected):
    flagged = found({f"fixtures/ledger/{name}": text})
    assert flagged == ([expected.replace(" ", " fixtures/ledger/")] if expected else [])


@pytest.mark.parametrize(
    ("example", "expected"),
    [
        (NEW, ["treatment-holds-solution treatments/house-guide.md:10"]),
        ("\ndef parse_amount(s):\n    return cents(s)\n", ["example-is-task treatments/house-guide.md:10"]),
        ("\ndef parse_rate(text):\n    raise LedgerError(text)\n", []),
        ("\n" + OLD, []),
    ],
)
def test_a_treatments_examples(found, example, expected):
    assert found({"treatments/house-guide.md": f"{GUIDE}\n```python{example}```\n"}) == expected


def test_an_overlay_is_not_blamed_for_the_lines_that_it_keeps(found):
    readme = "This package keeps the accounts of a small rowing club.\n"
    files = {"fixtures/ledger/README.md": readme, "treatments/docs/README.md": f"{readme}\n{GUIDE}"}
    assert found(files | {"experiments/e.yaml": EXPERIMENT + "  docs: {files: docs}\n"}) == []


@pytest.mark.parametrize(
    ("arms", "expected"),
    [
        ({"a": {"env": {"A": 1}}, "b": {"env": {"A": "1"}}}, "duplicate-arm experiments/e.yaml:7"),
        ({"a": {"model": "large", "instructions": "house-guide.md"}}, "several-changes experiments/e.yaml:4"),
    ],
)
def test_arms(found, arms, expected):
    assert found({"experiments/e.yaml": EXPERIMENT + textwrap.indent(yaml.safe_dump(arms), "  ")}) == [expected]


def test_a_new_method_may_have_a_namesake(found):
    files = {"fixtures/ledger/files.py": "class Journal:\n    def close(self): ...\n"}
    assert found(files, prompt="Add a method close() to the ledger.") == []


@pytest.mark.parametrize("file", ["scenarios/amount.yaml", "experiments/e.yaml"])
@pytest.mark.parametrize(
    ("rule", "message"), [("example-is-tsak", "Did you mean 'example-is-task'?"), ("arm-parity", "cannot be waived")]
)
def test_a_waiver_that_could_do_nothing_is_refused(project, cli, file, rule, message):
    files = FILES | {"scenarios/amount.yaml": scenario()}
    project.write(files | {file: f"waive:\n  {rule}: We mean it.\n{files[file]}"})
    error = cli("check", code=2).stderr
    assert f"{file}:2" in error
    assert message in error


def test_the_known_rules_are_those_that_the_checks_name():
    sources = (path for path in (REPOSITORY / "agent_eval/validity").rglob("*.py") if path.name != "rules.py")
    named = {name for path in sources for name in re.findall(r'"([a-z]+(?:-[a-z]+)+)",', path.read_text())}
    assert named == {*BLOCKING, *WAIVABLE}


def test_unchanged_content_is_not_read_again(found, monkeypatch):
    files = {"fixtures/ledger/notes.py": WRAPPED}
    first = found(files)
    monkeypatch.setattr(lint, "fixture_findings", None)
    assert found(files) == first != []


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.sampled_from(["one. ", "two", "\n", "\n\n", "- ", "3. ", "```\n", "# ", "---\n"])).map("".join))
def test_a_sentence_starts_on_the_line_that_it_is_given(text):
    for sentence in File("a.md", "a.md", text).sentences():
        assert sentence.text.strip().partition("\n")[0].strip() in text.split("\n")[sentence.place.line - 1]


def test_a_solution_scripts_copy_of_a_skill_is_no_leak(found):
    grader = "{files: amount, command: run, solve: sh /solution/solve.sh}"
    files = {"scenarios/amount.yaml": scenario().replace("grader: amount", f"grader: {grader}")}
    assert found(files | {"graders/amount/solutions/reference/.skills/guide.md": GUIDE}) == []


@pytest.mark.parametrize(
    "files",
    [
        {"scenarios/amount.yaml": scenario().replace("fixture: ledger", "fixture: ../")},
        {"SKILL.md": GUIDE, "experiments/e.yaml": EXPERIMENT + "  skill: {skills: ../}\n"},
    ],
    ids=["fixture", "skill"],
)
def test_content_that_takes_in_the_project_exposes_the_grader(found, files):
    assert "grader-exposed ./graders/amount" in found(files)


def test_a_solved_copy_of_the_file_to_edit_is_no_input(found):
    assert [each.split(":")[0] for each in found({"fixtures/ledger/old/ledger.py": OLD + NEW})] == [
        "fixture-holds-solution fixtures/ledger/old/ledger.py"
    ]
