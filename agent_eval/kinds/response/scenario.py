"""A response suite's file, which is AgenticAssure's with a few more keys."""

import functools
from collections.abc import Sequence
from typing import Annotated, ClassVar

from pydantic import AfterValidator

from agent_eval.agents.own.code import pin_code, root_of
from agent_eval.agents.own.schema import PYTHON_NAME, Data, PythonName, folders_of
from agent_eval.core.errors import choices
from agent_eval.core.model import Model
from agent_eval.core.pins import Pin
from agent_eval.kinds.suites import Case, Config, Suite, default_agents, read_cases, read_suite
from agent_eval.models.judge import Criterion
from agent_eval.spec.design import Selection
from agent_eval.spec.document import Document

BUILT_IN = ("passfail", "exact", "regex", "similarity", "judge")

Scorers = Annotated[tuple[str, ...], AfterValidator(lambda names: tuple(dict.fromkeys(names)))]


class OwnScorer(Model):
    """Its code is pinned apart from the agent's, so that no treatment can change how it is graded."""

    load: tuple[str, ...]
    """The scorer itself, or the modules that register it with AgenticAssure."""
    registered: bool = False
    code: Pin


class Response(Case):
    kind: ClassVar[str] = "response"
    grading: ClassVar[set[str]] = {
        *("expected_output", "expected_tools", "expected_tool_args", "metadata"),
        *("scorers", "own_scorers", "criteria", "judge"),
    }

    input: str
    expected_output: str | None = None
    expected_tools: tuple[str, ...] | None = None
    expected_tool_args: dict[str, Data] | None = None
    scorers: Scorers = ("passfail",)
    criteria: tuple[Criterion, ...] = ()
    own_scorers: dict[str, OwnScorer] = {}

    def task(self) -> str:
        return self.input

    def judged(self) -> Sequence[Criterion]:
        return self.criteria


class ResponseConfig(Config):
    default_scorers: Scorers = ("passfail",)


class ResponseSuite(Suite):
    config: ResponseConfig = ResponseConfig()
    scorers: dict[str, PythonName] = {}
    """Short names for the user's own."""


def read(document: Document, selection: Selection) -> list[Response]:
    suite = read_suite(document, ResponseSuite)
    cases = read_cases(document, selection, suite, Response, {"scorers": suite.config.default_scorers})

    @functools.cache
    def own(name: str) -> OwnScorer | None:
        if target := suite.scorers.get(name) or (PYTHON_NAME.fullmatch(name) and name):
            root = root_of([target], folders_of(document))
            return OwnScorer(load=(target,), code=pin_code(document.resources.store, root, [target]))
        return _registered(document, selection, cases, name)

    def complete(case: Response) -> Response:
        names = [*case.scorers, *(criterion.name for criterion in case.criteria)]
        if len(set(names)) < len(names):
            raise case.error("a criterion has the name of another, or of a scorer", "Rename it.", "criteria")
        if "judge" in case.scorers and not case.criteria:
            raise case.error("the judge has nothing to judge", "List questions under `criteria`.", "scorers")
        scorers = {name: own(name) for name in case.scorers if name not in BUILT_IN}
        for name, scorer in scorers.items():
            if scorer is None:
                remedy = f"{choices(name, [*BUILT_IN, *suite.scorers], 'scorers')} Name your own as module:name."
                raise case.error(f"there is no scorer '{name}'", remedy, "scorers", case.scorers.index(name))
        return case.model_copy(update={"own_scorers": scorers}) if scorers else case

    return list(map(complete, cases))


def _registered(document: Document, selection: Selection, cases: list[Response], name: str) -> OwnScorer | None:
    """A scorer that the adapter's code hands to AgenticAssure's `register_scorer` when it is imported."""
    store = document.resources.store
    for agent in default_agents(cases, document, selection):
        assert agent.code
        sources = {path: data for path, data in store.files(agent.code) if data and path.endswith(".py")}
        paths = [path for path, data in sources.items() if b"register_scorer(" in data]
        if paths and any(name.encode() in data for data in sources.values()):
            modules = [path.removeprefix("src/")[:-3].removesuffix("/__init__").replace("/", ".") for path in paths]
            load = tuple(f"{module}:__name__" for module in modules)
            code = pin_code(store, store.folder(agent.code), load).model_copy(update={"source": agent.code.source})
            return OwnScorer(load=load, registered=True, code=code)
    return None
