import re

import pandas
import pytest

import agent_eval
from agent_eval.report.files import write_reports
from agent_eval.report.tables import TABLES
from tests.support.project import REPOSITORY
from tests.support.runs import make_manifest, make_record, make_records, write_run


def table(report, name):
    return pandas.read_csv(report.run.folder / f"{name}.csv")


def test_the_tables_agree_with_each_other(example):
    trials, capabilities, comparison = (table(example, name) for name in TABLES)
    passed = trials[trials.status == "passed"].arm.value_counts()
    (overall,) = comparison[comparison.scenario.isna()].itertuples()
    assert (len(trials), len(capabilities)) == (40, 120)
    assert (overall.control_passed, overall.treatment_passed) == (passed["control"], passed["guide"])
    assert overall.difference == pytest.approx((passed["guide"] - passed["control"]) / 20)
    assert list(comparison.verdict.dropna()) == ["helps"]


def test_a_row_is_the_last_attempt_and_unknown_is_empty(tmp_path):
    records = [make_record(status="error"), make_record(number=2, output_tokens=0, used=False)]
    (row,) = table(write_reports(write_run(tmp_path, make_manifest(), records)), "trials").itertuples()
    assert (row.status, row.attempts, row.output_tokens, row.treatment_used) == ("passed", 2, 0, False)
    assert pandas.isna([row.input_tokens, row.cost_usd, row.seconds, row.treatment_delivered]).all()


@pytest.mark.parametrize("arms", [["control"], ["control", "guide"]])
def test_a_run_without_trials_has_every_header(tmp_path, arms):
    report = write_reports(write_run(tmp_path, make_manifest(arms=arms)))
    for name, each in TABLES.items():
        assert list(table(report, name).columns) == list(each.columns)
    assert agent_eval.load_results(tmp_path).trials.dtypes["input_tokens"] == "Int64"


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t1", " \r\n=1"])
def test_a_formula_stays_text_and_loads_as_it_was(saying, text):
    report = saying(text)
    for name in TABLES:
        assert table(report, name).scenario.dropna().str.startswith("'").all()
    assert table(report, "capabilities").message.str.startswith("'").all()
    assert set(agent_eval.load_results(report.run.folder).trials.reason) == {text}


def test_a_negative_number_stays_a_number(tmp_path):
    records = make_records("control", "PP") + make_records("guide", "PF")
    comparison = table(write_reports(write_run(tmp_path, make_manifest(trials=2), records)), "comparison")
    assert comparison.difference[0] == -0.5


@pytest.mark.parametrize("name", ["NA", "007", "null", "'quoted", 'naïve,\n"x"'])
def test_names_load_as_they_were(tmp_path, name):
    write_run(tmp_path, make_manifest([name]), [make_record(name)])
    results = agent_eval.load_results(tmp_path)
    assert list(results.trials.scenario) == list(results.comparison.scenario.dropna()) == [name]


@pytest.mark.parametrize("name", TABLES)
def test_the_manual_describes_exactly_the_columns(name):
    section = (REPOSITORY / "docs/results.md").read_text().split(f"### {name}.csv")[1].split("\n#")[0]
    described = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (`.*?) \|", section, re.M)))
    assert sorted(described) == sorted(TABLES[name].columns)
