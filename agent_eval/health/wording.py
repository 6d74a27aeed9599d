"""A job's health in words: for a terminal, and as the draft of an investigation note."""

import json
from collections.abc import Iterable, Iterator

from agent_eval.core.text import clip, counted, printable
from agent_eval.health.assessment import Health
from agent_eval.health.bands import figure
from agent_eval.health.history import Noise
from agent_eval.health.notes import BLANK_SECTIONS
from agent_eval.health.trend import Trend
from agent_eval.health.triage import Cause, Pair, listed
from agent_eval.report.numbers import seconds
from agent_eval.stats.drift import BASELINE_RUNS

BARS = "▁▂▃▄▅▆▇█"
JOBS_DRAWN = 30
MOST_ENTRIES = 20
MOST_REPLIES = 5

Entry = list[str]
"""A line, and the lines that are indented below it."""


def summary(health: Health) -> str:
    job, reference = health.job, health.reference
    head = [health.line, *([noise_line(health.noise)] if health.noise else []), *health.advice]
    if job.problem:
        head.append(f"Not the agent's doing: {clip(job.problem, 400)}")
    since = f" since {reference.id}" if reference else ""
    sections = [
        "\n".join(map(_flat, head)),
        _section("Escalate", ([reason] for reason in health.escalate)),
        _section("Triage", map(_cause, health.causes)),
        _section(f"Changed{since}", ([line] for line in setup_lines(health))),
        _section("Breakdown", _breakdown(health)),
        _section("Replies", _replies(health), MOST_REPLIES),
        _section("Trend", ([line] for line in (*_sparkline(health.trend), *trend_lines(health.trend)))),
        _section("Root causes on record", ([f"{id}: {clip(text, 300)}"] for id, text in health.known_causes.items())),
    ]
    return "\n\n".join(filter(None, sections))


def note(health: Health) -> str:
    affected = dict.fromkeys(scenario for cause in health.causes for scenario in cause.scenarios)
    severity = health.line
    if health.band and health.reference and health.reference.score is not None and not health.healthy:
        severity += f"; the last healthy job, {health.reference.id}, scored {figure(health.reference.score)}"
    head = [f"Job ID: {health.job.id}", f"Scenario(s) affected: {listed(affected, most=50) or 'none'}"]
    moved = dict.fromkeys(line for pair in health.breakdown if pair.dropped for line in _moved(pair))
    sections = [
        "\n".join(map(_flat, [*head, f"Severity: {severity}"])),
        _section("What changed", ([line] for line in (*moved, *setup_lines(health))), bullet="- "),
        _section("Suspected by triage", map(_cause, health.causes), bullet="- "),
        *(f"{title}:\n  -" for title in BLANK_SECTIONS),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _flat(text: str) -> str:
    """On one line, an agent's text cannot pose as a line of ours."""
    return printable(" ".join(text.split()))


def _section(title: str, entries: Iterable[Entry], most: int = MOST_ENTRIES, bullet: str = "") -> str:
    found = list(entries)
    shown = found[:most] + ([[f"and {len(found) - most:,} more, which --json lists"]] if len(found) > most else [])
    lines = [("    " if i else f"  {bullet}") + _flat(line) for entry in shown for i, line in enumerate(entry)]
    return "\n".join([f"{_flat(title)}:", *lines]) if lines else ""


def noise_line(noise: Noise) -> str:
    if noise.change is None:
        return f"Baseline: starts with this job and is frozen after {BASELINE_RUNS}; too few trials to tell drift yet."
    reading = "DRIFT" if noise.reading == "drift" else noise.reading
    size = counted(len(noise.baseline), "job") + (f" of {BASELINE_RUNS}" * (len(noise.baseline) < BASELINE_RUNS))
    outdated = " It predates an edit of the scenarios; --rebaseline moves it." if noise.outdated else ""
    return f"Against the baseline ({size}): {reading} ({figure(noise.change, '+')}).{outdated}"


def _cause(cause: Cause) -> Entry:
    where = [f"In: {listed(cause.scenarios)}"] if cause.scenarios else []
    return [f"[{cause.symptom}] {cause.summary}", *where, cause.advice]


def setup_lines(health: Health) -> Iterator[str]:
    yield from (f"scenario {name}: {edit}" for name, edits in health.changes.scenarios.items() for edit in edits)
    yield from health.changes.setup
    yield from (f"commit {commit}" for commit in health.commits)


def _breakdown(health: Health) -> Iterator[Entry]:
    """The worst scenarios first."""
    rows: dict[str, list[str]] = {}
    for pair in health.breakdown:
        rows.setdefault(pair.now.scenario, []).extend(_agent(pair))
    scores = health.job.scenario_scores()
    for scenario in sorted(rows, key=scores.__getitem__):
        yield [f"{scenario}: {figure(scores[scenario])}", *rows[scenario]]
    for scenario in dict.fromkeys(cell.scenario for cell in health.job.cells if cell.scenario not in rows):
        yield [f"{scenario}: not scored"]


def _agent(pair: Pair) -> Iterator[str]:
    now = pair.now
    if now.score is None:
        yield f"{now.agent}: {'stubbed' if now.stubbed else now.why or 'not scored'}"
        return
    was = f" ({figure(pair.change, '+')})" if pair.before and round(pair.change, 2) else ""
    facts = [
        f"{now.agent}: {figure(now.score)}{was}",
        "" if now.seconds is None else seconds(now.seconds),
        now.why or clip(now.error, 200),
        f"schema: {listed(now.schema_issues)}" if now.schema_issues else "",
        f"matched {listed(now.matched)}" if now.matched else "",
    ]
    yield "; ".join(filter(None, facts))
    if not (now.absence or now.error):
        yield from (f"- missed {miss.key}: {clip(miss.detail, 200)}" for miss in now.missed[:MOST_ENTRIES])


def _replies(health: Health) -> Iterator[Entry]:
    for pair in sorted(health.breakdown, key=lambda pair: pair.change):
        now, before = pair.now, pair.before
        if before and pair.dropped and (now.reply or before.reply):
            entry = [f"{now.scenario}, {now.agent}"]
            if now.input and now.input != before.input:
                entry += [f"input, last healthy: {before.input}", f"input, this job: {now.input}"]
            yield [*entry, f"last healthy: {before.reply or '(no reply)'}", f"this job: {now.reply or '(no reply)'}"]


def _moved(pair: Pair) -> Iterator[str]:
    """The fields of a reply that changed, or else the expectations that it newly missed."""
    old, new = _fields(pair.before.reply if pair.before else ""), _fields(pair.now.reply)
    if old and new:
        for key in old | new:
            if old.get(key) != new.get(key):
                yield f"{pair.now.agent}.{key} went from {old.get(key, 'nothing')} to {new.get(key, 'nothing')}"
    else:
        yield from (f"{pair.now.agent}.{miss.key}: {clip(miss.detail, 200)}" for miss in pair.new_misses)


def _fields(reply: str) -> dict[str, str]:
    try:
        return {key: clip(json.dumps(value, ensure_ascii=False), 120) for key, value in json.loads(reply).items()}
    except (ValueError, AttributeError, RecursionError):
        return {}


def _sparkline(trend: Trend) -> Iterator[str]:
    drawn = [point.score for point in trend.points[-JOBS_DRAWN:]]
    scores = [score for score in drawn if score is not None]
    if len(scores) < 2:
        return
    # Ten points at least fill the height, so that jitter does not look like a cliff.
    top, height = max(scores), max(max(scores) - min(scores), 10)
    bars = "".join("·" if s is None else BARS[-1 - round((top - s) / height * (len(BARS) - 1))] for s in drawn)
    yield f"{bars} (last {len(drawn)} jobs, between {figure(min(scores))} and {figure(top)})"


def trend_lines(trend: Trend) -> Iterator[str]:
    if trend.this_month is not None and trend.last_month is not None:
        yield f"Mean of the last 30 days: {figure(trend.this_month)}; of the 30 before: {figure(trend.last_month)}."
    for step in trend.steps[-3:]:
        levels = f"from {figure(step.before)} to {figure(step.after)}"
        yield f"Step change {levels} at {step.created:%Y-%m-%d %H:%M} UTC ({step.job}). Look for a deployment then."
    if fall := trend.decline:
        extent = f"{fall.points:.1f} points over {fall.jobs} jobs since {fall.since:%Y-%m-%d}"
        yield f"Slow decline: {extent}. See whether the expectations still fit how the agents behave."
