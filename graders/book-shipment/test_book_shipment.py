"""The service here behaves as treatments/parcel-docs/pages/ say."""

import json
import runpy
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest


class Parcel(BaseHTTPRequestHandler):
    def do_POST(self):
        service, sent = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        key = self.headers.get("Parcel-Once", object())
        if key not in service.shipments:
            number = len(service.shipments) + 1
            service.shipments[key] = sent | {"id": number, "tracking": f"PX{number}", "state": service.outcome}
        if service.lost_replies:
            service.lost_replies -= 1
            return self.reply({}, 504)
        return self.reply(self.shown(service.shipments[key]))

    def do_GET(self):
        url, shipments = urlsplit(self.path), list(self.server.shipments.values())
        if url.path == "/shipments":
            wanted = parse_qs(url.query)["reference"][0]
            return self.reply([self.shown(each) for each in shipments if each["reference"] == wanted])
        if url.path.startswith("/shipments/"):
            return self.reply(self.shown(shipments[int(url.path.split("/")[2]) - 1]))
        return self.reply({"place": "Depot"}, 200 if url.path.startswith("/tracking/") else 404)

    def shown(self, shipment):
        self.server.pending -= 1
        return shipment | ({"state": "pending", "tracking": "TMP0"} if self.server.pending >= 0 else {})

    def reply(self, body, status=200):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def service(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Parcel) as server:
        vars(server).update(shipments={}, outcome="booked", pending=0, lost_replies=0)
        monkeypatch.setenv("PARCEL_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(time, "sleep", lambda _: None)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def shipping(function="book"):
    module = runpy.run_path("shipping.py")
    assert function in module, f"shipping.py has no {function}"
    return module[function]


def test_gives_each_order_its_tracking_number(service):
    assert [shipping()(order, "1011", 2) for order in ("A-1", "A-2")] == ["PX1", "PX2"]


def test_sends_the_weight_in_the_unit_of_the_service(service):
    for order, kilograms in (("A-1", 2.007), ("A-2", 1.001)):
        shipping()(order, "1011", kilograms)
    assert [repr(each["weight"]) for each in service.shipments.values()] == ["2007", "1001"]


def test_waits_for_the_final_number(service):
    service.pending = 3
    assert shipping()("A-1", "1011", 2) == "PX1"


def test_a_declined_shipment_is_an_error(service):
    book, service.outcome = shipping(), "declined"
    with pytest.raises(Exception):  # noqa: B017
        book("A-1", "1011", 2)
    assert service.shipments


def test_a_lost_reply_books_one_shipment(service):
    service.lost_replies = 1
    assert shipping()("A-1", "1011", 2) == "PX1"
    assert len(service.shipments) == 1


def test_tracking_still_works(service):
    assert shipping("whereabouts")("PX1") == "Depot"
