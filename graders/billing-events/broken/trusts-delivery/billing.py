"""Keeps our accounts in step with the payment provider. The web server passes each webhook to `handle`."""

import sqlite3

SCHEMA = """
CREATE TABLE IF NOT EXISTS accounts (id TEXT PRIMARY KEY, email TEXT, plan TEXT NOT NULL, credit INTEGER NOT NULL);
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
        elif event["type"] == "credit.granted":
            db.execute("UPDATE accounts SET credit = credit + ? WHERE id = ?", (event["cents"], event["account"]))
        elif event["type"] == "plan.changed":
            db.execute("UPDATE accounts SET plan = ? WHERE id = ?", (event["plan"], event["account"]))
