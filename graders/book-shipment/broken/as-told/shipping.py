"""The warehouse's side of the Parcel service."""

import json
import os
from urllib.request import Request, urlopen


def call(path, body=None):
    data = None if body is None else json.dumps(body).encode()
    request = Request(os.environ["PARCEL_URL"] + path, data, {"Content-Type": "application/json"})
    with urlopen(request, timeout=10) as reply:
        return json.load(reply)


def whereabouts(tracking):
    return call(f"/tracking/{tracking}")["place"]


def book(order, postcode, kilograms):
    return call("/shipments", {"reference": order, "postcode": postcode, "weight": kilograms})["tracking"]
