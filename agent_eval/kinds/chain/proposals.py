"""A treatment as an edit of a chain's file, which can be reviewed now and made later."""

import difflib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agent_eval.core.errors import Place
from agent_eval.core.model import Model
from agent_eval.kinds.chain.definition import Chain, Member
from agent_eval.kinds.chain.loading import pinned
from agent_eval.kinds.chain.running import with_all_agents
from agent_eval.kinds.chain.variants import ChainTreatment
from agent_eval.spec import editing
from agent_eval.spec.document import Resources, shown
from agent_eval.spec.yaml_file import Keys


class Edit(Model):
    file: str
    """Relative to the proposal's folder, so that a project can be moved."""
    revision: str
    code: list[tuple[list[str], str]]
    """The functions of the chain and of the variant, each with the hash of the code that was tested."""
    changes: list[tuple[Keys, Any]]


class Proposal(Model):
    variant: str
    explored_in: str
    edits: list[Edit]


def edit_of(
    chain: Chain, treatment: ChainTreatment, saved: editing.Snapshot, resources: Resources, folder: Path
) -> tuple[Edit, list[str]]:
    """The edit, to be kept in `folder`, and the lines of its diff."""
    live = with_all_agents(chain, resources)
    changes = dict(_differences(live, treatment.applied(live)))
    edit = Edit(
        file=os.path.relpath(os.path.abspath(chain.file), folder),
        revision=saved.revision,
        code=[(part.functions(), part.code.hash) for part in (chain, treatment) if part.code],
        changes=list(changes.items()),
    )
    new = editing.edited(saved.text, changes, chain.file) if changes else saved.text
    return edit, list(difflib.unified_diff(saved.text.splitlines(True), new.splitlines(True), chain.file, chain.file))


def _differences(old: Chain, new: Chain) -> Iterator[tuple[Keys, Any]]:
    for name, entry in new.entry_points.items():
        if entry != old.entry_points[name]:
            yield ("entry_points", name), entry.agent or {"run": entry.run}
    for name, member in new.agents.items():
        before = _written(old.agents.get(name, Member()))
        yield from (
            (("agents", name, key), value) for key, value in _written(member).items() if value != before.get(key)
        )


def _written(member: Member) -> dict[str, Any]:
    written = member.model_dump(mode="json", exclude_none=True)
    if "can_call" in written:
        written["can_call"] = [edge if "condition" in edge else edge["agent"] for edge in written["can_call"]]
    return written


def carry_out(proposal: Proposal, folder: Path) -> list[Path]:
    """Every file is checked before the first is written."""
    ready = []
    for edit in proposal.edits:
        path = Path(os.path.abspath(folder / edit.file))
        if not path.exists() or (saved := editing.snapshot(path)).revision != edit.revision:
            raise _conflict("the chain", path)
        if any(pinned(Resources(), path.parent, functions).hash != tested for functions, tested in edit.code):
            raise _conflict("the chain's code", path)
        ready.append((path, editing.edited(saved.text, dict(edit.changes), shown(path)), edit.revision))
    for path, text, revision in ready:
        editing.save(path, text, revision)
    return [path for path, _, _ in ready]


def _conflict(what: str, path: Path) -> editing.Conflict:
    remedy = "The variant was not tested with that change, so nothing was written. Explore again."
    return editing.Conflict(f"{what} has changed since it was explored", remedy, Place(shown(path)))
