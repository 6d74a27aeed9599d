def place_order(db, email, sku, units):
    """Give the order's number. Raises sqlite3.IntegrityError if there is too little stock."""
    with db:
        number = db.execute("INSERT INTO orders (email, sku, units) VALUES (?, ?, ?)", (email, sku, units)).lastrowid
        db.execute("UPDATE stock SET units = units - ? WHERE sku = ?", (units, sku))
        db.execute("UPDATE orders SET confirm_at = datetime('now') WHERE id = ?", (number,))
    return number
