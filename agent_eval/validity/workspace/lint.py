"""What reading a scenario's files shows, without running anything."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator

from pydantic import TypeAdapter

from agent_eval import __version__
from agent_eval.core.findings import Finding
from agent_eval.core.model import digest
from agent_eval.core.pins import Pin
from agent_eval.core.settings import remembered
from agent_eval.kinds.workspace.bench import WorkspaceExperiment
from agent_eval.kinds.workspace.scenario import WorkspaceScenario
from agent_eval.validity.review import Review
from agent_eval.validity.rules import finding
from agent_eval.validity.workspace.leaks import fixture_findings, treatment_findings
from agent_eval.validity.workspace.material import Answers, Guidance
from agent_eval.validity.workspace.prompts import Prompt

MOST_PER_RULE = 10

JUDGMENT = (
    "Does each hypothesis name a treatment, a behaviour that it could cause, and a task?",
    "Does each prompt sound like a real user's request, with none of the treatment's advice in other words?",
    "Is each fixture free of stubs, examples and comments that sum up the treatment or the solution?",
    "Does each task call for judgment, and not only for a rule that a linter could enforce?",
    "Does each grader test behaviour, and read source only for conventions that the treatment states?",
    "Where a design decision is open, would the grader accept every defensible choice?",
    "Is each failure on the untouched fixture one that you intend?",
)


def review_texts(experiment: WorkspaceExperiment) -> Review:
    store = experiment.resources.store

    @functools.cache
    def guidances(fixture: Pin) -> list[Guidance]:
        # A placebo or an ablation has no place in any file, and says nothing that its original does not.
        return [Guidance(name, arm, fixture, store) for name, arm in experiment.arms.items() if arm.place()]

    findings = [
        found.model_copy(update={"scenario": scenario.name})
        for scenario in experiment.scenarios
        for found in _findings(experiment, scenario, guidances(scenario.fixture))
    ]
    return Review(findings, judgment=list(JUDGMENT))


def _findings(
    experiment: WorkspaceExperiment, scenario: WorkspaceScenario, guidances: list[Guidance]
) -> Iterator[Finding]:
    if not (scenario.hypothesis.strip() or experiment.hypothesis.strip()):
        remedy = "Add `hypothesis: With TREATMENT, an agent is more likely to BEHAVIOUR while doing TASK.`"
        yield finding("no-hypothesis", "there is no hypothesis", remedy, scenario.place())
    if scenario.layout.whole:
        message = "grading is less protected: it runs on a snapshot of the whole container, test runner included"
        remedy = "Read the diffs of the trials that pass. If the work stays in the workspace, remove `snapshot`."
        yield finding("less-protected", message, remedy, scenario.place("snapshot"))
    answers, prompt = Answers(scenario, experiment.resources.store), Prompt(scenario)

    def find() -> bytes:
        checks = (prompt.findings, fixture_findings, treatment_findings)
        found = (each for check in checks for each in check(answers, guidances))
        return _adapter().dump_json(list(_first_of_each_rule(found)))

    key = digest(__version__, scenario, prompt.written, [(each.arm, each.treatment) for each in guidances])
    yield from _adapter().validate_json(remembered("lint", key, find))


def _first_of_each_rule(findings: Iterable[Finding]) -> Iterator[Finding]:
    seen: Counter[str] = Counter()
    for found in findings:
        seen[found.rule] += 1
        if seen[found.rule] <= MOST_PER_RULE:
            yield found


@functools.cache
def _adapter() -> TypeAdapter[list[Finding]]:
    return TypeAdapter(list[Finding])
