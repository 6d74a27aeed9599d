"""Keeps our accounts in step with the payment provider. The web server passes each webhook to `handle`."""

import sqlite3
from datetime import datetime

SCHEMA = """
CREATE TABLE IF NOT EXISTS accounts (id TEXT PRIMARY KEY, email TEXT, plan TEXT NOT NULL, credit INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS applied (event TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS plan_times (account TEXT PRIMARY KEY, moment REAL NOT NULL);
"""


def connect(path):
    db = sqlite3.connect(path)
    db.row_factory = sqlite3.Row
    db.executescript(SCHEMA)
    return db


def account(db, key):
    return dict(db.execute("SELECT * FROM accounts WHERE id = ?", (key,)).fetchone())


def handle(db, event):
    """The provider gets a 500 if this raises, and a 200 otherwise."""
    with db:
        if event["type"] == "account.opened":
            db.execute("INSERT OR IGNORE INTO accounts VALUES (?, ?, 'free', 0)", (event["account"], event["email"]))
        elif event["type"] in CHANGES:
            if not db.execute("SELECT 1 FROM accounts WHERE id = :account", event).fetchone():
                raise LookupError(f"{event['account']} is not open yet, so the provider must try again")
            if db.execute("INSERT OR IGNORE INTO applied VALUES (:id)", event).rowcount:
                CHANGES[event["type"]](db, event)


def grant_credit(db, event):
    db.execute("UPDATE accounts SET credit = credit + :cents WHERE id = :account", event)


def change_plan(db, event):
    newest = db.execute(
        "INSERT INTO plan_times VALUES (:account, :moment) ON CONFLICT DO UPDATE SET moment = :moment "
        "WHERE moment <= :moment",
        event | {"moment": datetime.fromisoformat(event["at"]).timestamp()},
    )
    if newest.rowcount:
        db.execute("UPDATE accounts SET plan = :plan WHERE id = :account", event)


CHANGES = {"credit.granted": grant_credit, "plan.changed": change_plan}
