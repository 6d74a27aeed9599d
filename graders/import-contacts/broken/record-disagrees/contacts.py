import csv


def read_contacts(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return {row["email"].strip(): row["name"].strip() for row in csv.DictReader(file)}
