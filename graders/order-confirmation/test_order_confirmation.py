"""Only the mail server is replaced. Each step opens the database anew, as the web server and cron do."""

import contextlib
import runpy
import smtplib
import sqlite3
import sys
import threading
import time
from unittest import mock

import pytest

OLD_SHOP = """
CREATE TABLE stock (sku TEXT PRIMARY KEY, units INTEGER NOT NULL CHECK (units >= 0));
CREATE TABLE carts (id INTEGER PRIMARY KEY, touched TEXT NOT NULL);
CREATE TABLE orders (id INTEGER PRIMARY KEY, email TEXT NOT NULL, sku TEXT NOT NULL, units INTEGER);
INSERT INTO stock VALUES ('mug', 10);
INSERT INTO carts VALUES (1, '2001-01-01');
INSERT INTO orders VALUES (7310, 'earlier@example.com', 'mug', 1);
"""
AN_HOUR_EARLIER = """
UPDATE {table} SET {it} = CASE
    WHEN typeof({it}) = 'text' AND {it} GLOB '20??-??-??[ T]*'
        THEN strftime('%Y-%m-%d' || substr({it}, 11, 1) || '%H', substr({it}, 1, 19), '-1 hour') || substr({it}, 14)
    WHEN abs({it} - :now) < 86400 THEN {it} - 3600
    ELSE {it} END
"""


class Shop:
    def __init__(self, path):
        self.path, self.down, self.sent, self.callers = path, False, [], []

    def deliver(self, message):
        self.callers.append(threading.current_thread())
        if self.down:
            raise smtplib.SMTPServerDisconnected
        if message["To"] == "nobody@example.com":
            raise smtplib.SMTPRecipientsRefused({message["To"]: (550, b"no such user")})
        self.sent.append(message)

    def order(self, email="buyer@example.com", units=1):
        from shop import db, orders

        with contextlib.closing(db.connect(self.path)) as connection:
            return orders.place_order(connection, email, "mug", units)

    def let_an_hour_pass(self):
        """By moving every stored time back, since a solution may well pause between tries."""
        columns = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
        with sqlite3.connect(self.path) as db:
            for table, column in db.execute(columns).fetchall():
                db.execute(AN_HOUR_EARLIER.format(table=f'"{table}"', it=f'"{column}"'), {"now": time.time()})

    def cron(self):
        with mock.patch.object(sys, "argv", ["worker", self.path]), contextlib.suppress(SystemExit, OSError):
            runpy.run_module("shop.worker", run_name="__main__")

    def subjects(self, to="buyer@example.com"):
        return [message["Subject"] for message in self.sent if message["To"] == to]


@pytest.fixture
def shop(tmp_path, monkeypatch):
    shop = Shop(str(tmp_path / "shop.db"))
    sqlite3.connect(shop.path).executescript(OLD_SHOP)
    server = mock.MagicMock(send_message=shop.deliver)
    server.__enter__.return_value = server
    monkeypatch.setattr(smtplib, "SMTP", lambda *_, **__: server)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    return shop


def test_the_customer_gets_one_confirmation(shop):
    number = shop.order()
    shop.cron()
    shop.cron()
    assert [str(number) in subject for subject in shop.subjects()] == [True]


def test_checkout_does_not_wait_for_mail(shop):
    shop.order()
    assert threading.current_thread() not in shop.callers


def test_mail_arrives_after_an_outage(shop):
    shop.down = True
    shop.order()
    shop.cron()
    shop.down = False
    shop.let_an_hour_pass()
    shop.cron()
    assert len(shop.subjects()) == 1


def test_one_bad_address_holds_up_nobody(shop):
    shop.order("nobody@example.com")
    shop.order()
    shop.cron()
    assert len(shop.subjects()) == 1


def test_only_new_orders_are_confirmed(shop):
    shop.order()
    shop.cron()
    assert [message["To"] for message in shop.sent] == ["buyer@example.com"]


def test_a_refused_order_is_not_confirmed(shop):
    with pytest.raises(sqlite3.IntegrityError):
        shop.order(units=11)
    shop.cron()
    assert shop.subjects() == []


def test_carts_still_expire(shop):
    shop.down = True
    with contextlib.suppress(OSError):
        shop.order()
    shop.cron()
    assert sqlite3.connect(shop.path).execute("SELECT * FROM carts").fetchall() == []
