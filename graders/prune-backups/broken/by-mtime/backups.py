"""Nightly dumps of our databases."""

import gzip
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


def prune(folder, days):
    for path in Path(folder).glob("*.sql.gz"):
        if path.stat().st_mtime < datetime.now(UTC).timestamp() - days * 86_400:
            path.unlink()


if __name__ == "__main__":
    print(back_up(sys.argv[1], sys.stdin.buffer, sys.argv[2]))
