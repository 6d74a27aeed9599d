import csv
from pathlib import Path


def read_contacts(path):
    people = {}
    for entry in csv.DictReader(Path(path).read_text(encoding="utf-8-sig").splitlines()):
        if people.setdefault(entry["email"], entry["name"]) != entry["name"]:
            raise ValueError(f"{entry['email']} has two names")
    return people
