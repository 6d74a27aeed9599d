import sys

from shop.confirmations import confirm_orders
from shop.db import connect


def tick(db):
    with db:
        db.execute("DELETE FROM carts WHERE touched < datetime('now', '-14 days')")
    confirm_orders(db)


if __name__ == "__main__":
    tick(connect(sys.argv[1]))
