import contextlib

from shop import mail


def place_order(db, email, sku, units):
    """Give the order's number. Raises sqlite3.IntegrityError if there is too little stock."""
    with db:
        number = db.execute("INSERT INTO orders (email, sku, units) VALUES (?, ?, ?)", (email, sku, units)).lastrowid
        db.execute("UPDATE stock SET units = units - ? WHERE sku = ?", (units, sku))
    with contextlib.suppress(OSError):
        mail.send(email, f"Order {number}", "Thank you.")
    return number
