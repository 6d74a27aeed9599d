import logging
import sys

from shop import mail
from shop.db import connect


def tick(db):
    with db:
        db.execute("DELETE FROM carts WHERE touched < datetime('now', '-14 days')")
    for key, *letter in db.execute("SELECT id, recipient, subject, body FROM outbox").fetchall():
        try:
            mail.send(*letter)
        except (OSError, ValueError):
            logging.exception("letter %s stays in the outbox", key)
            continue
        with db:
            db.execute("DELETE FROM outbox WHERE id = ?", (key,))


if __name__ == "__main__":
    tick(connect(sys.argv[1]))
