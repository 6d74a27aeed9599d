"""One question to an OpenAI-compatible endpoint."""

import json

from agent_eval.core.endings import Ending
from agent_eval.core.outcomes import Usage
from agent_eval.models.endpoint import ANTHROPIC, GOOGLE, OPENAI, Endpoint, Route, vendor_of
from agent_eval.models.faults import Fault
from agent_eval.models.reply import Question, Reply
from agent_eval.models.upstream import Call, Upstream, read
from agent_eval.models.waiting import Waits
from agent_eval.models.wires import chat
from agent_eval.models.wires.base import Answer, Json
from agent_eval.models.wires.reader import Reader

# Anthropic has no default of its own.
_ANTHROPIC_MAX_TOKENS = 8192


async def ask(upstream: Upstream, route: Route, endpoint: Endpoint, question: Question) -> Reply:
    body = json.dumps(_request(route, endpoint, question)).encode()
    url, waits = route.url("chat", "/chat/completions"), Waits()
    call = Call(route, url, route.credentials("chat"), body, waits, question.first, question.timeout)
    reader = Reader(chat, streamed=False)
    try:
        async with await upstream.send(call) as response:
            raw = b"".join([chunk async for chunk in read(response, route)])
        reader.feed(raw)
        reader.finish()
        if reader.answer.fault:
            raise reader.answer.fault
    except TimeoutError:
        upstream.budget.charge(route, route.model, None, (len(body), 0))
        return Reply.of(Answer(ending=Ending.TIMEOUT), Usage(), waits.seconds())
    except Fault as fault:
        if fault.ending is None:
            raise fault.error(route) from None
        return Reply(ending=fault.ending, reason=fault.detail, waited=waits.seconds())
    usage, _ = upstream.budget.charge(route, route.model, reader.tokens(), (len(body), reader.answer.size))
    calls = json.loads(raw)["choices"][0]["message"]["tool_calls"] if reader.answer.calls else None
    return Reply.of(reader.answer, usage, waits.seconds(), {"tool_calls": calls} if calls else None)


def _request(route: Route, endpoint: Endpoint, question: Question) -> Json:
    maker = vendor_of(route.model)
    # OpenAI's reasoning models reject the older name, which is the only one that some other servers read.
    limit = "max_completion_tokens" if maker is OPENAI else "max_tokens"
    request = {
        "model": route.model,
        "messages": [dict(message) for message in question.messages],
        "tools": [tool.declaration() for tool in question.tools] or None,
        "temperature": endpoint.temperature,
        limit: endpoint.max_tokens or (_ANTHROPIC_MAX_TOKENS if maker is ANTHROPIC else None),
        "reasoning_effort": endpoint.effort,
        # Google rejects fields that it does not know.
        "seed": None if question.seed is None or maker is GOOGLE else question.seed % 2**31,
    }
    return {key: value for key, value in request.items() if value is not None}
