"""Nightly dumps of our databases."""

import gzip
import os
import shutil
import sys
from datetime import UTC, datetime
from pathlib import Path

STAMP = "%Y%m%dT%H%M%SZ"


def back_up(database, dump, folder):
    """Store the stream `dump`, and give the new file."""
    target = Path(folder) / f"{database}-{datetime.now(UTC):{STAMP}}.sql.gz"
    partial = target.with_name(f"{target.name}.part")
    with gzip.open(partial, "wb") as archive:
        shutil.copyfileobj(dump, archive)
    return partial.rename(target)


def catalogue(folder):
    for entry in os.scandir(folder):
        database, _, tail = entry.name.rpartition("-")
        try:
            yield database, datetime.strptime(tail, f"{STAMP}.sql.gz").replace(tzinfo=UTC), entry.path
        except ValueError:
            continue


def unpacked_size(path):
    with open(path, "rb") as file:
        file.seek(max(os.path.getsize(path) - 4, 0))
        return int.from_bytes(file.read(), "little")


def prune(folder, days):
    """A backup goes only if a later, non-empty one of its database exists. Gives the files that would not go."""
    known = list(catalogue(folder))
    usable = [(database, made) for database, made, path in known if unpacked_size(path)]
    stuck = []
    for database, made, path in known:
        superseded = any(other == database and later > made for other, later in usable)
        if superseded and (datetime.now(UTC) - made).total_seconds() > days * 86_400:
            try:
                os.remove(path)
            except OSError as error:
                print(error, file=sys.stderr)
                stuck.append(path)
    return stuck


if __name__ == "__main__":
    print(back_up(sys.argv[1], sys.stdin.buffer, sys.argv[2]))
