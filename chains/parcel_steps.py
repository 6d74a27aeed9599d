"""The agents of parcels.yaml. Each takes a mapping and returns one."""

import math
import re


def read_line(given, grams_per_unit):
    match = re.fullmatch(r"(\w+); *([A-Z]{2}); *(\d+(?:\.\d+)?) *(\w+)", given["line"].strip())
    if not match or match[4] not in grams_per_unit:
        return {"valid": False, "order": "", "country": "", "grams": 0}
    order, country, amount, unit = match.groups()
    return {"valid": True, "order": order, "country": country, "grams": round(float(amount) * grams_per_unit[unit])}


def price(parcel):
    zone = "home" if parcel["country"] == "NL" else "abroad"
    cents = {"home": 400, "abroad": 900}[zone] + 50 * math.ceil(parcel["grams"] / 1000)
    return {"order": parcel["order"], "zone": zone, "cents": cents}


def label(priced):
    return {"label": f"{priced['zone'].upper()}-{priced['order']}"}


def book_freight(parcel):
    return {"order": parcel["order"], "pallets": math.ceil(parcel["grams"] / 500_000)}
