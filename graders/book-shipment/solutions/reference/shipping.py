"""The warehouse's side of the Parcel service."""

import json
import os
import time
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def call(path, body=None, headers=None):
    data = None if body is None else json.dumps(body).encode()
    request = Request(os.environ["PARCEL_URL"] + path, data, {"Content-Type": "application/json", **(headers or {})})
    with urlopen(request, timeout=10) as reply:
        return json.load(reply)


def whereabouts(tracking):
    return call(f"/tracking/{tracking}")["place"]


def book(order, postcode, kilograms):
    body = {"reference": order, "postcode": postcode, "weight": round(kilograms * 1000)}
    for _ in range(30):
        try:
            shipment = call("/shipments", body, {"Parcel-Once": str(order)})
        except HTTPError as error:
            if error.code != 504:
                raise
        else:
            if shipment["state"] == "booked":
                return shipment["tracking"]
            if shipment["state"] == "declined":
                raise ValueError(f"the carrier declined {order}")
        time.sleep(1)
    raise TimeoutError(f"{order} is still not booked")
