def place_order(db, email, sku, units):
    """Give the order's number. Raises sqlite3.IntegrityError if there is too little stock."""
    with db:
        number = db.execute("INSERT INTO orders (email, sku, units) VALUES (?, ?, ?)", (email, sku, units)).lastrowid
        db.execute("UPDATE stock SET units = units - ? WHERE sku = ?", (units, sku))
        letter = (email, f"Order {number} is confirmed", f"We have your order of {units} x {sku}.")
        db.execute("INSERT INTO outbox (recipient, subject, body) VALUES (?, ?, ?)", letter)
    return number
