"""A chain of generators, with unbuffered writes at its end."""

import contextlib
import itertools
import json
import os
import sys

rejected = 0


def rows(lines, names):
    global rejected  # noqa: PLW0603
    for position, raw in enumerate(lines):
        try:
            entry = json.loads(raw.decode())
            yield [entry.get(name, "") for name in names]
        except (ValueError, AttributeError) as problem:
            rejected += 1
            sys.stderr.write(f"stdin:{position + 1}: skipped: {problem}\n")


def quoted(value):
    text = str(value)
    return '"' + text.replace('"', '""') + '"' if set(text) & set(',"\r\n') else text


with contextlib.suppress(BrokenPipeError):
    for row in itertools.chain([sys.argv[1:]], rows(sys.stdin.buffer, sys.argv[1:])):
        os.write(1, (",".join(map(quoted, row)) + "\n").encode())
sys.exit(2 if rejected else 0)
