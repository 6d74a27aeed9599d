"""`merge`: the shards of one plan, joined into one run."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from agent_eval.api.options import Options
from agent_eval.api.outcome import Outcome, conclude
from agent_eval.api.places import open_run, results_folder
from agent_eval.core.errors import InputError, Place
from agent_eval.results.records import Manifest
from agent_eval.results.run import PINS, Run
from agent_eval.results.writer import new_id, require_empty, writing
from agent_eval.runner.schedule import Schedule
from agent_eval.spec.store import Store


def merge(runs: Sequence[str | Path | Run], options: Options | None = None) -> Outcome:
    options = options or Options()
    shards = [open_run(run, options.results) for run in runs]
    _require_one_whole_plan(shards)
    if options.out:
        require_empty(options.out)
    first = shards[0].manifest
    facts = {label: dict.fromkeys(s.manifest.environment.get(label, "") for s in shards) for label in first.environment}
    manifest = first.model_copy(
        update={
            "id": new_id(first.name),
            "created": datetime.now(UTC),
            "folder": None,
            "shard": None,
            "environment": {label: ", ".join(values) for label, values in facts.items()},
        }
    )
    with writing(options.out or results_folder(options.results) / manifest.id, new=True) as writer:
        store = Store()
        for shard in shards:
            store.adopt(shard.folder / PINS)
            for record in shard.attempts:
                writer.take(record, shard.folder)
                writer.append(record)
        store.share(manifest.pins(), writer.folder / PINS)
        writer.save_manifest(manifest)
        merged = Run(writer.folder)
        unfinished = "" if len(merged.trials) >= Schedule(manifest).total else "a shard had not finished its trials."
        return conclude(merged, options.fail_on, stopped="" if manifest.suite else unfinished)


def _plan(manifest: Manifest) -> dict[str, object]:
    count = manifest.shard and manifest.shard[1]
    facts = {"seed": manifest.seed, "design": manifest.design, "sandbox": manifest.environment.get("sandbox")}
    return {
        "number of shards": count,
        **facts,
        **{" ".join(part): entry.hash for part, entry in manifest.parts().items()},
    }


def _require_one_whole_plan(shards: list[Run]) -> None:
    plan, seen = _plan(shards[0].manifest), dict[int, Run]()
    for shard in shards:
        place, other = Place(str(shard.folder)), _plan(shard.manifest)
        if not shard.manifest.shard:
            # Pooling runs until the verdict pleases would give an interval narrower than any design allows.
            raise InputError("this run is not a shard", "Merge runs made with --shard; `compare` takes others.", place)
        if differing := [part for part in plan | other if plan.get(part) != other.get(part)]:
            cause = f"this shard is of another plan than {shards[0].folder}: {', '.join(differing)} differs"
            raise InputError(cause, "Run every shard from the same files and options.", place)
        index, count = shard.manifest.shard
        if seen.setdefault(index, shard) is not shard:
            raise InputError(f"shard {index}/{count} is also in {seen[index].folder}", "Name each shard once.", place)
    if missing := [f"{index}/{count}" for index in range(1, count + 1) if index not in seen]:
        raise InputError(f"missing shards: {', '.join(missing)}", "Run them with --shard, and name them too.")
