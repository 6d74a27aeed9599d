"""The pages. None changes anything: the two that take a POST show what a form would do."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from agent_eval.api import authoring, browsing, catalogue, edit_history, health, sessions
from agent_eval.api.launching import Launch, Mode, Order
from agent_eval.api.reading import compare_runs
from agent_eval.core.errors import InputError
from agent_eval.health import wording
from agent_eval.report.content import Report
from agent_eval.report.page import Link
from agent_eval.results.records import TrialRecord
from agent_eval.results.run import Run
from agent_eval.web import charts, health_api
from agent_eval.web.rendering import link, page, report_page
from agent_eval.web.runs_api import Launching, PageNumber

router = APIRouter()


@router.get("/")
def home() -> Response:
    return RedirectResponse("/studio/runs", 303)


@router.get("/docs")
def api_page(request: Request) -> Response:
    return page("openapi.html", api=request.app.openapi(), origin=str(request.base_url).rstrip("/"))


@router.get("/studio/runs")
def runs(launcher: Launching, number: Annotated[PageNumber, Query(alias="page")] = 1, search: str = "") -> Response:
    # A launch that was refused has no run to show for it, so the last one stays in view.
    waiting = [each for at, each in enumerate(launcher.launches()) if not each.run and not (at and each.over)]
    return page("runs.html", found=browsing.list_runs(number, search), number=number, search=search, waiting=waiting)


@router.get("/studio/start")
def start(path: str = "", mode: Mode = "run", agent: str = "", name: str = "", again: str = "") -> Response:
    order = Order.model_construct(paths=[path] * bool(path), mode=mode, agent=agent, names=[name])
    files, agents = catalogue.source_files(), catalogue.agent_choices()
    return page("start.html", files=files, agents=agents, order=Order.like(again) if again else order)


@router.post("/studio/estimate")
def estimate(order: Order) -> Response:
    return page("estimate.html", plan=order.estimate(), order=order)


@router.get("/studio/launches/{name}")
def launch(name: str, launcher: Launching) -> Response:
    found = launcher.get(name)
    if found.over and found.run:
        return RedirectResponse(link("/studio/health" if found.mode == "health" else "/studio/runs", found.run), 303)
    return page("progress.html", launch=found)


@router.get("/studio/runs/{run}")
def run_report(run: str, launcher: Launching, partial: bool = False) -> Response:
    folder = browsing.run_folder(run)
    summary, launch = browsing.summary(folder), launcher.of_run(folder)
    if launch and not (launch.over or partial):
        return RedirectResponse(link("/studio/launches", launch.id), 303)
    if summary.state == "running" and not partial:
        return page("progress.html", launch=Launch.elsewhere(summary))
    report = browsing.report_of(run)
    context: dict[str, object] = {
        "summary": summary,
        "launch": launch,
        "baselines": browsing.baselines_for(summary.run),
        "downloads": browsing.downloads(folder),
        "proposal": browsing.proposal_of(folder),
    }
    return report_page(report, _links(report), **context)


def _links(report: Report) -> Link:
    def address(trial: TrialRecord, name: str) -> str:
        run, trial_id = report.run.folder.name, report.trial_id(trial)
        if name:
            return link("/runs", run, "evidence", trial_id, name)
        return link("/studio/runs", run, "trials", trial_id)

    return address


@router.get("/studio/runs/{run}/trials/{trial:path}")
def one_trial(run: str, trial: str) -> Response:
    report = browsing.report_of(run)
    return page("one_trial.html", report=report, exhibit=browsing.trial_of(report, trial), address=_links(report))


@router.get("/studio/runs/{run}/comparison")
def comparison(run: str, baseline: str) -> Response:
    before, after = browsing.run_folder(baseline), browsing.run_folder(run)
    return page("comparison.html", blocks=compare_runs(before, after).outline(), before=before.name, after=after.name)


@router.get("/studio/agents")
def agents() -> Response:
    return page("agents.html", agents=catalogue.own_agents(), last_runs=browsing.last_runs())


@router.get("/studio/health")
def health_sets() -> Response:
    return page("health.html", sets=list(browsing.standings()))


@router.get("/studio/health/{job}")
def health_job(job: str, launcher: Launching) -> Response:
    found = browsing.health_of(job)
    run = Run(browsing.job_folder(job))
    context = {"note": health.read_note(found.job.folder), "launch": launcher.of_run(run.folder), "run": run}
    return page("job.html", health=found, wording=wording, chart=charts.trend(found.trend), **context)


@router.get("/studio/schedules")
def schedule_list(request: Request) -> Response:
    found, files = health_api.list_schedules(), catalogue.source_files()
    return page("schedules.html", schedules=found, files=files, firing=request.app.state.firing)


@router.get("/studio/sessions")
def session_list(include_trials: bool = False) -> Response:
    return page("sessions.html", sessions=sessions.list_sessions(include_trials), include_trials=include_trials)


@router.get("/studio/sessions/{session_id}")
def session(session_id: str) -> Response:
    return page("session.html", recording=sessions.recording(session_id))


@router.get("/studio/scenarios")
def scenarios() -> Response:
    return page("scenarios.html", files=catalogue.source_files(), deleted=edit_history.deleted_files())


@router.get("/studio/scenarios/edit")
def editor(
    file: str = "",
    index: authoring.Index | None = None,
    name: str = "",
    kind: Literal["chain", "conversation"] = "chain",
    session: str = "",
    chain: str = "",
    entry_point: str = "",
    agent: str = "",
) -> Response:
    if file:
        source = authoring.open_source(file, catalogue.index_of(file, name) if name else index)
    else:
        source = authoring.Source(kind, scenario=sessions.draft_of(session).scenario if session else {})
    if source.kind == "conversation":
        names = catalogue.agent_choices()
        agent = agent or str(source.scenario.get("agent") or source.suite.get("agent") or "")
        described = catalogue.own_agent(agent) if agent else None
        return page("conversation.html", source=source, agents=names, agent=agent, described=described)
    entries = catalogue.entry_points()
    chosen = source.entry_among(entries, chain, entry_point)
    try:
        journey, problem = (catalogue.journey(chosen.chain, chosen.name) if chosen else None), None
    except InputError as error:
        journey, problem = None, error
    runs = sessions.usable_drafts(chosen.name, 5) if journey and chosen and not file else []
    return page(
        "chain.html", source=source, entries=entries, chosen=chosen, journey=journey, problem=problem, runs=runs
    )


@router.post("/studio/scenarios/check")
def check(edit: authoring.Edit) -> Response:
    return page("checked.html", checked=authoring.check_edit(edit), new=not edit.revision)


@router.get("/studio/scenarios/history")
def history(file: str) -> Response:
    revision = authoring.revision_of(path := authoring.scenario_path(file))
    return page("history.html", file=file, revision=revision, revisions=edit_history.revisions(path))
