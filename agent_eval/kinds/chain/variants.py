"""What a run compares: the chains are its agent, and a treatment changes their configuration."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic import ValidationInfo, model_validator

from agent_eval.core.errors import InputError
from agent_eval.core.pins import Pin
from agent_eval.kinds.chain.definition import Chain, Member, Parts
from agent_eval.kinds.chain.loading import named_chain, pinned
from agent_eval.kinds.chain.scenario import ChainScenario
from agent_eval.spec.design import Selection
from agent_eval.spec.document import Document, document_of
from agent_eval.spec.fields import Name
from agent_eval.spec.parts import Agent, Scenario, Treatment
from agent_eval.spec.store import Store


class ChainAgent(Agent):
    """Every chain that the scenarios name. One that an experiment lists under `agents` stands in for theirs."""

    chains: dict[str, Chain]

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any, info: ValidationInfo) -> Any:
        document = document_of(info)
        if document is None or not isinstance(value, dict) or not isinstance(value.get("name"), str):
            return value
        chain = named_chain(document, value["name"])
        if (value.get("model") or value.get("effort")) and not any(member.model for member in chain.agents.values()):
            raise InputError(f"no agent of {chain.name} names a model", "Remove `model` and `effort`.")
        return value | {"name": chain.name, "chains": {chain.name: chain}}

    def chain_for(self, scenario: ChainScenario) -> Chain:
        chain = self.chains.get(scenario.chain or "") or next(iter(self.chains.values()))
        return _with_models(chain, Member(model=self.model, effort=self.effort))


def default_agents(scenarios: Sequence[Scenario], document: Document, selection: Selection) -> list[ChainAgent]:
    if selection.adapter:
        raise InputError("--adapter does not apply to chains", "Name the chain in the scenario, with `chain`.")
    chains: dict[str, Chain] = {}
    for scenario in scenarios:
        chain = scenario.own_chain if isinstance(scenario, ChainScenario) else None
        if chain and chains.setdefault(chain.name, chain).file != chain.file:
            cause = f"{chain.file} and {chains[chain.name].file} are two chains of one name"
            raise scenario.error(cause, "Rename one, or run their scenarios separately.", "chain")
    name = next(iter(chains)) if len(chains) == 1 else "chains"
    return [ChainAgent.model_construct(name=name, chains=dict(sorted(chains.items())))]


def _with_models(chain: Chain, change: Member) -> Chain:
    if not change.given():
        return chain
    agents = {name: member.changed_by(change) if member.model else member for name, member in chain.agents.items()}
    return chain.model_copy(update={"agents": agents})


class ChainTreatment(Treatment, Parts):
    """Its `agents` are changes to agents by name, and new agents that a changed route leads to."""

    model: Name | None = None
    """For every agent that names a model."""
    code: Pin | None = None

    @model_validator(mode="after")
    def _pin(self, info: ValidationInfo) -> Self:
        document = document_of(info)
        if document is None:
            return self
        if self.code:
            raise InputError("`code` is filled in for you", "Change an agent's `run` instead.", keys=("code",))
        for name, change in self.agents.items():
            if not change.given():
                raise InputError("nothing is changed here", "Give a prompt, model, run...", keys=("agents", name))
        if not (functions := self.functions()):
            return self
        return self.model_copy(update={"code": pinned(document.resources, document.project / "chains", functions)})

    def changes(self) -> list[str]:
        return [name for name in super().changes() if name != "code"]

    def texts(self, store: Store) -> dict[str, str]:
        return {_label(name): change.prompt for name, change in self.agents.items() if change.prompt is not None}

    def with_texts(self, store: Store, texts: Mapping[str, str]) -> Self:
        agents = {name: a.changed_by(Member(prompt=texts.get(_label(name)))) for name, a in self.agents.items()}
        return self.model_copy(update={"agents": agents})

    def applied(self, chain: Chain) -> Chain:
        """The chain with the changes that concern it, which may be none. Its code is left as it is."""
        entries = {name: self.entry_points.get(name, entry) for name, entry in chain.entry_points.items()}
        chain = _with_models(chain, Member(model=self.model)).model_copy(update={"entry_points": entries})
        left = dict(self.agents)
        # An agent that is added may lead to another new one.
        while names := left.keys() & {*chain.agents, *(name for _, name in chain.routes())}:
            changed = {name: self._changed(chain, name, left.pop(name)) for name in sorted(names)}
            chain = chain.model_copy(update={"agents": chain.agents | changed})
        try:
            chain.verify()
        except InputError as error:
            raise self.error(error.cause, error.remedy, *error.keys) from None
        return chain

    def _changed(self, chain: Chain, name: str, change: Member) -> Member:
        if name not in chain.agents:
            return change
        if change.yields is not None:
            remedy = "Arms must be scored by the same schema. Change `yields` in the chain's file."
            raise self.error("a treatment cannot change what an agent yields", remedy, "agents", name, "yields")
        return chain.agents[name].changed_by(change)


def _label(agent: str) -> str:
    return f"the prompt of {agent}"
