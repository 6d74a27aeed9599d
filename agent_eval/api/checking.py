"""`check`: is the experiment itself sound?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from agent_eval.api.options import Observer, Options
from agent_eval.api.places import project_folder
from agent_eval.core.errors import InputError, Place
from agent_eval.kinds import recognise
from agent_eval.runner.loading import load_document, refuse_bare_name, selected, yaml_files
from agent_eval.runner.session import open_session
from agent_eval.spec.design import Selection
from agent_eval.spec.document import Document, Resources, shown
from agent_eval.spec.experiment import AnyExperiment
from agent_eval.validity.checking import review
from agent_eval.validity.review import Review


def project_documents(paths: Sequence[Path], resources: Resources) -> list[Document]:
    """The experiment and scenario files among some paths, or in the whole project."""
    paths = paths or [project_folder()]
    documents = list({document.path: document for path in paths for document in _documents(path, resources)}.values())
    if not documents:
        remedy = "Name a file, or start a project with `agent-eval init`."
        raise InputError("there is no experiment or scenario here", remedy, Place(shown(paths[0])))
    return documents


def _documents(path: Path, resources: Resources) -> Iterator[Document]:
    if not path.is_dir():
        refuse_bare_name(path)
        yield Document.read(path, resources)
        return
    own = [path / name for name in ("experiments", "scenarios") if (path / name).is_dir()]
    for folder in own or [path]:
        for file in yaml_files(folder):
            document = Document.read(file, resources)
            # In these two folders a file that is neither is a mistake. Elsewhere it is somebody else's.
            if folder.name in ("experiments", "scenarios") or recognise(document.data) or _lists_scenarios(document):
                yield document


def _lists_scenarios(document: Document) -> bool:
    return isinstance(document.data, dict) and "scenarios" in document.data


def load_each(paths: Sequence[Path], selection: Selection, observer: Observer) -> list[AnyExperiment]:
    """Each file as an experiment of its own, with the scenarios that the selection keeps."""
    everything = selection.model_copy(update={"tags": (), "suites": (), "names": ()})
    loaded = [load_document(document, everything) for document in project_documents(paths, observer.resources())]
    kept = {id(scenario) for scenario in selected([s for each in loaded for s in each.scenarios], selection)}
    narrowed = [replace(each, scenarios=[s for s in each.scenarios if id(s) in kept]) for each in loaded]
    return [experiment for experiment in narrowed if experiment.scenarios]


def check(
    paths: Sequence[Path] = (),
    selection: Selection | None = None,
    options: Options | None = None,
    observer: Observer | None = None,
) -> Review:
    """Review experiments and scenarios. A scenario that one of the experiments has is checked there."""
    options, observer, total, seen = options or Options(), observer or Observer(), Review(), set[str]()
    for experiment in sorted(load_each(paths, selection or Selection(), observer), key=lambda each: each.suite):
        files = {scenario.file for scenario in experiment.scenarios}
        if not (experiment.suite and files <= seen):
            observer.say(f"Checking {shown(experiment.sources[0])}")
            # That a grader is stable needs showing only once.
            total.add(check_experiment(experiment, replace(options, repeats=0) if files <= seen else options, observer))
        seen |= files
    return total


def check_experiment(experiment: AnyExperiment, options: Options | None, observer: Observer) -> Review:
    with open_session(experiment, (options or Options()).context(experiment.resources, observer.say)) as session:
        return review(session, thorough=True)
