"""The answers of models and services."""

import json
import re
import time
from typing import Any, NamedTuple

from agent_eval.agents.workers.inside import plain
from agent_eval.core.endings import Ending
from agent_eval.core.errors import TransientError
from agent_eval.core.outcomes import Usage
from agent_eval.kinds.chain.definition import Member
from agent_eval.kinds.chain.expectations import as_text
from agent_eval.kinds.chain.schemas import json_schema, worded
from agent_eval.models.providers import Providers

_FENCED = re.compile(r"```\w*\n(.*)```", re.DOTALL)


class Answer(NamedTuple):
    ending: Ending
    output: Any = None
    reason: str = ""
    seconds: float = 0
    usage: Usage | None = None


def ask_model(providers: Providers, member: Member, given: Any, timeout: float, seed: int, first: bool) -> Answer:
    fields = ", ".join(f'"{key}" ({worded(kind)})' for key, kind in (member.yields or {}).items())
    form = "Reply with one JSON object and nothing else." + (f" Its keys: {fields}." if fields else "")
    messages = [
        {"role": "system", "content": f"{member.prompt or ''}\n\n{form}".strip()},
        {"role": "user", "content": as_text(given)},
    ]
    start, shape = time.monotonic(), json_schema(member.yields or {})
    reply = providers.chat(member.endpoint, messages, timeout=timeout, seed=seed, first=first, shape=shape)
    seconds = max(0, time.monotonic() - start - reply.waited)
    return Answer(reply.ending, parsed(reply.text), reply.reason, seconds, reply.usage)


def from_service(name: str, posted: Answer) -> Answer:
    """Only an outage is not the agent's failure: a refusal may well be due to what the chain sent."""
    if posted.ending is not Ending.FINISHED:
        return posted
    if "transient" in posted.output:
        raise TransientError(f"{name}: {posted.output['transient']}", "Start the service, or stub the agent.")
    if "reply" in posted.output:
        return posted._replace(output=posted.output["reply"])
    return Answer(Ending.RAISED, reason=next(iter(posted.output.values())), seconds=posted.seconds)


def parsed(text: str) -> Any:
    """The JSON that a text is, alone or in a code fence. Any other text stays text."""
    fenced = _FENCED.fullmatch(text.strip())
    try:
        return plain(json.loads(fenced[1] if fenced else text))
    except (ValueError, RecursionError):
        return text
