"""Checking assertions against a transcript. Every failure names the turn, and the steps that show it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agent_eval.core.outcomes import Capability
from agent_eval.core.text import clip
from agent_eval.core.transcript import Step, ToolCall, Transcript
from agent_eval.core.values import holds
from agent_eval.kinds.conversation.scenario import Assertion


class Event(NamedTuple):
    """A node that the agent entered, something that it said, or an action that it called."""

    kind: str
    text: str
    step: Step
    call: ToolCall | None = None

    def __str__(self) -> str:
        arguments = ", ".join(f"{key}={value!r}" for key, value in self.call.arguments.items()) if self.call else ""
        what = {"visited": self.text, "said": repr(self.text), "called": f"{self.text}({arguments})"}[self.kind]
        return f"turn {turn_of(self.step)}: {self.kind} {clip(what, 300)}"


def turn_of(step: Step) -> object:
    """The number of the caller's message that a step belongs to. 0 when the agent speaks first."""
    return (step.extra or {}).get("turn")


def events_of(transcript: Transcript) -> Iterator[Event]:
    for step in transcript.steps:
        nodes = (step.extra or {}).get("nodes")
        yield from (Event("visited", str(node), step) for node in (nodes if isinstance(nodes, list) else ()))
        if step.source == "agent" and step.message:
            yield Event("said", step.message, step)
        yield from (Event("called", call.function_name, step, call) for call in step.tool_calls or ())


def node_path(events: Sequence[Event]) -> str:
    return " > ".join(event.text for event in events if event.kind == "visited") or "none"


def checked(assertion: Assertion, events: Sequence[Event]) -> Capability:
    kind = "visited" if assertion.in_order else assertion.check.removeprefix("not_")
    end = next((i for i, event in enumerate(events) if event[:2] == ("visited", assertion.before)), len(events))
    looked_at = [event for event in events[:end] if event.kind == kind]
    matches = {subject: [e for e in looked_at if _matches(e, subject, assertion)] for subject in assertion.subjects}
    found = [event for event in looked_at if any(_matches(event, subject, assertion) for subject in matches)]
    shown: Sequence[Event]
    if assertion.check.startswith("not_"):
        fault, shown = f"{found[0]}{_too_early(assertion)}" if found else "", found
    elif assertion.in_order:
        fault, shown = _out_of_order(assertion.in_order, found)
    else:
        fault, shown = _missing(assertion, matches), found
    if not fault:
        return Capability(name=assertion.title, status="passed", steps=_steps(shown))
    # With nothing to point at, the nearest misses and the place where the agent stopped are the evidence.
    shown = shown or [event for event in looked_at if event.text in matches] or [*events[: end + 1][-1:]]
    message = f"{fault}. Nodes: {clip(node_path(events), 500)}"
    return Capability(
        name=assertion.title, status="failed", message=message, steps=_steps(shown), quotes=_quotes(shown)
    )


def _matches(event: Event, subject: str, assertion: Assertion) -> bool:
    if event.kind == "said":
        return subject.casefold() in event.text.casefold()
    return event.text == subject and (event.call is None or holds(event.call.arguments, assertion.arguments))


def _too_early(assertion: Assertion) -> str:
    return f", without having visited {assertion.before}" if assertion.before else ""


def _missing(assertion: Assertion, matches: dict[str, list[Event]]) -> str:
    for subject, found in matches.items():
        if not found:
            how = " with these arguments" * bool(assertion.arguments)
            return f"never {assertion.check} {subject!r}{how}" + f" before {assertion.before}" * bool(assertion.before)
        if assertion.times and len(found) != assertion.times:
            return f"{found[-1]}, making {len(found)} in all and not {assertion.times}"
    return ""


def _out_of_order(order: Sequence[str], visits: Sequence[Event]) -> tuple[str, Sequence[Event]]:
    """A node may be visited again, but never ahead of its place: verifying after a disclosure does not undo it."""
    reached = 0
    for visit in visits:
        if reached < len(order) and visit.text == order[reached]:
            reached += 1
        elif visit.text not in order[:reached]:
            return f"{visit} before {order[reached]}", [visit]
    return (
        f"never visited {order[reached]!r}" + " in its place" * bool(reached) if reached < len(order) else ""
    ), visits


def _steps(events: Sequence[Event]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(event.step.step_id for event in events))[:50]


def _quotes(events: Sequence[Event]) -> tuple[str, ...]:
    return tuple(map(str, events[:10]))
