"""What a report says, as sentences and tables of plain text. The terminal, Markdown and HTML only lay it out."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from agent_eval.core.findings import Finding
from agent_eval.core.pins import Pin
from agent_eval.core.text import counted
from agent_eval.report import numbers
from agent_eval.report.ablation import ablation_claim
from agent_eval.report.content import WORST_FIRST, Report, failures, tally
from agent_eval.report.numbers import estimate, percent, points, signed
from agent_eval.results.comparison import ArmSummary, Comparison, Row, Share

SHORT_HASH = 12
MOST_WARNINGS = 10

_VERBS = {
    "helps": "helps",
    "hurts": "hurts",
    "no effect": "has no effect",
    "undecided": "is undecided",
    "not delivered": "was not delivered",
    "void": "is void",
}

MEASURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "score": ("Mean score", percent),
    "seconds": ("Time", numbers.seconds),
    "input_tokens": ("Input tokens", numbers.tokens),
    "cached_tokens": ("Cached tokens", numbers.tokens),
    "output_tokens": ("Output tokens", numbers.tokens),
    "cost_usd": ("Cost", numbers.dollars),
}


class Statement(NamedTuple):
    headline: str
    sentences: Sequence[str] = ()
    tone: str = ""
    """A verdict or a status."""


class Listing(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    """A row whose first cell starts with spaces belongs to the one above."""
    prose: bool = False
    """Whether the last column holds sentences."""


class Verbatim(NamedTuple):
    title: str
    text: str


Block = Statement | Listing | Verbatim
"""An empty listing or text is not shown."""


def outline(report: Report) -> list[Statement | Listing]:
    """The whole of a report in text, the most important first."""
    comparisons, doubts = report.analysis.comparisons, warnings(report)
    blocks: list[Statement | Listing] = [opening(report), *verdicts(report), *doubts[:MOST_WARNINGS]]
    if rest := doubts[MOST_WARNINGS:]:
        blocks.append(Statement(f"report.html has {counted(len(rest), 'more note')} on validity."))
    if report.as_suite:
        blocks.append(unpassed(report))
    blocks += [effects(each, title(report, each)) for each in comparisons]
    return [*blocks, *measures(report), errors(report)]


def opening(report: Report) -> Statement:
    manifest = report.run.manifest
    return Statement(f"{manifest.name}: {size(report)}", [f"Hypothesis: {text}" for text in report.hypotheses])


def size(report: Report) -> str:
    manifest = report.run.manifest
    agents = counted(len(manifest.agents), "agent") if report.several_agents else manifest.agents[0].key
    return f"{counted(len(manifest.scenarios), 'scenario')}, {counted(len(report.trials), 'trial')}, {agents}"


def title(report: Report, comparison: Comparison) -> str:
    row = comparison.overall
    return f"{report.label(row.agent, row.treatment)} against {row.baseline}"


def verdicts(report: Report) -> list[Statement]:
    statements = [arm_verdict(report, comparison) for comparison in report.analysis.comparisons]
    return [suite_verdict(report), *statements] if report.as_suite else statements


def arm_verdict(report: Report, comparison: Comparison) -> Statement:
    row = comparison.overall
    name, claim = report.label(row.agent, row.treatment), ablation_claim(report.run.manifest.design, row)
    uptake = _uptake(report.arm(row.agent, row.treatment))
    return verdict(comparison, name, row.baseline, uptake, claim and report.label(row.agent, claim))


def verdict(
    comparison: Comparison, subject: str, baseline: str, remarks: Sequence[str] = (), claim: str | None = None
) -> Statement:
    row = comparison.overall
    level = numbers.level(comparison.threshold)
    effect = "" if row.difference is None else f": a difference of {points(row.difference)} points"
    sentences = [
        f"It passed {_rate(row.treatment_passed, row.treatment_n)} against "
        f"{_rate(row.control_passed, row.control_n)} for {baseline}{effect} ({level} {span(row)}). {row.why}",
        *(f"Gate {part(gate)}: {judgment(gate)}. {gate.why}" for gate in comparison.gates),
        *remarks,
        *comparison.notes,
    ]
    if row.fragile or comparison.errors_differ:
        bounds = f"{points(row.bound_low)} to {points(row.bound_high)}"
        sentences.append(f"However the lost trials would have ended, the bounds are {bounds} points.")
    if wider := comparison.new_scenarios:
        sentences.append(f"On new scenarios like these, expect {points(wider.low)} to {points(wider.high)} points.")
    claim = claim or f"{subject} {_VERBS[row.verdict or 'undecided']}"
    return Statement(f"{claim}{' (fragile)' if row.fragile else ''}.", sentences, row.verdict or "")


def suite_verdict(report: Report) -> Statement:
    counts, total = tally(report.standings.values()), len(report.standings)
    words = {"failed": "failed", "error": "could not be scored", "not run": "did not run"}
    rest = "".join(f", {number:,} {words[name]}" for name, number in counts.items() if name != "passed")
    repeated = any(cell.scored > 1 for cells in report.scenarios.values() for cell in cells)
    return Statement(
        f"{counts.get('passed', 0):,} of {counted(total, 'scenario')} passed{rest}.",
        ["A scenario passes when all of its scored trials do."] if repeated else [],
        next(iter(counts), "passed"),
    )


def _uptake(arm: ArmSummary) -> list[str]:
    shares = {"delivered": arm.delivered, "used": arm.used}
    known = [f"{how} in {share.yes:,} of {counted(share.known, 'trial')}" for how, share in shares.items() if share]
    return [f"Uptake: {' and '.join(known)}."] if known else []


def warnings(report: Report) -> list[Statement]:
    """What casts doubt on the experiment itself."""
    findings = sorted(report.run.manifest.findings, key=lambda found: bool(found.waived))
    return [*map(_finding, findings), *_saturation(report)]


def _finding(found: Finding) -> Statement:
    place = f"{found.place}: " if found.place else ""
    sentences = [f"{place}{found.message}", f"Waived: {found.waived}" if found.waived else found.remedy]
    state = "waived" if found.waived else "open"
    return Statement(f"{state.capitalize()} finding: {found.rule}", sentences, state)


def _saturation(report: Report) -> Iterator[Statement]:
    for end, what in (("floor", "No trial passed"), ("ceiling", "Every trial passed")):
        names = [report.label(each.agent, each.scenario) for each in report.analysis.saturated if each.end == end]
        if names:
            sentence = f"{what} in any arm, which leaves no room for a difference in pass rate: {some(names)}."
            yield Statement(f"{counted(len(names), 'scenario')} at the {end}", [sentence], "open")


def effects(comparison: Comparison, heading: str, sides: Sequence[str] = ()) -> Listing:
    overall = comparison.overall
    names = sides or (overall.baseline, overall.treatment)
    listed = {row.scenario for row in comparison.rows if row.capability is None}
    rows = [
        (
            row_name(row) if row.scenario in listed else part(row),
            _count(row.control_passed, row.control_n, row.control_errors),
            _count(row.treatment_passed, row.treatment_n, row.treatment_errors),
            points(row.difference),
            span(row),
            judgment(row),
        )
        for row in comparison.rows
    ]
    return Listing(heading, ("Passed", *names, "Difference", numbers.level(comparison.threshold), "Verdict"), rows)


def nested(row: Row) -> bool:
    """Whether a row follows its scenario's own."""
    return row.scenario is not None and row.capability is not None


def row_name(row: Row) -> str:
    return f"  {row.capability}" if nested(row) else part(row)


def part(row: Row) -> str:
    return " / ".join(filter(None, (row.scenario, row.capability))) or "All scenarios"


def span(row: Row) -> str:
    return f"{points(row.low)} to {points(row.high)}"


def judgment(row: Row) -> str:
    return f"{row.verdict} (fragile)" if row.fragile else row.verdict or ""


def measures(report: Report) -> Iterator[Listing]:
    """For each agent, its arms side by side. Times, tokens and costs are means for one trial."""
    level = numbers.level(report.analysis.plan.summary_alpha)
    for agent in report.run.manifest.agents:
        arms = [arm for arm in report.analysis.arms if arm.agent == agent.key]
        rows = [(name, *values) for name, values in _measure_rows(report, arms) if any(values)]
        yield Listing(f"Agent {agent.key}", (f"Per trial ({level})", *(arm.arm for arm in arms)), rows)


def _measure_rows(report: Report, arms: Sequence[ArmSummary]) -> Iterator[tuple[str, list[str]]]:
    compared = {(each.overall.agent, each.overall.treatment): each for each in report.analysis.comparisons}
    against = [compared.get((arm.agent, arm.arm)) for arm in arms]
    levels = {numbers.level(each.threshold) for each in against if each}
    own = levels - {numbers.level(report.analysis.plan.summary_alpha)}
    difference = f"  difference ({' or '.join(sorted(levels))})" if own else "  difference"
    if len({arm.model for arm in arms}) > 1:
        yield "Model", [arm.model or "" for arm in arms]
    yield "Passed", [_rate(arm.passed, arm.scored) for arm in arms]
    yield "Errors", [f"{arm.errors:,}" for arm in arms]
    for name, (label, form) in MEASURES.items():
        yield label, [estimate(arm.means[name], form) for arm in arms]
        change = points if name == "score" else signed(form)
        yield difference, [estimate(each.differences[name], change) if each else "" for each in against]
    if any(scenario.weight != 1 for scenario in report.run.manifest.scenarios):
        yield "Weighted score", [percent(arm.weighted_score) for arm in arms]
    yield "Cost per pass", ["" if arm.cost_per_pass is None else numbers.dollars(arm.cost_per_pass) for arm in arms]
    if (k := min(3, *(max(arm.pass_at_k, default=0) for arm in arms))) > 1:
        yield f"pass@{k} (any of {k})", [percent(arm.pass_at_k[k]) for arm in arms]
        yield f"pass^{k} (all of {k})", [percent(arm.pass_hat_k[k]) for arm in arms]
    yield "Treatment delivered", [_share(arm.delivered) for arm in arms]
    yield "Treatment used", [_share(arm.used) for arm in arms]


def unpassed(report: Report) -> Listing:
    """Why each scenario of a suite failed."""
    rows = []
    for name in sorted(report.standings, key=lambda name: WORST_FIRST.index(report.standings[name])):
        if report.standings[name] in ("failed", "error"):
            trials = [trial for cell in report.scenarios[name] for trial in report.trials_of(cell)]
            for failure in failures(trials):
                first = failure.trials[0]
                status = first.status + (f" {len(failure.trials)}/{len(trials)}" if len(trials) > 1 else "")
                rows.append((report.trial_id(first), status, failure.capability, failure.message))
    return Listing("What did not pass", ("Trial", "Status", "Capability", "Why"), rows, prose=True)


def errors(report: Report) -> Listing:
    lost = Counter(
        (report.label(trial.agent, trial.arm), trial.reason) for trial in report.trials if trial.status == "error"
    )
    rows = [(arm, f"{number:,}", reason) for (arm, reason), number in lost.most_common()]
    return Listing("Errors, which are left out of the pass rate", ("Arm", "Trials", "Reason"), rows, prose=True)


def some(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _rate(passed: int, scored: int) -> str:
    return f"{passed:,}/{scored:,}" + (f" ({percent(passed / scored)})" if scored else "")


def _count(passed: int, scored: int, lost: int) -> str:
    return f"{passed:,}/{scored:,}" + (f" +{counted(lost, 'error')}" if lost else "")


def _share(share: Share | None) -> str:
    return _rate(*share) if share else ""


def provenance(report: Report) -> list[Listing]:
    """What the run was made from, and what it ran on."""
    manifest, plan = report.run.manifest, report.analysis.plan
    rounds = f"auto, at most {plan.rounds:,}" if plan.sequential else f"{plan.rounds:,}"
    settings = {
        "Run": manifest.id,
        "Started": f"{manifest.created:%Y-%m-%d %H:%M %Z}",
        "Seed": str(manifest.seed),
        "Trials for each cell": rounds,
        "Margin": f"{plan.margin * 100:g} points" if plan.treatments else "",
        "Shard": "{} of {}".format(*manifest.shard) if manifest.shard else "",
        "Regraded from": manifest.regraded_from or "",
        "agent-eval": manifest.version,
    }
    facts = [pair for pair in (*settings.items(), *manifest.environment.items(), *manifest.labels.items()) if pair[1]]
    parity = [(arm, text) for arm, differences in manifest.parity.items() for text in differences or ["nothing"]]
    pins = []
    for (sort, name), entry in manifest.parts().items():
        pins.append((f"{sort} {name}", entry.hash[:SHORT_HASH], ""))
        pins += [(f"  {pin.name}", pin.hash[:SHORT_HASH], origin(pin)) for pin in entry.pins]
    return [
        Listing("Settings", ("Name", "Value"), facts, prose=True),
        Listing("Arm parity", ("Arm", "How its sandbox differs from the control's"), parity, prose=True),
        Listing("Pins", ("Part", "Hash", "Source"), pins, prose=True),
    ]


def origin(pin: Pin) -> str:
    return " ".join(filter(None, (pin.source, pin.ref, pin.commit and f"at {pin.commit[:SHORT_HASH]}")))
