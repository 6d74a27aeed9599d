"""The API for runs, and for the versions of agents that they test."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Query, Request, Response
from fastapi.responses import PlainTextResponse

from agent_eval.api import browsing, catalogue, launching, versions
from agent_eval.api.launching import Dollars, Launch, Launcher, Order
from agent_eval.api.planning import Plan
from agent_eval.api.reading import compare_runs, show_trials
from agent_eval.report import exports, trials
from agent_eval.report.changes import Changes
from agent_eval.spec.document import shown
from agent_eval.web import answers
from agent_eval.web.rendering import as_json, inert

router = APIRouter()
RUNS: dict[str, Any] = {"tags": ["Runs"]}
TEXT: dict[str, Any] = {"response_class": PlainTextResponse}
AGENTS: dict[str, Any] = {"tags": ["Agents"]}


def _launcher(request: Request) -> Launcher:
    launcher: Launcher = request.app.state.launcher
    return launcher


Launching = Annotated[Launcher, Depends(_launcher)]
PageNumber = Annotated[int, Query(ge=1)]


@router.get("/runs", **RUNS)
def list_runs(page: PageNumber = 1, search: str = "") -> browsing.RunList:
    """The project's runs, newest first, wherever they were started. `search` looks in ids, names and versions."""
    return browsing.list_runs(page, search)


@router.post("/runs/estimate", **RUNS)
def estimate_run(order: Order) -> Plan:
    """The trial count, the cost and the detectable effect of a run. Nothing is spent."""
    return order.estimate()


@router.post("/runs", status_code=202, **RUNS)
def create_run(order: Order, launcher: Launching) -> Launch:
    """Start a run, a health check or an exploration. Follow the launch until it is finished, cancelled or stopped."""
    return launcher.start(order)


@router.get("/launches", **RUNS)
def list_launches(launcher: Launching) -> list[Launch]:
    """What this server has started, newest first."""
    return launcher.launches()


@router.get("/launches/{launch}", **RUNS)
def read_launch(launch: str, launcher: Launching) -> Launch:
    """Its progress. `run` names its run, once the checks before it have passed."""
    return launcher.get(launch)


@router.post("/launches/{launch}/cancel", **RUNS)
def cancel_launch(launch: str, launcher: Launching) -> Launch:
    """Finished trials are kept, and the run can be resumed."""
    return launcher.cancel(launch)


@router.get("/runs/{run}", **RUNS)
def read_run(run: str) -> browsing.Summary:
    """A run's state and verdicts. Here and below, `run` is its folder's name, its id or `latest`."""
    return browsing.summary(browsing.run_folder(run))


@router.post("/runs/{run}/cancel", status_code=204, **RUNS)
def cancel_run(run: str) -> None:
    """Stop a run, wherever it was started. The answer is 409 if it is not going."""
    launching.cancel_run(run)


@router.post("/runs/{run}/resume", status_code=202, **RUNS)
def resume_run(run: str, launcher: Launching, max_cost: Annotated[Dollars | None, Body(embed=True)] = None) -> Launch:
    """Finish a run from its own pinned content."""
    return launcher.resume(run, max_cost)


@router.get("/runs/{run}/results", response_model=answers.Results, **RUNS)
def read_results(run: str) -> Response:
    """What `report --json` prints: pins, verdicts, comparisons and each scenario's status."""
    return as_json(exports.overview(browsing.report_of(run)))


@router.get("/runs/{run}/trials", response_model=list[answers.Trial], **RUNS)
def list_trials(run: str, scenario: str = "") -> Response:
    """The record of each trial, with its id."""
    report = browsing.report_of(run)
    return as_json(trials.data(report, show_trials(report, scenario)))


@router.get("/runs/{run}/trials/{trial:path}", response_model=answers.TrialWithEvidence, **RUNS)
def read_trial(run: str, trial: str) -> Response:
    """One trial, with excerpts of its evidence."""
    report = browsing.report_of(run)
    return as_json(trials.data(report, browsing.trial_of(report, trial)))


@router.get("/runs/{run}/evidence/{trial:path}/{name}", **RUNS, **TEXT)
def read_evidence(run: str, trial: str, name: str) -> Response:
    """A whole file of a trial's evidence, always as plain text."""
    return inert(browsing.evidence_file(run, trial, name))


@router.get("/runs/{run}/files/{name}", **RUNS, **TEXT)
def download_file(run: str, name: str) -> Response:
    """One of the run's reports or tables, such as trials.csv."""
    return inert(browsing.download(run, name), download=True)


@router.get("/runs/{run}/comparison", response_model=Changes, **RUNS)
def compare_with_baseline(run: str, baseline: str) -> Response:
    """What `compare --json` prints: what differs from the baseline run, and what came of it."""
    return as_json(compare_runs(browsing.run_folder(baseline), browsing.run_folder(run)).data())


@router.post("/runs/{run}/apply", **RUNS)
def apply_proposal(run: str) -> list[str]:
    """Write the variant that an exploration confirmed into its chain. Gives the files that were changed."""
    return list(map(shown, browsing.apply_proposal(run)))


@router.get("/agents", **AGENTS)
def list_agents() -> list[catalogue.OwnAgentEntry]:
    """Your own agents, each with its draft and its published versions."""
    return catalogue.own_agents()


@router.post("/agents/{agent}/publish", **AGENTS)
def publish_agent(agent: str) -> versions.Version:
    """Freeze the draft as a version, which is not live."""
    return versions.publish(catalogue.require_agent(agent))


@router.post("/agents/{agent}/promote", **AGENTS)
def promote_agent(agent: str, run: Annotated[str, Body(embed=True)]) -> versions.Version:
    """Make NAME@VERSION live. The answer is 409 unless the run tested it on a whole suite, and it passed."""
    return versions.promote(catalogue.require_agent(agent), browsing.run_folder(run))
