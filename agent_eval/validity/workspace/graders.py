"""The grader's self-check: it must fail what is wrong, pass what is right, and say the same each time."""

from collections.abc import Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass

from agent_eval.core.errors import choices
from agent_eval.core.findings import Finding
from agent_eval.core.outcomes import Capability
from agent_eval.core.pins import Pin
from agent_eval.core.text import clip
from agent_eval.kinds.workspace.bench import WorkspaceBench, WorkspaceExperiment
from agent_eval.kinds.workspace.probes import FINAL_MESSAGE, MUST_FAIL
from agent_eval.kinds.workspace.results import Results, names
from agent_eval.kinds.workspace.scenario import Grader, WorkspaceScenario
from agent_eval.spec.design import CONTROL
from agent_eval.validity.review import Matrix, Review
from agent_eval.validity.rules import finding

UNTOUCHED = "untouched"


@dataclass(frozen=True)
class State:
    label: str
    overlay: Pin | None
    arm: str
    runs: list[Future[Results]]

    @property
    def results(self) -> Results:
        return self.runs[0].result()


def review_graders(experiment: WorkspaceExperiment, bench: WorkspaceBench, thorough: bool) -> Review:
    review = Review()
    agents: list[str | None] = [*bench.drivers] or [None]
    with bench.preparing() as pool:
        checks = [
            SelfCheck(scenario, scenario.grader, agent, bench, pool, thorough)
            for scenario in experiment.scenarios
            for agent in agents
            if scenario.grader
        ]
        for number, check in enumerate(checks, 1):
            if thorough and len(checks) > 1:
                bench.context.say(f"  grader {number} of {len(checks)}: {check.scenario.name}")
            review.add(Review(list(check.findings()), [check.matrix()]))
    _require_gates(experiment, checks)
    return review


def _require_gates(experiment: WorkspaceExperiment, checks: list["SelfCheck"]) -> None:
    known = {scenario.name: {criterion.name for criterion in scenario.criteria} for scenario in experiment.scenarios}
    for check in checks:
        known[check.scenario.name].update(check.names)
    for index, gate in enumerate(experiment.design.gates):
        valid = known.get(gate.scenario or "") or set[str]().union(*known.values())
        if experiment.document and gate.capability and valid and gate.capability not in valid:
            cause, remedy = f"there is no capability '{gate.capability}'", choices(gate.capability, valid, "ones")
            raise experiment.document.error(cause, remedy, "gates", index, "capability")


class SelfCheck:
    """One scenario's grader, in the runtime of one agent."""

    def __init__(
        self,
        scenario: WorkspaceScenario,
        grader: Grader,
        agent: str | None,
        bench: WorkspaceBench,
        pool: Executor,
        thorough: bool,
    ) -> None:
        self.scenario = scenario
        self._store = bench.store
        self._thorough = thorough

        def grade(overlay: Pin | None, arm: str, again: bool) -> Results:
            image = bench.stages.get(scenario, agent, arm).image
            return (bench.probes.fresh if again else bench.probes.known)(scenario, image, overlay)

        def state(label: str, overlay: Pin | None, repeats: int = 0, arm: str = CONTROL) -> State:
            runs = [pool.submit(grade, overlay, arm, index > 0) for index in range(1 + repeats * thorough)]
            return State(label, overlay, arm, runs)

        # Another agent's files in the image do not make a grader any less stable.
        repeats = bench.context.repeats if agent == next(iter(bench.drivers), None) else 0
        solutions = list(grader.solutions.items())
        self._untouched = state(UNTOUCHED, None, repeats // 4 if solutions else repeats)
        self._solutions = [state(name, pin, 0 if n else repeats) for n, (name, pin) in enumerate(solutions)]
        self._broken = [state(f"broken/{name}", pin) for name, pin in grader.broken.items() if thorough]
        self._arms = [state(arm, None, arm=arm) for arm in bench.experiment.arms if agent and arm != CONTROL]

    @property
    def names(self) -> list[str]:
        return list(names(self._expected).values())

    @property
    def _expected(self) -> list[str]:
        return list([*self._solutions, self._untouched][0].results.tests)

    def matrix(self) -> Matrix:
        states = [self._untouched, *self._solutions, *self._broken]
        columns = {state.label: {c.name: str(c.status) for c in self._graded(state.results)} for state in states}
        return Matrix(self.scenario.name, self.scenario.guards, columns)

    def findings(self) -> Iterator[Finding]:
        untouched = self._untouched.results
        if not self._expected or (untouched.problem and not self._solutions):
            problem = [*self._solutions, self._untouched][0].results.problem or "it has no tests"
            remedy = "Make it run in the scenario's image, and import what the agent must write inside each test."
            yield self._finding("grader-broken", f"the grader does not work: {problem}", remedy)
            return
        yield from self._of_untouched()
        yield from self._of_solutions()
        yield from self._of_broken()
        yield from self._of_repeats()

    def _of_untouched(self) -> Iterator[Finding]:
        untouched, guards = self._untouched.results, self.scenario.guards
        for state in () if self.scenario.criteria else (self._untouched, *self._arms):
            if not self._missed(state.results):
                subject = "the untouched fixture" if state.arm == CONTROL else f"the arm '{state.arm}'"
                remedy = "Test for something that the agent must do, and keep solutions out of fixtures and treatments."
                yield self._finding("no-work-needed", f"{subject} passes with no work done", remedy)
                if state is self._untouched:
                    break
        if untouched.problem:
            message = f"on the untouched fixture, tests fail through one start-up error: {untouched.problem}"
            yield self._finding("startup-error", message, "Import what the agent must write inside each test.")
        for capability in self._graded(untouched):
            if capability.status == "passed" and capability.name not in guards:
                message = f"{capability.name} passes on the untouched fixture"
                yield self._finding("passes-untouched", message, "Make it stricter, or list it under `guards`.")
            elif capability.status != "passed" and capability.name in guards and not untouched.problem:
                message = f"the guard {capability.name} fails on the untouched fixture: {capability.message}"
                yield self._finding("guard-fails", message, "Correct it, or take it off the list.", "guards")
        for guard in sorted(set(guards) - set(self.names)):
            remedy = choices(guard, self.names, "tests")
            yield self._finding("unknown-guard", f"there is no test {guard}", remedy, "guards")

    def _of_solutions(self) -> Iterator[Finding]:
        if not self._solutions and self._thorough:
            remedy = "Put the files of a correct solution in the grader's solutions/reference/ folder."
            yield self._finding("no-solution", "nothing shows that the grader can be passed", remedy)
        for state in self._solutions:
            if missed := self._missed(state.results):
                message = f"the solution '{state.label}' fails {', '.join(c.name for c in missed)}: {missed[0].message}"
                remedy = f"Correct the grader or the solution. A solution's final message goes in its {FINAL_MESSAGE}."
                yield self._finding("solution-fails", message, remedy)

    def _of_broken(self) -> Iterator[Finding]:
        for state in self._broken:
            assert state.overlay
            missed = {capability.name for capability in self._missed(state.results)}
            listed = MUST_FAIL in self._store.names(state.overlay)
            lines = self._store.text(state.overlay, MUST_FAIL).splitlines() if listed else []
            for name in filter(None, map(str.strip, lines)):
                if name not in self.names:
                    message = f"{state.overlay.source}/{MUST_FAIL} names {name}, which is no test"
                    yield self._finding("accepts-broken", message, choices(name, self.names, "tests"))
                elif name not in missed:
                    yield self._finding("accepts-broken", f"{name} accepts {state.label}", "Make the test stricter.")
            if not (missed or lines):
                yield self._finding("accepts-broken", f"every test accepts {state.label}", "Add a test that it fails.")

    def _of_repeats(self) -> Iterator[Finding]:
        for state in (self._untouched, *self._solutions):
            passes = [{c.name for c in self._graded(run.result()) if c.status == "passed"} for run in state.runs]
            for name in sorted(set.union(*passes) - set.intersection(*passes)):
                count = sum(name in passed for passed in passes)
                message = f"{name} is unstable: it passed {count} of {len(passes)} times on '{state.label}'"
                yield self._finding("unstable-grader", message, "Remove what depends on chance, time or order.")

    def _graded(self, results: Results) -> list[Capability]:
        return results.capabilities(self._expected)

    def _missed(self, results: Results) -> list[Capability]:
        return [capability for capability in self._graded(results) if capability.status != "passed"]

    def _finding(self, rule: str, message: str, remedy: str, key: str = "grader") -> Finding:
        found = finding(rule, clip(message, 600), remedy, self.scenario.place(key))
        return found.model_copy(update={"scenario": self.scenario.name})
