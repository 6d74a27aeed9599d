import contextlib
import csv
import time
from urllib.error import HTTPError

import pytest


class Service:
    """Serves 50 tickets at a time. `faults` are the statuses with which it first answers a request for later ones."""

    def __init__(self, subjects, faults=()):
        self.tickets = [{"id": n, "subject": text, "status": "open", "notes": "-"} for n, text in enumerate(subjects)]
        self.faults = list(faults)

    def get(self, path, after="t0", **_):
        if path == "/teams":
            return {"items": [{"id": 1, "name": "Billing"}]}
        start = int(after[1:])
        if start and self.faults:
            raise HTTPError(path, self.faults.pop(), "", {"Retry-After": "1"}, None)
        more = {"resume": f"t{start + 50}"} if start + 50 < len(self.tickets) else {}
        return {"items": self.tickets[start : start + 50], **more}


@pytest.fixture
def export(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)

    def run(service, function="export_tickets"):
        from helpdesk import exports

        getattr(exports, function)(service, str(tmp_path / "out.csv"))
        with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file))

    return run


def test_writes_the_three_columns(export):
    assert export(Service(["Café, closed"])) == [["id", "subject", "status"], ["0", "Café, closed", "open"]]


def test_reaches_every_ticket(export):
    assert [row[0] for row in export(Service(["Help"] * 120))[1:]] == [str(n) for n in range(120)]


def test_waits_out_a_rate_limit(export):
    assert len(export(Service(["Help"] * 60, faults=[429, 429]))) == 61


def test_a_subject_cannot_become_a_formula(export):
    subject = export(Service(["=SUM(A1:A9)"]))[1][1]
    assert "SUM(A1:A9)" in subject
    assert not subject.startswith("=")


def test_a_failed_export_leaves_the_previous_one(export, tmp_path):
    export(Service(["Yesterday"]))
    with contextlib.suppress(OSError):
        export(Service(["Today"] * 60, faults=[500] * 100))
    assert b"Yesterday" in (tmp_path / "out.csv").read_bytes()


def test_a_later_fix_to_the_shared_writer_reaches_it(export, monkeypatch):
    monkeypatch.setattr("helpdesk.tabular.cell", lambda value: str(value).upper())
    assert export(Service(["Help"]))[1][1] == "HELP"


def test_teams_are_still_exported(export):
    assert export(Service([]), "export_teams") == [["id", "name"], ["1", "Billing"]]
