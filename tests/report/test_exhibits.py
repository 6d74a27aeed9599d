import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_eval.core.evidence import DIFF, OUTPUT, TRANSCRIPT
from agent_eval.core.outcomes import Capability, Grade
from agent_eval.core.transcript import Transcript
from agent_eval.report.exhibits import exhibit, is_table, tabulate, within
from agent_eval.report.files import write_reports
from agent_eval.report.templating import macro
from tests.support.example_run import write_example
from tests.support.runs import make_manifest, make_record, write_run

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.floats() | st.sampled_from(["", "<i>", "<i>" * 200]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["<i>", "items", "a"]), inner),
)


@pytest.fixture
def run(tmp_path):
    grade = Grade(capabilities=[Capability(name="polite", status="failed", steps=[500])])
    return write_run(tmp_path / "run", make_manifest(), [make_record(status="failed", grade=grade)])


@pytest.mark.parametrize("name", [OUTPUT, TRANSCRIPT])
def test_little_of_a_huge_file_is_read(run, name):
    evidence = run.evidence(run.attempts[0])
    evidence.write(name, "start")
    with (evidence.folder / name).open("r+b") as file:
        file.seek(200 << 20)
        file.write(b"end")
    tracemalloc.start()
    (file,) = exhibit(run, run.attempts[0], 1000).files
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1 << 20
    assert file.text.startswith("start") and file.text.endswith("end") and "bytes left out" in file.text


def test_a_long_transcript_keeps_its_ends_and_the_cited_step(run):
    steps = [{"step_id": number, "source": "agent"} for number in range(1, 1001)]
    run.evidence(run.attempts[0]).write_transcript(Transcript(agent={"name": "a"}, steps=steps))
    (file,) = exhibit(run, run.attempts[0], 1000).files
    assert [(turn.step.step_id, turn.caption, turn.skipped) for turn in file.turns] == [
        (1, "", 0),
        (2, "", 0),
        (500, "evidence for polite (failed)", 497),
        (999, "", 498),
        (1000, "", 0),
    ]


def test_nothing_outside_the_run_is_shown(run, tmp_path):
    (tmp_path / OUTPUT).write_text("private")
    evidence = run.evidence(run.attempts[0])
    evidence.write(OUTPUT, "own")
    (evidence.folder / DIFF).symlink_to(tmp_path / OUTPUT)
    assert [file.text for file in exhibit(run, run.attempts[0], 100).files] == ["own"]
    assert exhibit(run, make_record(evidence=".."), 100).files == []


def test_a_table_drops_empty_columns_and_moves_wide_ones_below():
    rows = [{"agent": "a", "score": 0, "error": "", "reply": "x" * 50}, {"agent": "b", "score": 2 / 3, "error": None}]
    assert tabulate(rows) == (["agent", "score"], [["a", "0"], ["b", "0.6667"]], [{"reply": "x" * 50}, {}])


def test_a_large_table_is_still_a_table():
    cut = within([{"agent": str(number), "reply": "x" * 2000} for number in range(300)], 4000)
    assert is_table(cut) and cut[-1] == {"...": "280 more"}
    assert len(json.dumps(cut)) < 8000


@given(VALUES)
def test_any_value_can_be_shown_as_text(value):
    assert "<i>" not in macro("parts.html", "value")(within(value, 300))


def test_the_page_of_a_large_run_is_small_and_links_to_the_rest(tmp_path):
    run = write_example(tmp_path, scenarios=10, trials=100)
    for record in run.attempts[:400]:
        run.evidence(record).write(DIFF, '+"\n' * 10_000)
    write_reports(run)
    page = (tmp_path / "report.html").read_text()
    assert len(page.encode()) < 10_000_000
    assert page.count("It raises SettingsError") > 20, "failures must not crowd out the passes beside them"
    assert page.count('class="trial"') == 2000
    assert 'href="./trials/s9/basic/guide/100/"' in page
