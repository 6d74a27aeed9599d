"""Whether a trial's treatment was delivered and used, and whether the trial saw another arm's."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import dropwhile
from typing import NamedTuple

from agent_eval.agents.coding.driver import Setting, Task
from agent_eval.agents.coding.passages import Part, is_distinctive, parts_of, standing_in, texts_in
from agent_eval.agents.coding.program import Program, Traces
from agent_eval.core.once import Once
from agent_eval.core.pins import fingerprint
from agent_eval.core.text import Capture
from agent_eval.core.transcript import Transcript

WHOLE = 0.8
"""The share of a text's passages at which it has arrived. One or two may be in the agent's own prompt as well."""
MOSTLY = 0.5
"""The share beyond which an arm has seen a text that it should lack."""

_PROSE = r'find "$HOME" . -type f \( -name "*.md" -o -name "*.toml" \) -exec cat {} +'


class Uptake(NamedTuple):
    delivered: bool | None = None
    used: bool | None = None
    saw: tuple[str, ...] = ()


class _Watched(NamedTuple):
    own: list[Part]
    foreign: list[tuple[str, tuple[str, ...]]]
    """Another arm, and passages of one of its texts."""


class Lookout:
    def __init__(self, setting: Setting, program: Program) -> None:
        self._setting = setting
        self._store = setting.resources.store
        self._program = program
        self._common: Once[tuple[str, str], set[str]] = Once()
        self._watched: Once[tuple[str, str, str], _Watched] = Once()
        self._on_disk: Once[str, set[str]] = Once()

    def watch(self, task: Task) -> Mapping[str, Sequence[str]]:
        """What the gateway is to look for, each under its own text."""
        own, foreign = self._watching(task)
        texts = [*(part.listing + part.body for part in own), *(passages for _, passages in foreign)]
        texts.append(tuple(traces.listing for traces in self._servers(task)))
        return {passage: [passage] for passages in texts for passage in passages}

    def uptake(
        self, task: Task, seen: Collection[str], tools: Collection[str], transcript: Transcript, *, whole: bool
    ) -> Uptake:
        """Without the `whole` trial, what has not been used yet might still have been."""
        own, foreign = self._watching(task)
        signs = [_signs(part, seen) for part in own]
        signs += [_server_signs(traces, seen, tools, transcript) for traces in self._servers(task)]
        arrivals = [arrived for arrived, _ in signs if arrived is not None]
        uses = [used for _, used in signs if used is not None]
        leaks = (arm for arm, passages in foreign if self._leaked(passages, seen, task, transcript))
        return Uptake(
            delivered=all(arrivals) if arrivals else None,
            used=True if any(uses) else False if uses and whole else None,
            saw=tuple(dict.fromkeys(leaks)),
        )

    @cached_property
    def _parts(self) -> dict[str, list[Part]]:
        return {name: list(parts_of(arm, self._store)) for name, arm in self._setting.arms.items()}

    @cached_property
    def _passages(self) -> set[str]:
        return {passage for parts in self._parts.values() for part in parts for passage in part.listing + part.body}

    def _watching(self, task: Task) -> _Watched:
        def common() -> set[str]:
            shared = standing_in([task.prompt, self._setting.agent.command or ""], self._passages)
            return shared | standing_in(texts_in([task.fixture], self._store), self._passages)

        scenario = task.fixture.hash, task.prompt
        return self._watched.get(
            (*scenario, task.arm), lambda: self._choose(task.arm, self._common.get(scenario, common))
        )

    def _choose(self, arm: str, common: set[str]) -> _Watched:
        """Only passages that tell arms apart."""
        treatment = self._setting.arms[arm]
        own = [part.only(lambda passage: passage not in common) for part in self._parts[arm]]
        unasked = [passage for part in own for passage in (part.body if part.kind == "instructions" else part.listing)]
        repeated = standing_in(["\n".join(unasked)], (passage for part in own for passage in part.body))
        own = [_without(repeated, part).sampled() for part in own]
        if treatment.setup or treatment.mcp:
            # What these bring is not known beforehand, and may rightly be the text of another arm.
            return _Watched(own, [])
        held = [*texts_in(fingerprint(treatment)[1], self._store), *treatment.env.values()]
        held += ["\n".join(part.listing) for part in self._parts[arm]]
        telling = set(filter(is_distinctive, self._passages - common - standing_in(held, self._passages)))
        others = [
            (name, part.only(telling.__contains__).sampled()) for name in self._parts for part in self._parts[name]
        ]
        return _Watched(own, [(name, text) for name, part in others for text in (part.listing, part.body) if text])

    def _servers(self, task: Task) -> list[Traces]:
        return list(filter(None, map(self._program.traces, self._setting.arms[task.arm].mcp)))

    def _leaked(self, passages: Sequence[str], seen: Collection[str], task: Task, transcript: Transcript) -> bool:
        """Text that the agent neither fetched nor had in a file is part of its own prompts."""
        if _share(passages, seen) <= MOSTLY:
            return False
        on_disk = self._on_disk.get(task.image.id, lambda: standing_in([_prose_of(task)], self._passages))
        return _share(passages, {*seen} & (on_disk | standing_in(_fetched(transcript), passages))) > MOSTLY


def _without(repeated: set[str], part: Part) -> Part:
    """A sentence that the model is shown anyway is no sign of a skill being loaded."""
    if part.kind != "on demand":
        return part
    return part._replace(body=tuple(passage for passage in part.body if passage not in repeated))


def _share(passages: Sequence[str], seen: Collection[str]) -> float:
    return sum(passage in seen for passage in passages) / max(len(passages), 1)


def _signs(part: Part, seen: Collection[str]) -> tuple[bool | None, bool | None]:
    """Whether it arrived, and whether it was used."""
    listed, read = (_share(passages, seen) >= WHOLE if passages else None for passages in (part.listing, part.body))
    if part.kind == "on demand":
        return read or listed, read
    # A file that the agent did not care to open has arrived all the same.
    return read if part.kind == "instructions" else read or None, None


def _server_signs(
    traces: Traces, seen: Collection[str], tools: Collection[str], transcript: Transcript
) -> tuple[bool, bool]:
    offered = traces.listing in seen or any(tool.startswith(traces.prefixes) for tool in tools)
    called = (
        call.function_name.startswith(traces.prefixes) or (traces.call and traces.call in str(call.arguments))
        for call in transcript.tool_calls()
    )
    return offered, offered and any(called)


def _fetched(transcript: Transcript) -> Iterator[str]:
    """What came to the model in answer to its own actions."""
    for step in dropwhile(lambda step: step.source != "agent", transcript.steps):
        yield from (result.content or "" for result in (step.observation.results if step.observation else ()))
        if step.source == "user" and not step.extra:
            yield step.message


def _prose_of(task: Task) -> str:
    """The instructions, skills and sub-agents that the arm starts with, wherever its image has put them."""
    text = Capture(64 << 20)
    with task.backend.start(task.image, task.limits) as sandbox:
        sandbox.run(_PROSE, timeout=120, stdout=text.write)
    return text.text()
