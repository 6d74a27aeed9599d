import asyncio
import html
import json
from itertools import pairwise
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from agent_eval.models.endpoint import Route
from agent_eval.models.upstream import read
from agent_eval.models.watch import Watch
from agent_eval.models.wires import chat, gemini, messages, responses
from agent_eval.models.wires.reader import Reader
from tests.support.gateway_client import KEY
from tests.support.scripted_model import Request, Say
from tests.support.scripted_wires import RENDER

FORMATS = {"chat": chat, "responses": responses, "messages": messages, "gemini": gemini}
wires = st.sampled_from(sorted(FORMATS))
cuts = st.lists(st.integers(0, 1500))


def pieces(data, places):
    return [data[start:end] for start, end in pairwise([0, *sorted(places), None])]


@given(wires, st.text(), cuts, st.sampled_from(["\n", "\r\n"]))
def test_a_stream_reads_the_same_however_it_is_cut(wire, text, places, newline):
    request = Request("", {}, {"model": "m", "stream_options": {"include_usage": True}})
    events = [
        event if event == "[DONE]" else json.dumps(event, ensure_ascii=False)
        for event in RENDER[wire](request, Say(text), None)[1]
    ]
    reader = Reader(FORMATS[wire], streamed=True)
    for piece in pieces("".join(f": ping{newline}data: {event}{newline * 2}" for event in events).encode(), places):
        reader.feed(piece)
    reader.finish()
    assert (reader.answer.text, reader.answer.fault, reader.tokens().output_tokens) == (text, None, 50)


@given(st.lists(st.sampled_from([KEY, KEY[:5], "s", " "])), st.lists(st.integers(0, 100)))
def test_a_key_is_masked_across_chunks(parts, places):
    async def chunks():
        for piece in pieces("".join(parts).encode(), places):
            yield piece

    async def gather():
        response = SimpleNamespace(content=SimpleNamespace(iter_any=chunks))
        return b"".join([chunk async for chunk in read(response, Route("m", "", "", None, "V", KEY))])

    assert asyncio.run(gather()).decode() == "".join(parts).replace(KEY, "*" * len(KEY))


@given(st.text('ant"\\\n\t <&é😀', max_size=30), st.sampled_from([str, json.dumps, html.escape]))
def test_a_passage_is_seen_through_escaping(middle, escape):
    watch = Watch({"arm": [f"Use {middle} here"], "other": [f"Use {middle} there, too"]})
    watch.scan({"input": [{"text": escape(f"Rule: Use {middle} here.")}]})
    assert watch.seen == {"arm"}
