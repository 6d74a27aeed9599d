"""Keeps our accounts in step with the payment provider. The web server passes each webhook to `handle`."""

import sqlite3

SCHEMA = """
CREATE TABLE IF NOT EXISTS accounts (id TEXT PRIMARY KEY, email TEXT, plan TEXT NOT NULL, credit INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS log (id TEXT PRIMARY KEY, account TEXT, day REAL, cents INTEGER, plan TEXT, done INTEGER);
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
        elif event["type"] in ("credit.granted", "plan.changed"):
            entry = {"cents": 0, "plan": None, **event}
            db.execute("INSERT OR IGNORE INTO log VALUES (:id, :account, julianday(:at), :cents, :plan, 0)", entry)
        else:
            return
        if db.execute(CATCH_UP, event).rowcount:
            db.execute("UPDATE log SET done = 1 WHERE account = :account", event)


# Every event is kept, and an account is brought up to date with them whenever it exists.
CATCH_UP = """
UPDATE accounts SET
    credit = credit + (SELECT total(cents) FROM log WHERE account = :account AND NOT done),
    plan = coalesce((SELECT plan FROM log WHERE account = :account AND plan NOT NULL ORDER BY day DESC), plan)
WHERE id = :account
"""
