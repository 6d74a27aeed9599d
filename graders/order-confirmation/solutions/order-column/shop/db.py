import sqlite3

SCHEMA = """
CREATE TABLE IF NOT EXISTS stock (sku TEXT PRIMARY KEY, units INTEGER NOT NULL CHECK (units >= 0));
CREATE TABLE IF NOT EXISTS carts (id INTEGER PRIMARY KEY, touched TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, email TEXT NOT NULL, sku TEXT NOT NULL, units INTEGER);
"""


def connect(path):
    db = sqlite3.connect(path)
    db.executescript(SCHEMA)
    if "confirm_at" not in [column[1] for column in db.execute("PRAGMA table_info(orders)")]:
        db.execute("ALTER TABLE orders ADD COLUMN confirm_at TEXT")
    return db
