"""A treatment as an edit of a chain's file, which can be reviewed now and made later."""

import difflib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from agent_eval.core.errors import InputError, Place
from agent_eval.core.model import Model
from agent_eval.core.secrets import Secrets
from agent_eval.kinds.chain.definition import Chain, Member
from agent_eval.kinds.chain.loading import pinned
from agent_eval.kinds.chain.running import with_all_agents
from agent_eval.kinds.chain.variants import ChainTreatment
from agent_eval.spec import editing
from agent_eval.spec.document import Resources, shown
from agent_eval.spec.yaml_file import Keys

PROPOSAL = "proposal.json"
DIFF = "proposal.diff"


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


def edits_of(chains: list[Chain], treatment: ChainTreatment, resources: Resources) -> list[tuple[Edit, str]]:
    """For each chain that the treatment changes, the edit and its diff."""
    edits = []
    for chain in chains:
        live, saved = with_all_agents(chain, resources), editing.snapshot(Path(chain.file))
        if changes := dict(_differences(live, treatment.applied(live))):
            code = [(part.functions(), part.code.hash) for part in (chain, treatment) if part.code]
            edit = Edit(file=chain.file, revision=saved.revision, code=code, changes=list(changes.items()))
            old, new = saved.text.splitlines(), editing.edited(saved.text, changes, chain.file).splitlines()
            edits.append((edit, "\n".join([*difflib.unified_diff(old, new, chain.file, chain.file, lineterm=""), ""])))
    return edits


def propose(variant: str, edits: list[tuple[Edit, str]], explored_in: str, folder: Path, secrets: Secrets) -> Path:
    """Write the proposal into a folder. Gives the path of its diff."""
    moved = [edit.model_copy(update={"file": os.path.relpath(edit.file, folder)}) for edit, _ in edits]
    proposal = Proposal(variant=variant, explored_in=explored_in, edits=moved)
    (folder / PROPOSAL).write_text(proposal.model_dump_json(indent=2), encoding="utf-8")
    (folder / DIFF).write_bytes(secrets.scrub("".join(diff for _, diff in edits).encode()))
    return folder / DIFF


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


def carry_out(folder: Path) -> list[Path]:
    """Make the edits of a folder's proposal. Every file is checked before the first is written."""
    try:
        proposal = Proposal.model_validate_json((folder / PROPOSAL).read_bytes())
    except (FileNotFoundError, ValidationError):
        remedy = "Name the confirmation run of an `agent-eval explore` that confirmed its best variant."
        raise InputError("this run has no proposal that can be read", remedy, Place(shown(folder))) from None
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
