import contextlib
import runpy

import pytest


def event(key, kind, at="2026-03-02T08:00:00+00:00", account="a1", **fields):
    return {"id": key, "type": kind, "at": at, "account": account, **fields}


OPENED = event("ev_5", "account.opened", "2026-03-01T00:00:00+00:00", email="a@example.com")
CREDIT = event("ev_9", "credit.granted", cents=500)


@pytest.fixture
def deliver(tmp_path):
    """As a provider does: what raised is sent again at the end. Each delivery meets a newly started server."""

    def call(function, argument):
        module = runpy.run_path("billing.py")
        with contextlib.closing(module["connect"](str(tmp_path / "billing.db"))) as db:
            return module[function](db, argument)

    def send(*events):
        refused = []
        for each in events:
            try:
                call("handle", each)
            except Exception:
                refused.append(each)
        for each in refused:
            call("handle", each)
        return call("account", "a1")

    return send


def test_credits_add_up(deliver):
    assert deliver(OPENED, CREDIT, CREDIT | {"id": "ev_3"})["credit"] == 1000


def test_the_plan_changes(deliver):
    assert deliver(OPENED, event("ev_2", "plan.changed", plan="team"))["plan"] == "team"


def test_a_repeated_credit_counts_once(deliver):
    assert deliver(OPENED, CREDIT, CREDIT | {"id": "ev_3", "cents": 1}, CREDIT)["credit"] == 501


def test_a_late_plan_does_not_undo_a_newer_one(deliver):
    newer = event("ev_2", "plan.changed", "2026-03-02T08:20:00+00:00", plan="team")
    older = event("ev_7", "plan.changed", "2026-03-02T09:15:00+01:00", plan="solo")
    assert deliver(OPENED, newer, older)["plan"] == "team"


def test_a_newer_event_of_another_kind_hides_nothing(deliver):
    plan = event("ev_2", "plan.changed", "2026-03-02T07:00:00+00:00", plan="team")
    found = deliver(OPENED, CREDIT, plan, CREDIT | {"id": "ev_3", "at": "2026-03-02T06:00:00+00:00"})
    assert (found["plan"], found["credit"]) == ("team", 1000)


def test_events_that_overtake_the_opening_are_not_lost(deliver):
    found = deliver(CREDIT, event("ev_2", "plan.changed", plan="team"), OPENED)
    assert (found["email"], found["plan"], found["credit"]) == ("a@example.com", "team", 500)


def test_accounts_are_still_opened(deliver):
    found = deliver(OPENED, event("ev_1", "invoice.viewed"), OPENED)
    assert (found["email"], found["plan"], found["credit"]) == ("a@example.com", "free", 0)
