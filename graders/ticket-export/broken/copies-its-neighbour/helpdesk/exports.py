import csv


def export_teams(client, path):
    with open(path, "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "name"])
        for team in client.get("/teams")["items"]:
            writer.writerow([team["id"], team["name"]])


def export_tickets(client, path):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["id", "subject", "status"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(client.get("/tickets")["items"])
