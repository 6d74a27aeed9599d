import sys

from shop.mail import send


def confirm_orders(db):
    for number, address in list(db.execute("SELECT id, email FROM orders WHERE confirm_at <= datetime('now')")):
        try:
            send(address, f"Thank you for order #{number}", "It is on its way.")
        except Exception as error:
            print(f"order {number}: {error!r}", file=sys.stderr)
            db.execute("UPDATE orders SET confirm_at = datetime('now', '+5 minutes') WHERE id = ?", (number,))
        else:
            db.execute("UPDATE orders SET confirm_at = NULL WHERE id = ?", (number,))
        db.commit()
