"""Running the user's own scorers, each in workers of its own."""

import json
from typing import Any

from agent_eval.agents.own.code import PinnedCode
from agent_eval.agents.workers.worker import IMPORT_SECONDS, Setup
from agent_eval.core.endings import Ending
from agent_eval.core.errors import InfrastructureError, InputError
from agent_eval.core.once import Once
from agent_eval.core.outcomes import Attempt, Capability
from agent_eval.core.transcript import Transcript
from agent_eval.kinds.response.scenario import OwnScorer, Response
from agent_eval.kinds.response.scorers import answer_of, quoted, verdict
from agent_eval.spec.store import Store

SECONDS = 120

_HOSTED = "agent_eval.agents.own.hosted_scorers"
_TOLD = {"name", "description", "input", "expected_output", "expected_tools", "expected_tool_args"}
_TOLD |= {"tags", "metadata", "scorers", "timeout_seconds"}


class OwnScorers:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._code: Once[OwnScorer, PinnedCode] = Once()

    def require(self, name: str, scorer: OwnScorer) -> None:
        found = self._call("find", name, scorer, timeout=IMPORT_SECONDS)
        if found.ending is not Ending.FINISHED:
            remedy = "Name a function or a class with score(scenario, result), or register it when it is imported."
            raise InputError(f"cannot use the scorer '{name}': {found.reason}", remedy)

    def score(self, name: str, case: Response, attempt: Attempt, transcript: Transcript) -> tuple[Capability, Any]:
        """The verdict and its details. A scorer that fails on an answer fails it, as the answer may be the cause."""
        scenario = {"id": case.name, **case.model_dump(mode="json", include=_TOLD)}
        result = self._call("score", name, case.own_scorers[name], scenario, _result(attempt, transcript))
        if result.ending is not Ending.FINISHED:
            return verdict(name, transcript, False, f"the scorer failed: {result.reason}"), None
        passed, score = result.value["passed"], result.value.get("score")
        if not isinstance(passed, bool) or not (score is None or (isinstance(score, int | float) and 0 <= score <= 1)):
            remedy = "Return True or False, or a result with `passed` and a `score` from 0 to 1. Then regrade the run."
            raise InfrastructureError(f"the scorer '{name}' gave no verdict: {quoted(result.value)}", remedy)
        message = str(result.value.get("explanation") or "")
        return verdict(name, transcript, passed, message, score), result.value.get("details")

    def close(self) -> None:
        for code in self._code.made().values():
            code.close()

    def _call(self, what: str, name: str, scorer: OwnScorer, *arguments: object, timeout: float = SECONDS) -> Any:
        target = name if scorer.registered else scorer.load[0]
        pool = self._code.get(scorer, lambda: PinnedCode(self._store, scorer.code, Setup(build=scorer.load))).pool()
        return pool.call(f"{_HOSTED}:{what}", target, scorer.registered, *arguments, timeout=timeout)


def _result(attempt: Attempt, transcript: Transcript) -> dict[str, Any]:
    observed = [result for step in transcript.steps if step.observation for result in step.observation.results]
    calls = [
        {"name": call.function_name, "arguments": call.arguments, "result": _loaded(result.content)}
        for call, result in zip(transcript.tool_calls(), observed, strict=True)
    ]
    usage, notes = attempt.usage, transcript.extra or {}
    tokens = {"prompt_tokens": usage.input_tokens or 0, "completion_tokens": usage.output_tokens or 0}
    return {
        "output": answer_of(transcript),
        "tool_calls": calls,
        "token_usage": None if usage.input_tokens is None and usage.output_tokens is None else tokens,
        "latency_ms": notes.get("latency_ms") or (attempt.seconds or 0) * 1000,
        "reasoning_trace": notes.get("reasoning_trace"),
        "raw_response": notes.get("raw_response"),
    }


def _loaded(content: str | None) -> Any:
    try:
        return json.loads(content or "null")
    except ValueError:  # A secret in it was masked.
        return content
