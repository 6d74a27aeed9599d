"""Synthetic manifests, records and run folders."""

from datetime import UTC, datetime

from agent_eval.core.endings import Ending
from agent_eval.core.outcomes import Attempt, Capability, Grade, Usage
from agent_eval.results.records import AgentEntry, ArmEntry, Manifest, ScenarioEntry, TrialRecord
from agent_eval.results.run import MANIFEST, RECORDS, Run
from agent_eval.spec.design import Design

STARTED = datetime(2026, 1, 1, tzinfo=UTC)
STATUSES = {"P": "passed", "F": "failed", "E": "error"}


def make_manifest(scenarios=("port",), arms=("control", "guide"), agents=("basic",), **fields):
    """`scenarios` is names or a count. Other keywords are fields of the Design or of the Manifest."""
    names = [f"s{index}" for index in range(scenarios)] if isinstance(scenarios, int) else scenarios
    design = Design(**{name: fields.pop(name) for name in Design.model_fields if name in fields})
    defaults = {"id": "run-1", "name": "example", "created": STARTED, "version": "0", "seed": 1, "design": design}
    return Manifest(
        scenarios=[ScenarioEntry(name=n, hash=n, spec={}, kind="workspace", file=f"{n}.yaml") for n in names],
        agents=[AgentEntry(name=name, key=name, hash=name, spec={}) for name in agents],
        arms=[ArmEntry(name=name, hash=name, spec={}) for name in arms],
        **defaults | fields,
    )


def make_record(scenario="port", agent="basic", arm="control", trial=1, status="passed", capabilities=None, **fields):
    """Takes a TrialKey as `*key`. `capabilities` maps names to whether they passed.

    Other keywords are fields of the Usage, the Attempt or the TrialRecord.
    """
    results = [Capability(name=name, status="passed" if ok else "failed") for name, ok in (capabilities or {}).items()]
    usage = Usage(**{name: fields.pop(name) for name in list(fields) if name in Usage.model_fields})
    attempt = {"usage": usage, "ending": Ending.BROKEN if status == "error" else Ending.FINISHED}
    attempt |= {name: fields.pop(name) for name in list(fields) if name in Attempt.model_fields}
    score = sum(capabilities.values()) / len(capabilities) if capabilities else float(status == "passed")
    defaults = {
        "started": STARTED,
        "reason": attempt.get("reason", ""),
        "score": None if status == "error" else score,
        "attempt": Attempt(**attempt),
        "grade": Grade(capabilities=results),
        "evidence": f"trials/{scenario}/{agent}/{arm}/{trial}",
    }
    return TrialRecord(scenario=scenario, agent=agent, arm=arm, trial=trial, status=status, **defaults | fields)


def make_records(arm, outcomes, scenario="port", agent="basic", **fields):
    """One cell's trials from letters: Passed, Failed, Error, and a dot for a trial that has not run."""
    return [
        make_record(scenario, agent, arm, trial, STATUSES[letter], **fields)
        for trial, letter in enumerate(outcomes, 1)
        if letter != "."
    ]


def write_run(folder, manifest, records=()):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MANIFEST).write_text(manifest.model_dump_json(), encoding="utf-8")
    (folder / RECORDS).write_text("".join(f"{record.model_dump_json()}\n" for record in records), encoding="utf-8")
    return Run(folder)


def play(schedule, outcome):
    """Run a Schedule to its end, one trial at a time. `outcome` turns a TrialKey into its record."""
    records = []
    while key := schedule.next():
        records.append(outcome(key))
        schedule.record(records[-1])
    return records
