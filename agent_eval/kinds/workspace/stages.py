"""The images that trials start from. Arms share every layer but the last, so they differ by the treatment alone."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from agent_eval.agents.coding.driver import Driver, Placed
from agent_eval.agents.coding.treatment import CodingTreatment
from agent_eval.core.errors import InputError
from agent_eval.core.once import Once
from agent_eval.core.text import Capture
from agent_eval.kinds.workspace.pytest_grader import pytest_steps
from agent_eval.kinds.workspace.scenario import WorkspaceScenario
from agent_eval.sandbox.protocol import WORKSPACE, Backend, Base, Image, Limits, Setup, Unpack
from agent_eval.spec.design import CONTROL
from agent_eval.spec.document import Resources, Spec


@dataclass(frozen=True)
class Stage:
    image: Image
    placed: tuple[Placed, ...] = ()


class Stages:
    """Each is prepared when first asked for. The agent None is for checking a scenario by itself."""

    def __init__(
        self, backend: Backend, drivers: Mapping[str, Driver], arms: Mapping[str, CodingTreatment], resources: Resources
    ) -> None:
        self.backend = backend
        self._drivers = drivers
        self._arms = arms
        self._resources = resources
        self.prepared: Once[tuple[str, str | None, str], Stage] = Once()

    def get(self, scenario: WorkspaceScenario, agent: str | None, arm: str = CONTROL) -> Stage:
        if agent is None or arm == CONTROL:
            return self.prepared.get((scenario.name, agent, CONTROL), partial(self._control, scenario, agent))
        return self.prepared.get((scenario.name, agent, arm), partial(self._treated, scenario, agent, arm))

    def base(self, scenario: WorkspaceScenario) -> Image:
        base = Base(scenario.image, layout=scenario.layout)
        if file := scenario.dockerfile:
            base = Base(
                dockerfile=file.name, context=self._resources.store.archive(file.context), layout=scenario.layout
            )
        with _blamed(scenario, "dockerfile" if scenario.dockerfile else "image"):
            return self.backend.prepare(base, pytest_steps())

    def _control(self, scenario: WorkspaceScenario, agent: str | None) -> Stage:
        image = self.base(scenario)
        if agent:
            image = self._drivers[agent].install(self.backend, image)
        with _blamed(scenario, "setup"):
            image = self._extended(image, [Placed(scenario.fixture, scenario.workdir)], scenario.setup, {})
        return self._placed(image, agent, CONTROL) if agent else Stage(image)

    def _treated(self, scenario: WorkspaceScenario, agent: str, arm: str) -> Stage:
        treatment, image = self._arms[arm], self.get(scenario, agent).image
        files = [Placed(treatment.files, scenario.workdir)] if treatment.files else []
        stage = self._placed(self._extended(image, files), agent, arm)
        with _blamed(treatment, "setup"):
            return Stage(self._extended(stage.image, (), treatment.setup, treatment.env), (*files, *stage.placed))

    def _placed(self, image: Image, agent: str, arm: str) -> Stage:
        # A driver calls the workspace by its usual name.
        placed = [
            Placed(pin, re.sub(rf"^{WORKSPACE}(?=/|$)", lambda _: image.layout.workspace, into))
            for pin, into in self._drivers[agent].place(arm, image, partial(self._read, image))
        ]
        return Stage(self._extended(image, placed), tuple(placed))

    def _extended(
        self, image: Image, placed: Sequence[Placed], setup: str | None = None, env: Mapping[str, str] | None = None
    ) -> Image:
        steps: list[Unpack | Setup] = [Unpack(self._resources.store.archive(pin), into) for pin, into in placed]
        if setup:
            variables = {name: self._resources.secrets.expand(value) for name, value in (env or {}).items()}
            steps.append(Setup(setup, variables))
        return self.backend.prepare(image, steps) if steps else image

    def _read(self, image: Image, path: str) -> str | None:
        text = Capture(16 << 20)
        with self.backend.start(image, Limits()) as sandbox:
            missing = sandbox.run(f"cat -- {shlex.quote(path)}", timeout=60, stdout=text.write).code
        return None if missing else text.text()


@contextmanager
def _blamed(spec: Spec, key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise error if error.place else spec.error(error.cause, error.remedy, key) from None
