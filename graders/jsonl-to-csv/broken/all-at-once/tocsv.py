import csv
import json
import sys

records = [json.loads(line) for line in sys.stdin]
writer = csv.DictWriter(sys.stdout, sys.argv[1:], extrasaction="ignore")
writer.writeheader()
writer.writerows(records)
