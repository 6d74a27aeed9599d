"""The API for health checks, their schedules and recorded live runs."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Response
from pydantic import Field

from agent_eval.api import browsing, health, schedules, sessions
from agent_eval.api.confinement import inside, require_no_way_out
from agent_eval.api.launching import Dollars
from agent_eval.core.model import Model
from agent_eval.health.assessment import Health
from agent_eval.health.drafts import Recording
from agent_eval.health.jobs import Job
from agent_eval.health.schedules import FOLDER
from agent_eval.spec.design import Selection, Trials
from agent_eval.spec.fields import Seconds, Text
from agent_eval.web.rendering import as_json

router = APIRouter(tags=["Health"])


class Note(Model):
    text: str


class NewSchedule(Model, defer_build=False):
    name: Text
    paths: Annotated[list[Text], Field(min_length=1, max_length=1000, examples=[["scenarios"]])]
    daily: str | None = Field(None, description="HH:MM. Give this or `cron`.")
    cron: Text | None = None
    timezone: Annotated[str, Field(max_length=100)] | None = None
    tags: list[str] = []
    trials: Trials | None = None
    max_time: Seconds | None = None
    max_cost: Dollars | None = None
    webhook: str | None = Field(None, description="`${NAME}`: the server's variable that holds the address.")


@router.get("/health")
def list_sets() -> list[Job]:
    """The latest job of each scenario set. To start one, create a run whose `mode` is `health`."""
    return browsing.health_sets()


@router.get("/health/{job}", response_model=Health)
def read_health(job: str) -> Response:
    """A job's drift line, triage, per-agent breakdown and trend. A set's id stands for its latest job."""
    return as_json(browsing.health_of(job))


@router.post("/health/{job}/rebaseline")
def rebaseline(job: str) -> list[str]:
    """Start a new baseline with this job. Gives the reasons why that could not be done, if there are any."""
    return list(health.review_health(browsing.job_folder(job).name, health.Watch(rebaseline=True)).problems)


@router.get("/health/{job}/note")
def read_note(job: str) -> Note:
    """The job's investigation note, or a draft of one."""
    return Note(text=health.read_note(browsing.health_of(job).job.folder))


@router.put("/health/{job}/note")
def save_note(job: str, text: Annotated[str, Body(embed=True)], base: Annotated[str | None, Body()] = None) -> Note:
    """With `base`, the note as it was read, the answer is 409 if someone else has saved it meanwhile."""
    browsing.save_note_over(job, text, base)
    return read_note(job)


@router.get("/schedules")
def list_schedules() -> list[schedules.Scheduled]:
    """Each with its next firing, its last outcome and its cost."""
    require_no_way_out(FOLDER)
    return schedules.list_schedules()


@router.post("/schedules", status_code=201)
def add_schedule(new: NewSchedule) -> schedules.Scheduled:
    """Run a health check daily, or by a cron expression."""
    require_no_way_out(FOLDER)
    settings = new.model_dump(include={"cron", "timezone", "max_time", "max_cost", "webhook"})
    selection = Selection(trials=new.trials, tags=(*new.tags,))
    return schedules.add_schedule(new.name, [*map(inside, new.paths)], at=new.daily, selection=selection, **settings)


@router.delete("/schedules/{name}", status_code=204)
def remove_schedule(name: str) -> None:
    """Its jobs stay."""
    require_no_way_out(FOLDER)
    schedules.remove_schedule(name)


@router.get("/sessions")
def list_sessions(
    include_trials: bool = False, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> list[sessions.Session]:
    """Recorded live runs of chains, newest first."""
    return sessions.list_sessions(include_trials, limit)


@router.get("/sessions/{session_id}", response_model=Recording)
def read_session(session_id: str) -> Response:
    """What each agent was given, and what it replied."""
    return as_json(sessions.recording(session_id))
