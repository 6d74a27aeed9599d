"""The built-in scorers. Each gives the verdict that AgenticAssure's scorer of the same name gives."""

import json
from collections.abc import Iterator, Sequence

from pydantic import JsonValue

from agent_eval.agents.workers.patterns import PatternError, Patterns
from agent_eval.core.outcomes import Capability
from agent_eval.core.text import clip
from agent_eval.core.transcript import ToolCall, Transcript
from agent_eval.core.values import holds
from agent_eval.kinds.response.scenario import Response
from agent_eval.kinds.response.similarity import Embeddings

THRESHOLD = 0.7


def answer_of(transcript: Transcript) -> str:
    return transcript.steps[-1].message


def verdict(
    name: str, transcript: Transcript, passed: bool, message: str = "", score: float | None = None
) -> Capability:
    status = "passed" if passed else "failed"
    return Capability(name=name, status=status, message=message, score=score, steps=(len(transcript.steps),))


def quoted(value: object) -> str:
    return clip(json.dumps(value, ensure_ascii=False), 300)


def passfail(case: Response, transcript: Transcript) -> Capability:
    answer, expected = answer_of(transcript), case.expected_output
    faults = list(_tool_faults(case, list(transcript.tool_calls())))
    if not answer.strip():
        faults.append("the answer is empty")
    elif expected is not None and expected.lower() not in answer.lower():
        faults.append(f"{quoted(expected)} is not in the answer {quoted(answer)}")
    return verdict("passfail", transcript, not faults, "; ".join(faults))


def _tool_faults(case: Response, calls: Sequence[ToolCall]) -> Iterator[str]:
    wanted = {name: dict[str, JsonValue]() for name in case.expected_tools or ()} | (case.expected_tool_args or {})
    for name, arguments in wanted.items():
        made = [call for call in calls if call.function_name == name]
        if not made:
            others = ", ".join(dict.fromkeys(call.function_name for call in calls))
            yield f"{name} was not called" + (f" (called: {others})" if others else "")
        elif not any(holds(call.arguments, arguments) for call in made):
            found = " and ".join(quoted(call.arguments) for call in made[:3])
            yield f"{name} was called with {found}, not with {quoted(arguments)}"


def exact(case: Response, transcript: Transcript) -> Capability:
    answer, expected = answer_of(transcript), case.expected_output
    if expected is None:
        return verdict("exact", transcript, False, "there is no expected_output")
    loosely = case.metadata.get("exact_normalize", True)
    equal = answer.strip().lower() == expected.strip().lower() if loosely else answer == expected
    return verdict("exact", transcript, equal, "" if equal else f"expected {quoted(expected)}, got {quoted(answer)}")


def regex(case: Response, transcript: Transcript, patterns: Patterns) -> Capability:
    answer, pattern = answer_of(transcript), case.metadata.get("regex_pattern")
    if not isinstance(pattern, str):
        return verdict("regex", transcript, False, "metadata has no text under regex_pattern")
    try:
        found = patterns.search(pattern, answer) is not None
    except PatternError as error:
        return verdict("regex", transcript, False, str(error))
    return verdict("regex", transcript, found, "" if found else f"/{pattern}/ is not in the answer {quoted(answer)}")


def threshold_of(case: Response) -> float:
    value = case.metadata.get("similarity_threshold", THRESHOLD)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise case.error(f"{value!r} is no threshold", "Give a number from 0 to 1.", "metadata", "similarity_threshold")
    return value


def similarity(case: Response, transcript: Transcript, embeddings: Embeddings) -> Capability:
    if case.expected_output is None:
        return verdict("similarity", transcript, False, "there is no expected_output")
    score, threshold = embeddings.similarity(answer_of(transcript), case.expected_output), threshold_of(case)
    return verdict("similarity", transcript, score >= threshold, f"{score:.3f} against {threshold:g}", score)
