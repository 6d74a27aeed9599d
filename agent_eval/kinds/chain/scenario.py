"""A chain scenario: one input, the stubs, and what is expected of each agent."""

import json
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field, JsonValue, PrivateAttr

from agent_eval.core.errors import InputError, choices
from agent_eval.kinds.chain.definition import Chain, empty_as
from agent_eval.kinds.chain.expectations import as_text, expectation, visible
from agent_eval.kinds.chain.loading import named_chain, require_entry_point
from agent_eval.spec.design import Selection
from agent_eval.spec.document import Document
from agent_eval.spec.fields import Name, Seconds
from agent_eval.spec.parts import Scenario


def _finite(value: Any) -> Any:
    try:
        json.dumps(value, allow_nan=False)
    except ValueError:
        raise InputError("JSON has no form for .nan or .inf", "Write a number, or text in quotes.") from None
    return value


def _understood(written: Any) -> Any:
    expectation(written)
    return written


Value = Annotated[JsonValue, AfterValidator(_finite)]
Values = dict[str, Value]
Expected = Annotated[dict[str, Annotated[Value, AfterValidator(_understood)]], empty_as({})]


class ChainScenario(Scenario):
    kind: ClassVar[str] = "chain"
    annotations: ClassVar[set[str]] = Scenario.annotations | {"description", "weight", "from_run"}
    grading: ClassVar[set[str]] = {"expected_outcomes"}

    description: str = ""
    chain: Name | None = None
    entry_point: Name
    input: Annotated[Values, empty_as({})] = {}
    agent_stubs: Annotated[dict[str, Values | list[Values]], empty_as({})] = {}
    expected_outcomes: Annotated[dict[str, Expected], empty_as({})] = {}
    weight: Annotated[float, Field(ge=0, le=1e6, strict=True)] = 1
    timeout: Seconds = 60
    from_run: dict[str, JsonValue] | None = None

    _chain: Chain | None = PrivateAttr(None)

    def task(self) -> str:
        return f"{self.entry_point}: {as_text(self.input)}"

    def importance(self) -> float:
        return self.weight

    def notes(self) -> dict[str, JsonValue]:
        return {"description": self.description} if self.description else {}

    @property
    def own_chain(self) -> Chain | None:
        """As the project has it today. None in a scenario that was restored from a run."""
        return self._chain

    def expected_of(self, agent: str) -> dict[str, Any]:
        """The expectations that count: those on a stub or on an internal key do not."""
        return {} if agent in self.agent_stubs else dict(visible(self.expected_outcomes.get(agent, {})))

    def verify(self, chain: Chain, where: str = "") -> None:
        """Refuse a chain on which this scenario cannot be run or scored. `where` is added to each cause."""
        reachable = chain.reachable(self.entry_point)
        for name in reachable:
            if chain.agents[name].role == "human" and name not in self.agent_stubs:
                remedy = f"A trial cannot wait for a person. Give their reply under agent_stubs.{name}."
                raise self.error(f"the human agent '{name}' has no stub{where}", remedy, "agent_stubs")
        live = [name for name in reachable if name not in self.agent_stubs]
        if not any(map(self.expected_of, self.expected_outcomes)) and not any(chain.agents[n].yields for n in live):
            remedy = "Add `expected_outcomes` for an agent that is not stubbed, or declare its `yields`."
            raise self.error(f"there is nothing to score{where}", remedy, "expected_outcomes")

    def verify_names(self, known: Sequence[str], advice: str = "") -> None:
        for key in ("agent_stubs", "expected_outcomes"):
            for name in getattr(self, key):
                if name not in known:
                    cause = f"{self.chain} has no agent '{name}'"
                    raise self.error(cause, choices(name, known, "agents") + advice, key, name)


def read(document: Document, selection: Selection) -> list[ChainScenario]:
    """One scenario, or several under `scenarios`, which share the file's `chain`."""
    data = document.data
    defaults = {"timeout": selection.timeout} if selection.timeout else {}
    if not isinstance(data.get("scenarios"), list):
        return [_read(document, {"name": document.path.stem} | defaults | data)]
    if unknown := [key for key in data if key not in ("scenarios", "chain")]:
        raise document.error(f"unknown key '{unknown[0]}'", "Beside `scenarios`, only `chain` may stand.", unknown[0])
    defaults |= {"chain": data.get("chain")}
    listed = [defaults | each if isinstance(each, dict) else each for each in data["scenarios"]]
    return [_read(document, each, "scenarios", index) for index, each in enumerate(listed)]


def _read(document: Document, data: Any, *at: str | int) -> ChainScenario:
    scenario = document.parse(ChainScenario, data, *at)
    key = "chain" if scenario.chain else "entry_point"
    try:
        chain = named_chain(document, scenario.chain, scenario.entry_point)
        key = "entry_point"
        require_entry_point(chain, scenario.entry_point)
    except InputError as error:
        raise (error if error.place else scenario.error(error.cause, error.remedy, key)) from None
    scenario = scenario.model_copy(update={"chain": chain.name})
    scenario._chain = chain
    # The agents of a chain in Python are known only when it has been imported, which the bench does.
    if not chain.in_python:
        scenario.verify_names(list(chain.agents))
        scenario.verify(chain)
    return scenario
