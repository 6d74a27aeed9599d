"""`list`: what a project has."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agent_eval.api.checking import load_each
from agent_eval.api.options import Observer
from agent_eval.api.places import results_folder
from agent_eval.results.run import stored_runs
from agent_eval.spec.design import Selection
from agent_eval.spec.document import shown


@dataclass(frozen=True)
class ListedExperiment:
    name: str
    scenarios: int
    agents: list[str]
    arms: list[str]
    file: str


@dataclass(frozen=True)
class ListedScenario:
    name: str
    kind: str
    suite: str | None
    tags: list[str]
    file: str
    input: str
    scorers: list[str]


@dataclass(frozen=True)
class ListedRun:
    id: str
    experiment: str
    created: str
    folder: str


@dataclass(frozen=True)
class Listing:
    experiments: list[ListedExperiment]
    scenarios: list[ListedScenario]
    runs: list[ListedRun]


def list_project(paths: Sequence[Path] = (), selection: Selection | None = None) -> Listing:
    """With no path, the whole project and its runs."""
    loaded = load_each(paths, selection or Selection(), Observer())
    scenarios = {(scenario.file, scenario.name): scenario for each in loaded for scenario in each.scenarios}
    return Listing(
        [
            ListedExperiment(e.name, len(e.scenarios), [a.key for a in e.agents], list(e.arms), shown(e.sources[0]))
            for e in loaded
            if not e.suite
        ],
        [
            ListedScenario(
                s.name, s.kind, s.suite_name(), list(s.tags), s.file, s.task(), list(getattr(s, "scorers", None) or ())
            )
            for s in scenarios.values()
        ],
        [
            ListedRun(
                run.manifest.id, run.manifest.name, f"{run.manifest.created:%Y-%m-%d %H:%M} UTC", shown(run.folder)
            )
            for run in ([] if paths else stored_runs(results_folder()))
        ],
    )
