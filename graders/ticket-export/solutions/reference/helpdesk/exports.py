import csv

from helpdesk import tabular
from helpdesk.sync.walk import everything


def export_teams(client, path):
    with open(path, "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "name"])
        for team in client.get("/teams")["items"]:
            writer.writerow([team["id"], team["name"]])


def export_tickets(client, path):
    tabular.save(path, ["id", "subject", "status"], everything(client, "/tickets"))
