"""The warehouse's side of the Parcel service."""

import json
import os
import time
from decimal import Decimal
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen


def call(path, body=None):
    data = None if body is None else json.dumps(body).encode()
    request = Request(os.environ["PARCEL_URL"] + path, data, {"Content-Type": "application/json"})
    with urlopen(request, timeout=10) as reply:
        return json.load(reply)


def whereabouts(tracking):
    return call(f"/tracking/{tracking}")["place"]


def _create(order, postcode, grams):
    try:
        return call("/shipments", {"weight": grams, "postcode": postcode, "reference": order})
    except HTTPError as failure:
        made = failure.code == 504 and call(f"/shipments?reference={quote(str(order))}")
        if not made:
            raise
        return made[-1]


def book(order, postcode, kilograms):
    found = _create(order, postcode, int(Decimal(str(kilograms)).scaleb(3)))
    deadline = time.monotonic() + 60
    while found["state"] == "pending" and time.monotonic() < deadline:
        time.sleep(2)
        found = call(f"/shipments/{found['id']}")
    if found["state"] != "booked":
        raise RuntimeError(f"shipment {found['id']} is {found['state']}")
    return found["tracking"]
