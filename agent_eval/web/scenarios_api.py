"""The API of the scenario editor."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Body, Query, Response

from agent_eval.api import authoring, catalogue, edit_history, sessions
from agent_eval.api.drafts import MOST_LISTED
from agent_eval.kinds.chain.scenario import ChainScenario
from agent_eval.web.rendering import as_json

router = APIRouter(tags=["Scenarios"])

File = Annotated[str, Query(description="From the project's folder, such as scenarios/refund.yaml.")]


@dataclass(frozen=True)
class UsableRun:
    session_id: str
    at: datetime
    input_preview: str


@router.get("/scenarios")
def list_scenarios() -> list[catalogue.SourceFile]:
    """The project's experiments and scenario files."""
    return catalogue.source_files()


@router.get("/scenarios/from-runs")
def list_usable_runs(
    entry_point: str | None = None, limit: Annotated[int, Query(ge=1, le=MOST_LISTED)] = 10
) -> list[UsableRun]:
    """The newest live runs that went well: no trial, and none that failed, ran out of budget or waits on a person."""
    return [UsableRun(d.session_id, d.at, d.input_preview) for d in sessions.usable_drafts(entry_point, limit)]


@router.get("/scenarios/from-run", response_model=ChainScenario)
def draft_from_newest_run(entry_point: str | None = None) -> Response:
    """A draft from the newest usable run of the entry point. The answer is 404 if there is none."""
    return as_json(sessions.newest_draft(entry_point).scenario)


@router.get("/scenarios/from-run/{session_id}", response_model=ChainScenario)
def draft_from_run(session_id: str) -> Response:
    """A draft, which is not saved. 404 for an unknown session; 409, with the reason, for one that cannot be used."""
    return as_json(sessions.draft_of(session_id).scenario)


@router.get("/scenarios/source", response_model=authoring.Source)
def read_scenario(file: File, index: authoring.Index | None = None) -> Response:
    """One chain or conversation scenario as it is written, with its file's revision."""
    return as_json(authoring.open_source(file, index))


@router.post("/scenarios/check")
def check_scenario(edit: authoring.Edit) -> authoring.Checked:
    """The file as this edit would leave it, and what `check` would find. Nothing is saved, and no model is called."""
    return authoring.check_edit(edit)


@router.put("/scenarios/source", response_model=authoring.Source)
def save_scenario(edit: authoring.Edit) -> Response:
    """The file's comments are kept. The answer is 409 if the file no longer has this revision."""
    return as_json(authoring.save_edit(edit))


@router.delete("/scenarios/source", status_code=204)
def delete_scenario(file: File, revision: str, index: authoring.Index | None = None) -> None:
    """A file goes with its last scenario. Either can be restored from the file's history."""
    authoring.delete(file, index, revision)


@router.get("/scenarios/history")
def read_history(file: File) -> list[edit_history.Revision]:
    """The file's commits and saves, newest first."""
    return edit_history.revisions(authoring.scenario_path(file))


@router.post("/scenarios/restore", status_code=204)
def restore_scenario(
    file: Annotated[str, Body()],
    to: Annotated[str, Body(description="An id from its history.")],
    revision: Annotated[str | None, Body(description="The file's revision now. None if it is deleted.")] = None,
) -> None:
    """Put back an earlier content of the whole file."""
    authoring.restore(file, revision, to)


@router.get("/chains")
def list_entry_points() -> list[catalogue.EntryPoint]:
    """Every chain's entry points."""
    return catalogue.entry_points()


@router.get("/chains/{chain}/entry-points/{entry_point:path}")
def read_journey(chain: str, entry_point: str) -> catalogue.Journey:
    """The agents that an entry point can reach, and an input seeded from the first one's schema."""
    return catalogue.journey(chain, entry_point)
