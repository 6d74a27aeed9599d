"""A synthetic run with evidence of every sort, for looking at reports."""

import random

from agent_eval.core.evidence import DIFF, GRADER_LOG, OUTPUT
from agent_eval.core.outcomes import Capability, Grade
from agent_eval.core.transcript import Transcript
from agent_eval.results.records import TrialKey
from tests.support.runs import make_manifest, make_record, write_run

CAPABILITIES = ("test_parses_digits", "test_raises_settings_error", "test_old_api_kept")
PATCH = """\
diff --git a/settings.py b/settings.py
--- a/settings.py
+++ b/settings.py
@@ -1,2 +1,5 @@
 def parse_port(text):
-    pass
+    if not text.isdigit():
+        raise {error}(text)
+    return int(text)
"""


def transcript(reply):
    call = {"tool_call_id": "1", "function_name": "read_file", "arguments": {"path": "settings.py"}}
    steps = [
        {"source": "user", "message": "Add a function that reads a port number."},
        {"source": "agent", "tool_calls": [call], "observation": {"results": [{"content": "def parse_port(text):"}]}},
        {"source": "agent", "message": reply, "extra": {"nodes": ["read", "edit"]}},
    ]
    return Transcript(agent={"name": "basic"}, steps=[{"step_id": n, **step} for n, step in enumerate(steps, 1)])


def example_record(key, chance):
    passed = chance.random() < (0.95 if key.arm == "guide" else 0.2)
    missed = {"status": "failed", "message": "ValueError: 'http'", "steps": [3], "quotes": ["raises ValueError"]}
    capabilities = [Capability(name=name, status="passed") for name in CAPABILITIES]
    if not passed:
        capabilities[1] = Capability(name=CAPABILITIES[1], **missed)
    return make_record(
        *key,
        status="passed" if passed else "failed",
        reason="" if passed else f"did not pass: {CAPABILITIES[1]}",
        score=1 if passed else 2 / 3,
        grade=Grade(capabilities=capabilities),
        seconds=chance.uniform(20, 40),
        input_tokens=chance.randrange(9000, 12000),
        output_tokens=chance.randrange(300, 900),
        cost_usd=chance.uniform(0.02, 0.04) * (1.4 if key.arm == "guide" else 1),
        delivered=None if key.arm == "control" else True,
    )


def write_example(folder, scenarios=("parse-port", "read-host"), arms=("control", "guide"), trials=10, **fields):
    """`guide` passes nearly always, and other arms seldom. Only the first 2,000 trials leave evidence."""
    manifest, chance = make_manifest(scenarios, arms, trials=trials, **fields), random.Random(1)
    names = [scenario.name for scenario in manifest.scenarios]
    keys = [TrialKey(name, "basic", arm, n) for n in range(1, trials + 1) for name in names for arm in arms]
    run = write_run(folder, manifest, (example_record(key, chance) for key in keys))
    chance.seed(1)
    for record in (example_record(key, chance) for key in keys[:2000]):
        evidence, error = run.evidence(record), "SettingsError" if record.status == "passed" else "ValueError"
        evidence.write(DIFF, PATCH.format(error=error))
        evidence.write(OUTPUT, "Reading settings.py\n" * 500)
        evidence.write(GRADER_LOG, f"{record.status}\n")
        evidence.write_transcript(transcript(f"Done. It raises {error} for anything but digits."))
    return run
