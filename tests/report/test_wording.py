import json

import pytest
from junitparser import JUnitXml
from markdown_it import MarkdownIt

from agent_eval.core.findings import Finding
from agent_eval.report import numbers
from agent_eval.report.content import failures
from agent_eval.report.files import write_reports
from agent_eval.report.terminal import summary
from tests.support.example_run import write_example
from tests.support.runs import make_manifest, make_record, make_records, write_run


@pytest.fixture
def said(tmp_path):
    def say(records, **fields):
        return " ".join(summary(write_reports(write_run(tmp_path, make_manifest(**fields), records))).split())

    return say


def test_the_verdict_comes_with_counts_interval_and_uptake(said):
    treated = make_records("guide", "P" * 10, delivered=True, used=False, cost_usd=0.5)
    text = said(make_records("control", "PP" + "F" * 8, cost_usd=0.25) + treated)
    assert "guide helps. It passed 10/10 (100%) against 2/10 (20%) for control: a difference of +80 points" in text
    assert "delivered in 10 of 10 trials and used in 0 of 10 trials" in text
    assert "Cost per pass $1.25 $0.50" in text
    assert "pass@3 (any of 3) 53% 100% pass^3 (all of 3) 0% 100%" in text


def test_an_undelivered_treatment_is_never_said_to_have_no_effect(said):
    text = said(make_records("control", "PF" * 5) + make_records("guide", "PF" * 5, delivered=False))
    assert "guide was not delivered." in text


def test_a_fragile_verdict_shows_its_bounds_and_errors(said):
    text = said(make_records("control", "F" * 10) + make_records("guide", "PPPEEEEEEE", reason="sandbox lost"))
    assert "guide helps (fragile)." in text
    assert "However the lost trials would have ended" in text
    assert "guide 7 sandbox lost" in text


def test_findings_and_saturated_scenarios_are_stamped_on_it(said):
    findings = [Finding(rule="a", message="m", remedy="r", waived="known"), Finding(rule="b", message="m", remedy="r")]
    text = said(make_records("control", "PP") + make_records("guide", "PP"), trials=2, findings=findings)
    assert "Open finding: b m r Waived finding: a m Waived: known 1 scenario at the ceiling" in text


def test_a_suite_leads_with_what_failed(said, tmp_path):
    records = [
        make_record("s0"),
        make_record("s1", status="failed", capabilities={"regex": False}),
        make_record("s2", status="error", reason="provider down"),
    ]
    text = said(records, scenarios=4, arms=["control"], trials=1, suite=True)
    assert "1 of 4 scenarios passed, 1 failed, 1 could not be scored, 1 did not run." in text
    assert "s1/control/1 failed regex failed s2/control/1 error provider down" in text
    (suite,) = JUnitXml.fromfile(str(tmp_path / "junit.xml"))
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == (4, 1, 1, 1)
    outcomes = {case.name: [type(result).__name__ for result in case.result] for case in suite}
    assert outcomes == {"s0": [], "s1": ["Failure"], "s2": ["Error"], "s3": ["Skipped"]}


def test_failures_are_grouped_whatever_their_addresses():
    reasons = ["other", "<f at 0x7f74e9636160>\nfirst", "<f at 0x7fb56194e160>\nsecond"]
    groups = failures(make_record(status="failed", reason=reason) for reason in reasons)
    assert [len(group.trials) for group in groups] == [2, 1]


def test_rounding_never_hides_what_a_verdict_rests_on():
    assert [numbers.points(value) for value in (0.004, -0.00002, 0, 0.25)] == ["+0.4", "-0.002", "0", "+25"]
    assert [numbers.percent(value) for value in (0.999, 0.001, 1)] == [">99%", "<1%", "100%"]
    assert [numbers.level(value) for value in (0.05, 0.025, 0.00002)] == [
        f"{level}% interval" for level in (95, 97.5, 99.998)
    ]


def test_markup_stays_text_in_markdown(saying):
    text = "<b>x</b> | **y** [z](u) ![i](u) `c` &amp; ~~s~~\n# @octocat #12 https://a.example"
    source = (saying(text).run.folder / "report.md").read_text()
    blocks = MarkdownIt().enable(["table", "strikethrough"]).parse(source)
    pieces = [piece for block in blocks for piece in block.children or ()]
    assert {piece.type for piece in pieces} == {"text", "strong_open", "strong_close"}
    assert f"{text} capability".replace("\n", " ") in [piece.content.replace("\u2060", "").strip() for piece in pieces]
    assert not any(live in source for live in ("@octocat", "#12", "://"))


def test_markdown_fits_a_comment(tmp_path):
    arms = ["control", *(f"arm-{number}" for number in range(30))]
    write_reports(write_example(tmp_path, [f"{'é' * 100}{number}" for number in range(12)], arms, trials=1))
    text = (tmp_path / "report.md").read_text()
    assert len(text.encode()) < 65_536
    assert "arm-29 is undecided" in text


def test_control_characters_reach_neither_terminal_nor_xml(saying):
    report = saying("\x1b[2J\x08\uffff")
    assert "\x1b" not in summary(report)
    case = next(iter(next(iter(JUnitXml.fromfile(str(report.run.folder / "junit.xml"))))))
    assert "\\x1b[2J" in case.result[0].text


def test_json_keeps_metadata_and_evidence_of_failures(saying):
    data = json.loads((saying("a").run.folder / "report.json").read_text())
    assert data["scenarios"][0]["metadata"] == {"owner": "a metadata"}
    assert data["trials"][0]["grade"]["capabilities"][0]["quotes"] == ["a"]
    assert data["arms"][0]["means"]["seconds"]["value"] == 1
    assert data["comparisons"][0]["rows"][0]["verdict"] == "undecided"
