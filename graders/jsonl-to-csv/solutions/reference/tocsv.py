"""Print some fields of JSON lines as CSV."""

import csv
import json
import signal
import sys


def main(fields):
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.stdout.reconfigure(line_buffering=True, newline="")
    writer = csv.DictWriter(sys.stdout, fields, extrasaction="ignore")
    writer.writeheader()
    status = 0
    for number, line in enumerate(sys.stdin.buffer, 1):
        try:
            record = json.loads(line)
        except ValueError:
            record = None
        if isinstance(record, dict):
            writer.writerow(record)
        else:
            print(f"line {number} is not a JSON object", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
