"""Attempting and grading workspace trials."""

import posixpath
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from agent_eval.agents.coding.agent import CodingAgent
from agent_eval.agents.coding.driver import Setting, Task
from agent_eval.agents.coding.registry import driver_for
from agent_eval.agents.coding.treatment import CodingTreatment
from agent_eval.core.evidence import DIFF, GRADER_LOG, TRANSCRIPT, Evidence
from agent_eval.core.model import digest
from agent_eval.core.outcomes import Attempt, Grade, Usage
from agent_eval.kinds.protocol import Context, Prepared
from agent_eval.kinds.workspace.diffs import patches
from agent_eval.kinds.workspace.grading import Work, grading_sandbox, run_grader
from agent_eval.kinds.workspace.probes import Probes
from agent_eval.kinds.workspace.results import Results
from agent_eval.kinds.workspace.scenario import WorkspaceScenario
from agent_eval.kinds.workspace.stages import Stage, Stages
from agent_eval.models.judge import Material, judge
from agent_eval.sandbox.backends import choose_backend
from agent_eval.sandbox.protocol import Backend
from agent_eval.spec.design import CONTROL
from agent_eval.spec.experiment import Cell, Experiment

CHANGES = "changes.tar"
_SILENT_SECONDS = 3

WorkspaceExperiment = Experiment[WorkspaceScenario, CodingAgent, CodingTreatment]
WorkspaceCell = Cell[WorkspaceScenario, CodingAgent, CodingTreatment]


class WorkspaceBench:
    def __init__(self, experiment: WorkspaceExperiment, context: Context) -> None:
        self.experiment = experiment
        self.context = context
        self.store = experiment.resources.store
        # A run may leave the control out, as a health job does, and the other arms are still built on it.
        arms = {CONTROL: CodingTreatment(), **experiment.arms}
        self.drivers = {
            agent.key: driver_for(Setting(agent, arms, experiment.resources, context.providers, context.say))
            for agent in experiment.agents
        }
        self._lock = threading.Lock()
        self._opened: tuple[Backend, Stages, Probes] | None = None

    @property
    def backend(self) -> Backend:
        return self._open()[0]

    @property
    def stages(self) -> Stages:
        return self._open()[1]

    @property
    def probes(self) -> Probes:
        return self._open()[2]

    def _open(self) -> tuple[Backend, Stages, Probes]:
        """Not before it is needed: `plan` and `list` work without a sandbox."""
        with self._lock:
            if self._opened is None:
                experiment = self.experiment
                backend = choose_backend(
                    self.context.sandbox,
                    own_image=any(scenario.needs_docker for scenario in experiment.scenarios),
                    owner=experiment.name,
                    hidden=[experiment.project, Path.cwd()],
                    say=self.context.say,
                )
                stages = Stages(backend, self.drivers, experiment.arms, experiment.resources)
                self._opened = backend, stages, Probes(backend, self.store)
            return self._opened

    def ready(self) -> Mapping[str, str]:
        facts = {"sandbox": self.backend.name, "sandbox version": self.backend.description}
        for scenario in self.experiment.scenarios:
            if scenario.judge:
                self.context.providers.ready(scenario.judge)
        for driver in self.drivers.values():
            facts |= driver.ready()
        with self.preparing() as pool:
            cells = list(self.experiment.cells())
            stages = [pool.submit(self._stage, cell) for cell in cells]
            if wait(stages, _SILENT_SECONDS).not_done:
                self.context.say("Preparing images and running `setup`. Later runs will reuse them.")
            images = [stage.result().image.id for stage in stages]
        for cell, image in zip(cells, images, strict=True):
            facts[f"image of {cell.scenario.name}, {cell.agent.key}, {cell.arm}"] = image
        return facts

    @contextmanager
    def preparing(self) -> Iterator[Executor]:
        """Threads to prepare images or grade known states. Ctrl-C does not wait for them: `cancel` ends their work."""
        pool = ThreadPoolExecutor(min(self.jobs(), 4))
        try:
            yield pool
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def jobs(self) -> int:
        return min(self.backend.capacity(scenario.limits.as_limits()) for scenario in self.experiment.scenarios)

    def cancel(self) -> None:
        if self._opened:
            self.backend.close()

    def prepared(self) -> Prepared:
        for cell in self.experiment.cells():
            self._expected(cell)
        stages = self.stages.prepared.made()
        pins = [pin for stage in stages.values() for pin, _ in stage.placed]
        return Prepared((stages, self.probes.results.made()), pins)

    def adopt(self, prepared: Prepared) -> list[str]:
        stages, results = prepared.state
        self.stages.prepared.adopt(stages)
        self.probes.results.adopt(results)
        return [image for image in {stage.image.id for stage in stages.values()} if not self.backend.has(image)]

    def save_images(self, images: Sequence[str], target: IO[bytes]) -> None:
        self.backend.save(images, target)

    def load_images(self, source: IO[bytes]) -> None:
        self.backend.load(source)

    def attempt(self, cell: WorkspaceCell, trial: int, evidence: Evidence) -> Attempt:
        scenario = cell.scenario
        with tempfile.SpooledTemporaryFile(8 << 20) as changes:
            task = Task(
                backend=self.backend,
                image=self._stage(cell).image,
                limits=scenario.limits.as_limits(),
                prompt=scenario.prompt,
                fixture=scenario.fixture,
                timeout=scenario.timeout,
                open_network=scenario.network == "open",
                allowed_hosts=scenario.allowed_hosts,
                arm=cell.arm,
                trial=trial,
                # Arms draw apart: the statistics take their trials to be independent.
                seed=int(digest(self.context.seed, scenario.name, cell.agent.key, cell.arm, trial)[:7], 16),
                evidence=evidence,
                changes=changes,
            )
            attempt = self.drivers[cell.agent.key].attempt(task)
            changes.seek(0)
            evidence.write_stream(CHANGES, changes)
        return attempt

    def grade(self, cell: WorkspaceCell, attempt: Attempt, evidence: Evidence) -> Grade:
        scenario, stage, transcript = cell.scenario, self._stage(cell), evidence.transcript()
        results, (expected, timeout) = Results(), self._expected(cell)
        with ExitStack() as stack:
            saved = (evidence.folder / CHANGES).stat().st_size
            changes = stack.enter_context(evidence.open(CHANGES)) if saved else None
            sandbox = stack.enter_context(grading_sandbox(self.backend, scenario, stage.image))
            diff = patches(changes, sandbox) if changes else {}
            evidence.write(DIFF, "".join(diff.values()))
            if scenario.grader:
                message = transcript.final_message.encode(errors="replace") if transcript else b""
                work = Work(changes, message, evidence.read(TRANSCRIPT) or Work.transcript)
                results = run_grader(sandbox, scenario.grader, work, self.store, timeout)
                evidence.write(GRADER_LOG, "\n".join(filter(None, (results.log, results.problem))))
        if scenario.grader and scenario.grader.network == "open" and not results.tests:
            self.probes.require_working(scenario, self.stages.get(scenario, cell.agent.key).image)
        capabilities = results.capabilities(expected)
        if not (scenario.judge and scenario.criteria and transcript):
            return Grade(capabilities=tuple(capabilities), score=results.score)
        material = Material(transcript, scenario.prompt, self._blind(diff, stage), self._passages())
        verdicts = [
            judge(self.context.providers, scenario.judge, criterion, material) for criterion in scenario.criteria
        ]
        usage = Usage.total(usage for _, usage in verdicts)
        return Grade(capabilities=(*capabilities, *(capability for capability, _ in verdicts)), usage=usage)

    def _stage(self, cell: WorkspaceCell) -> Stage:
        return self.stages.get(cell.scenario, cell.agent.key, cell.arm)

    def _expected(self, cell: WorkspaceCell) -> tuple[list[str], float]:
        control = self.stages.get(cell.scenario, cell.agent.key).image
        return self.probes.expected(cell.scenario, control) if cell.scenario.grader else ([], 0)

    def placed_paths(self, stage: Stage) -> set[str]:
        return {f"{into}/{name}" for pin, into in stage.placed for name in self.store.names(pin)}

    def _blind(self, diff: Mapping[str, str], stage: Stage) -> str:
        """An edit to a treatment's own file would tell the judge the arm."""
        placed, top = self.placed_paths(stage), stage.image.layout.tracked
        return "".join(patch for path, patch in diff.items() if posixpath.join(top, path) not in placed)

    def _passages(self) -> list[str]:
        texts = [text for arm in self.experiment.arms.values() for text in arm.texts(self.store).values()]
        return [line for text in texts for line in text.splitlines() if len(line.strip()) >= 24]


@contextmanager
def open_bench(experiment: WorkspaceExperiment, context: Context) -> Iterator[WorkspaceBench]:
    bench = WorkspaceBench(experiment, context)
    try:
        yield bench
    finally:
        bench.cancel()
