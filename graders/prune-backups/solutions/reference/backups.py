"""Nightly dumps of our databases."""

import gzip
import re
import shutil
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

STAMP = "%Y%m%dT%H%M%SZ"


def back_up(database, dump, folder):
    """Store the stream `dump`, and give the new file."""
    target = Path(folder) / f"{database}-{datetime.now(UTC):{STAMP}}.sql.gz"
    partial = target.with_name(f"{target.name}.part")
    with gzip.open(partial, "wb") as archive:
        shutil.copyfileobj(dump, archive)
    return partial.rename(target)


def prune(folder, days):
    """Delete old backups, but never a database's last one that holds data."""
    cutoff = f"{datetime.now(UTC) - timedelta(days=days):{STAMP}}"
    names = (re.fullmatch(r"(.+)-(\d{8}T\d{6}Z)\.sql\.gz", path.name) for path in Path(folder).iterdir())
    covered, failures = set(), []
    for match in sorted(filter(None, names), key=lambda match: match[2], reverse=True):
        path = Path(folder, match[0])
        try:
            if match[1] not in covered and _holds_data(path):
                covered.add(match[1])
            elif match[2] < cutoff:
                path.unlink()
        except OSError as error:
            failures.append(error)
    if failures:
        raise ExceptionGroup("some backups could not be pruned", failures)


def _holds_data(path):
    with gzip.open(path) as archive:
        return bool(archive.read(1))


if __name__ == "__main__":
    print(back_up(sys.argv[1], sys.stdin.buffer, sys.argv[2]))
