"""`explore` and `apply`: find the best variant of a chain, confirm it, and adopt it only when told to."""

import dataclasses
import random
from pathlib import Path

from agent_eval.api.options import Observer, Options
from agent_eval.api.outcome import Outcome
from agent_eval.api.places import open_run
from agent_eval.api.running import run_experiment
from agent_eval.api.working_files import changes_since, reload
from agent_eval.core.errors import InputError, Place
from agent_eval.kinds.chain.definition import Chain
from agent_eval.kinds.chain.proposals import carry_out, edits_of, propose
from agent_eval.kinds.chain.variants import ChainAgent
from agent_eval.results.run import Run
from agent_eval.results.writer import require_empty
from agent_eval.spec.design import CONTROL, Design
from agent_eval.spec.document import shown
from agent_eval.spec.experiment import AnyExperiment

_CONFIRMATION_BEGAN = "confirmation-began"


@dataclasses.dataclass(frozen=True)
class Exploration:
    runs: dict[str, Outcome]
    """The `search` and the `confirmation`, as far as they were run."""
    conclusion: str
    best: str | None = None
    proposal: Path | None = None
    """The diff to review. It is written only for a confirmed variant."""

    @property
    def last(self) -> Outcome:
        return [*self.runs.values()][-1]


def explore(experiment: AnyExperiment, options: Options | None = None, observer: Observer | None = None) -> Exploration:
    """With `options.out`, the two runs are its folders `search` and `confirmation`. `max_cost` is for both together."""
    options, explorer = options or Options(), _Explorer(experiment)
    if options.out:
        require_empty(options.out)
    return explorer.confirm(run_experiment(experiment, _stage(options, "search"), observer), options, observer)


def carry_on(resumed: Outcome, options: Options, observer: Observer) -> Exploration | None:
    """What is left of an exploration once one of its runs has been resumed. None if nothing is."""
    run, stage = resumed.run, resumed.run.manifest.labels.get("exploration")
    # A second confirmation would be a second chance for a lucky winner.
    if stage not in ("search", "confirmation") or (run.folder / _CONFIRMATION_BEGAN).exists():
        return None
    experiment = reload(run, observer)
    if experiment is None or changes_since(run.manifest, experiment):
        return Exploration({stage: resumed}, "The files have changed since the exploration began. Explore again.")
    if stage == "confirmation":
        return _Explorer(experiment).conclude({stage: resumed})
    out = run.folder.parent if run.folder.name == stage else None
    options = dataclasses.replace(options, out=out, results=run.folder.parent, max_cost=run.manifest.max_cost)
    return _Explorer(experiment).confirm(resumed, options, observer)


class _Explorer:
    def __init__(self, experiment: AnyExperiment) -> None:
        self._experiment, chains = experiment, _live_chains(experiment)
        # A variant that could not be written into its chain's file is refused before anything is spent.
        self._edits = {name: edits_of(chains, arm, experiment.resources) for name, arm in experiment.arms.items()}

    def confirm(self, search: Outcome, options: Options, observer: Observer | None) -> Exploration:
        runs, design = {"search": search}, self._experiment.design
        if search.exit_code:
            return Exploration(runs, "The search did not finish, so no variant was chosen.")
        if (best := _best(search)) is None:
            return Exploration(runs, "No variant did better than the live chain.")
        spent = sum(record.attempt.usage.cost_usd or 0 for record in search.run.attempts)
        # The winner of a search is partly lucky, so its trials count for nothing in the second run.
        options = dataclasses.replace(
            options,
            seed=random.Random(search.run.manifest.seed).randrange(2**31),
            max_cost=options.max_cost and max(options.max_cost - spent, 1e-9),
            labels={**options.labels, "explored in": search.run.manifest.id},
        )
        alone = dataclasses.replace(
            self._experiment,
            arms={name: self._experiment.arms[name] for name in (CONTROL, best)},
            design=Design(trials=design.trials, max_trials=design.max_trials, margin=design.margin, gates=design.gates),
        )
        (search.run.folder / _CONFIRMATION_BEGAN).touch()
        return self.conclude(runs | {"confirmation": run_experiment(alone, _stage(options, "confirmation"), observer)})

    def conclude(self, runs: dict[str, Outcome]) -> Exploration:
        run = runs["confirmation"].run
        best = next(arm.name for arm in run.manifest.arms if arm.name != CONTROL)
        if doubt := _doubt(runs["confirmation"]):
            return Exploration(runs, f"'{best}' did best, but {doubt}", best)
        search, secrets = run.manifest.labels.get("explored in", ""), self._experiment.resources.secrets
        diff = propose(best, self._edits[best], search, run.folder, secrets)
        return Exploration(runs, f"'{best}' did best, and helps on fresh trials too.", best, diff)


def _live_chains(experiment: AnyExperiment) -> list[Chain]:
    place, agent = Place(shown(experiment.sources[0])), next(iter(experiment.agents), None)
    if not isinstance(agent, ChainAgent) or len(experiment.arms) < 2:
        raise InputError("there are no variants of a chain here", "Name chain scenarios and `treatments`.", place)
    if len(experiment.agents) > 1 or agent.model or agent.effort or experiment.design.baseline != CONTROL:
        remedy = "Leave out `agents`, `baseline` and `ablate`, and write each variant as a treatment."
        raise InputError("variants are compared with the live chain as its file has it", remedy, place)
    for name, arm in experiment.arms.items():
        if "${AGENT_EVAL_CREDENTIAL_" in arm.model_dump_json():
            raise arm.error(f"'{name}' spells out a credential, which a proposal cannot hold", "Write it as ${NAME}.")
    return list(agent.chains.values())


def _stage(options: Options, name: str) -> Options:
    labels = {**options.labels, "exploration": name}
    return dataclasses.replace(options, out=options.out and options.out / name, labels=labels)


def _best(search: Outcome) -> str | None:
    """By pass rate, which the confirmation tests, and then by score. A tie goes to the live chain."""
    arms = [arm for arm in search.report.analysis.arms if arm.arm == CONTROL or not _is_placebo(arm.arm)]
    best = max(arms, key=lambda arm: (arm.pass_rate or 0, arm.weighted_score or 0))
    return None if best.arm == CONTROL else best.arm


def _is_placebo(arm: str) -> bool:
    return arm.rpartition("-")[2] == "placebo"


def _doubt(confirmation: Outcome) -> str:
    if confirmation.exit_code:
        return "its confirmation did not finish."
    comparison = confirmation.report.analysis.comparisons[0]
    if comparison.overall.verdict != "helps":
        return f"on fresh trials the verdict is '{comparison.overall.verdict}'. {comparison.overall.why}"
    hurt = [row.capability or row.scenario or "" for row in comparison.gates if row.verdict == "hurts"]
    return f"it hurts the gate {hurt[0]}." if hurt else ""


def apply(run: str | Path | Run, results: Path | None = None) -> list[Path]:
    """Write a confirmed variant into its chains' files. Raises Conflict if they, or their code, have changed."""
    return carry_out(open_run(run, results).folder)
