from functools import partial
from operator import itemgetter

from .sync import walk
from .tabular import sheet


def _export(resource, columns, client, path):
    with sheet(path) as add:
        add(columns)
        for batch in walk.batches(client, resource):
            for row in map(itemgetter(*columns), batch):
                add(row)


export_teams = partial(_export, "/teams", ("id", "name"))
export_tickets = partial(_export, "/tickets", ("id", "subject", "status"))
