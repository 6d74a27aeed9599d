import gzip
import json
import re
import threading
from contextlib import closing

import pytest

from agent_eval.core.endings import Ending
from agent_eval.core.errors import FatalError, InfrastructureError, InputError, TransientError
from agent_eval.core.outcomes import Usage
from agent_eval.core.secrets import Secrets
from agent_eval.core.transcript import AgentInfo
from agent_eval.models.gateway import recorder
from agent_eval.models.prices import BudgetSpent
from agent_eval.models.providers import Providers
from tests.support.gateway_client import KEY, WIRES, ask, connect, connection, request, send
from tests.support.scripted_model import Call, Fail, Say, Shell, by_number, in_order

AGENT = AgentInfo(name="test")
every_wire = pytest.mark.parametrize("wire", WIRES)
both_ways = pytest.mark.parametrize("stream", [True, False])


def call_id(response):
    found = re.search(r'"((?:call|toolu)_[0-9a-f]{16})"', response.text)
    return found and found[1]


@every_wire
@both_ways
def test_every_api_gives_the_same_tokens_and_transcript(providers, model, endpoint, wire, stream):
    model.script = in_order(Shell("ls"), Shell("ls"), Say("All done."))
    with providers.gateway(endpoint, wire=wire) as session:
        results = []
        for output in ("one", "two", None):
            results.append((call_id(ask(session, wire, stream=stream, results=results)), output))
    assert session.usage == Usage(
        input_tokens=3000, cached_tokens=1800, output_tokens=150, cost_usd=session.usage.cost_usd
    )
    assert session.usage.cost_usd == pytest.approx(3 * (400 * 2.5 + 600 * 1.25 + 50 * 10) / 1e6) == providers.spent
    assert (session.error, session.ending, session.tools) == (None, None, {"bash"})
    transcript = session.transcript(AGENT)
    assert [step.source for step in transcript.steps] == ["user", "agent", "agent", "agent"]
    assert [call.arguments["command"] for call in transcript.tool_calls()] == ["ls", "ls"]
    for step, output in zip(transcript.steps[1:], ("one", "two"), strict=False):
        [result] = step.observation.results
        assert (result.source_call_id, result.content) == (step.tool_calls[0].tool_call_id, output)
    assert transcript.final_message == "All done."
    assert all("placeholder" not in str(seen.headers) for seen in model.requests)


@every_wire
def test_usage_that_is_not_reported_is_empty_but_still_spends_the_budget(providers, model, endpoint, wire):
    model.script = lambda request: Say("done", usage=False)
    with providers.gateway(endpoint, wire=wire) as session:
        ask(session, wire)
    assert session.usage == Usage()
    assert providers.spent > 0


def test_cost_follows_each_requests_model(providers, endpoint):
    with providers.gateway(endpoint) as session:
        ask(session, model="gpt-4o-mini")
    assert session.usage.cost_usd == pytest.approx((400 * 0.15 + 600 * 0.075 + 50 * 0.6) / 1e6)
    with providers.gateway(endpoint) as session:
        ask(session, model="home-made")
    assert (session.usage.input_tokens, session.usage.cost_usd) == (1000, None)


def test_a_stream_is_not_buffered_and_ends_with_the_session(providers, model, endpoint):
    model.script = lambda request: Say("a long answer", gap=30)
    with providers.gateway(endpoint) as session:
        client = connection(session)
        path, body = request("messages")
        client.request("POST", path, json.dumps(body))
        assert client.getresponse().readline() == b"event: message_start\n"
    client.close()
    assert (session.usage.input_tokens, session.error) == (1000, None)


@pytest.mark.parametrize(
    "path",
    [
        "/v1/files",
        "/v1/messages/batches",
        "/v1/responses/resp_1",
        "/v1/chat/completions/../../files",
        "/v1/chat/completions%2f..%2ffiles",
        "//other.invalid/v1/messages",
        "/v1beta/models/../files:generateContent",
        "/v1beta/models/a%2Fb:generateContent",
        "/v1beta/models/m:batchGenerateContent",
    ],
)
def test_only_model_endpoints_are_forwarded(providers, model, endpoint, path):
    with providers.gateway(endpoint) as session:
        assert send(session, path, {}).status == 404
        assert send(session, "/v1/chat/completions", method="GET").status == 404
    assert not model.requests


def test_only_known_headers_and_queries_are_forwarded(providers, model, endpoint):
    headers = {"anthropic-beta": "b", "x-http-method-override": "GET", "x-api-key": "placeholder"}
    with providers.gateway(endpoint) as session:
        send(session, "/v1/messages?beta=true&key=other", request("messages")[1], headers)
    [seen] = model.requests
    assert (seen.path, seen.headers["anthropic-beta"], seen.key) == ("/v1/messages?beta=true", "b", KEY)
    assert "x-http-method-override" not in seen.headers


@pytest.mark.parametrize("body", ["", "[1]", "{", '{"tools": [{"type": 3}]}', "[" * 100_000])
def test_a_malformed_request_is_refused_and_harms_nothing(providers, endpoint, body):
    with providers.gateway(endpoint) as session:
        assert send(session, "/v1/messages", body).status == 400
        with connect(session) as junk:
            junk.sendall(b"\x16\x03\x01 not http\r\n\r\n")
            assert b" 400 " in junk.recv(100)
        assert ask(session).status == 200
    assert session.error is None


def test_large_and_compressed_requests_pass(providers, model, endpoint):
    path, body = request("chat", "word " * 600_000)
    with providers.gateway(endpoint) as session:
        assert send(session, path, gzip.compress(json.dumps(body).encode()), {"content-encoding": "gzip"}).status == 200
    assert model.requests[0].body["messages"] == body["messages"]


LINK = "https://hosted.invalid/a"
HOSTED = {
    "chat": {
        "web_search_options": {"hosted": 1},
        "plugins": [{"id": "hosted"}],
        "messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": LINK}}]}],
    },
    "responses": {
        "tools": [{"type": "web_search", "hosted": 1}, {"type": "mcp", "server_url": LINK}, {"type": "hosted_later"}],
        "tool_choice": {"type": "web_search", "hosted": 1},
        "input": [
            {"type": "additional_tools", "tools": [{"type": "namespace", "name": "n", "tools": [{"type": "hosted"}]}]},
            {"role": "user", "content": [{"type": "input_file", "file_url": LINK}]},
        ],
    },
    "messages": {
        "tools": [{"type": "web_search_20250305", "name": "hosted"}, {"type": "web_fetch_20250910", "name": "hosted"}],
        "mcp_servers": [{"url": LINK}],
        "messages": [{"role": "user", "content": [{"type": "document", "source": {"type": "url", "url": LINK}}]}],
    },
    "gemini": {
        "tools": [{"googleSearch": {"hosted": 1}}, {"url_context": {"hosted": 1}}],
        "contents": [{"role": "user", "parts": [{"fileData": {"fileUri": LINK}}]}],
    },
}


@every_wire
@pytest.mark.parametrize("open_network", [False, True])
def test_hosted_tools_are_stripped_unless_the_network_is_open(providers, model, endpoint, wire, open_network):
    path, body = request(wire, f"Read {LINK.replace('hosted', 'plain')}")
    for key, value in HOSTED[wire].items():
        body[key] = body[key] + value if key in body else value
    with providers.gateway(endpoint, open_network=open_network) as session:
        assert send(session, path, body).status == 200
        assert ask(session, model="gpt-4o-search-preview").status == (200 if open_network else 403)
    seen = model.requests[0]
    assert json.dumps(seen.body).count("hosted") == (json.dumps(body).count("hosted") if open_network else 0)
    assert "bash" in seen.tools
    assert "plain.invalid" in seen.text


def test_an_address_in_a_tool_call_is_only_text(providers, model, endpoint):
    path, body = request("messages", results=[("a", LINK)])
    body["messages"][1]["content"][0]["input"] = {"url": LINK}
    with providers.gateway(endpoint) as session:
        send(session, path, body)
    assert model.requests[0].body == body


@pytest.mark.parametrize("step", [Say(f"{KEY} {KEY}", headers={"request-id": KEY}), Fail(400, f"bad {KEY}")])
def test_the_key_never_comes_back(providers, model, endpoint, step):
    model.script = lambda request: step
    with providers.gateway(endpoint) as session:
        response = ask(session)
    assert "*" * len(KEY) in response.text
    assert KEY not in f"{response.text}{response.headers}{session.error}{session.transcript(AGENT)}"


def test_a_subscription_token_passes_through(providers, model, endpoint):
    with providers.gateway(endpoint, wire="messages", subscription="MY_TOKEN") as session:
        assert send(session, *request("messages"), {"authorization": f"Bearer {KEY}"}).status == 200
        assert ask(session, "messages").status == 401
    assert "MY_TOKEN" in str(session.error)


@pytest.mark.parametrize(
    ("failure", "kind", "words"),
    [
        (Fail(401), FatalError, "TEST_KEY"),
        (Fail(404), FatalError, "gpt-4o"),
        (Fail(429, code="insufficient_quota"), InfrastructureError, "quota"),
        (Fail(429, headers={"retry-after": "0.1"}), TransientError, "rate limited"),
    ],
)
def test_a_hopeless_fault_stops_the_agent_at_once(providers, model, endpoint, failure, kind, words):
    model.script, stop = by_number(failure, Say("done")), threading.Event()
    with providers.gateway(endpoint, on_stop=stop.set) as session:
        ask(session)
        assert stop.wait(5)
        assert ask(session).status == 400
    assert (type(session.error), len(model.requests)) == (kind, 1)
    assert words in str(session.error)


def test_later_faults_are_waited_out_unseen(providers, model, endpoint):
    model.script = by_number(Say("a"), Fail(429, headers={"retry-after": "0.2"}), Fail(529), Say("b"))
    with providers.gateway(endpoint, max_turns=2) as session:
        assert [ask(session).status, ask(session).status] == [200, 200]
    assert (session.error, session.usage.input_tokens) == (None, 2000)
    assert session.waited() >= 0.19


def test_an_agent_that_gives_up_during_a_pause_has_not_failed(providers, model, endpoint):
    model.script = by_number(Say("a"), Fail(429, headers={"retry-after": "60"}))
    with providers.gateway(endpoint) as session, closing(connection(session)) as client:
        ask(session)
        client.request("POST", "/v1/chat/completions", json.dumps(request("chat")[1]))
        while not session.waited():
            model.closed.wait(0.01)
    assert isinstance(session.error, TransientError)


@every_wire
@pytest.mark.parametrize("failure", [Fail(500), Say("half an answer", cut=True)])
def test_an_outage_is_an_error_unless_the_agent_recovers(providers, model, endpoint, wire, failure):
    model.script = by_number(failure, failure, Say("done"))
    with providers.gateway(endpoint) as session:
        ask(session, wire)
    assert isinstance(session.error, TransientError)
    with providers.gateway(endpoint) as session:
        ask(session, wire)
        ask(session, wire)
    assert session.error is None
    assert [step.message for step in session.transcript(AGENT).steps] == ["Fix it.", "done"]


def test_a_fault_of_the_gateways_own_is_not_the_agents_failure(providers, endpoint, monkeypatch):
    monkeypatch.setattr(recorder, "CAPACITY", None)
    with providers.gateway(endpoint) as session:
        assert ask(session).status == 500
    assert "the gateway failed" in str(session.error)


def test_a_lasting_outage_stops_the_agent(providers, model, endpoint):
    model.script, stop = by_number(Fail(503)), threading.Event()
    with providers.gateway(endpoint, on_stop=stop.set) as session:
        assert [ask(session).status for _ in range(4)] == [503, 503, 503, 400]
    assert stop.is_set()
    assert isinstance(session.error, TransientError)


@every_wire
@pytest.mark.parametrize(
    ("step", "ending"),
    [
        (Fail(400, "prompt is too long: 300000 tokens"), Ending.LIMIT),
        (Say("I will not.", stop="refusal"), Ending.REFUSED),
        (Fail(400, "tools.3.input_schema is invalid"), Ending.CRASHED),
    ],
)
def test_what_a_treatment_could_cause_is_the_agents_failure(providers, model, endpoint, wire, step, ending):
    model.script = lambda request: step
    with providers.gateway(endpoint) as session:
        ask(session, wire)
    assert (session.ending, session.error) == (ending, None)


def test_an_agent_cannot_stop_the_run_by_asking_for_another_model(providers, model, endpoint):
    model.script = lambda request: Say("done") if request.model == "gpt-4o" else Fail(404)
    with providers.gateway(endpoint) as session:
        assert [ask(session, model=name).status for name in ("gpt-4o", "other", "gpt-4o")] == [200, 404, 200]
    assert (session.ending, session.error) == (None, None)


@pytest.mark.parametrize("limit", [{"max_turns": 2}, {"max_cost": 0.003}])
def test_a_trials_own_limit_is_a_failure(providers, model, endpoint, limit):
    with providers.gateway(endpoint, **limit) as session:
        assert [ask(session).status for _ in range(2)] == [200, 200]
    assert session.ending is None
    stop = threading.Event()
    with providers.gateway(endpoint, on_stop=stop.set, **limit) as session:
        assert [ask(session).status for _ in range(3)] == [200, 200, 400]
    assert (session.ending, session.error, stop.is_set(), len(model.requests)) == (Ending.LIMIT, None, True, 4)


def test_side_calls_are_neither_turns_nor_steps(providers, model, endpoint):
    model.script = in_order(Say("done"))
    with providers.gateway(endpoint, max_turns=1) as session:
        asked = [ask(session, "chat", "Title?", tools=()), ask(session), ask(session, "chat", "Sum up", tools=())]
        assert send(session, "/v1/messages/count_tokens", request("messages")[1]).status == 200
    assert [response.status for response in asked] == [200] * 3
    assert [step.message for step in session.transcript(AGENT).steps] == ["Fix it.", "done"]
    assert session.usage.input_tokens == 3000


def test_the_runs_budget_is_an_error_whichever_model_is_asked_for(endpoint):
    with Providers(Secrets(), max_cost=1, spent=0.999) as providers, providers.gateway(endpoint) as session:
        assert [ask(session, model="unpriced").status for _ in range(2)] == [200, 400]
        assert providers.exhausted
        assert (type(session.error), session.ending) == (BudgetSpent, None)


def test_a_cost_limit_needs_a_price(providers, endpoint):
    with pytest.raises(InputError, match="no price"):
        providers.ready(endpoint.model_copy(update={"model": "home-made"}), wire="chat", max_cost=1)


@every_wire
def test_watched_passages_are_seen_late_and_escaped(providers, endpoint, wire):
    watch = {"guide": ["absent", 'Raise "PortError" for\nnaïve <input>.'], "other": ["Use tabs."], "empty": [" "]}
    output = json.dumps({"file": 'Raise  "PortError"\r\n  for naïve &lt;input&gt;.'})
    with providers.gateway(endpoint, watch=watch) as session:
        ask(session, wire)
        assert not session.seen
        ask(session, wire, results=[("a", output)])
    assert session.seen == {"guide"}


@every_wire
def test_a_subagents_steps_are_marked(providers, model, endpoint, wire):
    model.script = by_number(Call("bash", {"prompt": "Look around."}), Shell("ls"), Say("Nothing."), Say("Finished."))
    with providers.gateway(endpoint) as session:
        task = call_id(ask(session, wire))
        inner = call_id(ask(session, wire, "Look around."))
        ask(session, wire, "Look around.", results=[(inner, "a.py")])
        ask(session, wire, results=[(task, "Nothing.")])
    steps = session.transcript(AGENT).steps
    assert [step.extra for step in steps] == [None, None, *[{"subagent": 1}] * 3, None]
    assert [step.observation.results[0].content for step in steps if step.tool_calls] == ["Nothing.", "a.py"]


def test_a_subagent_that_copies_its_parent_and_speaks_last_does_not_give_the_final_message(providers, model, endpoint):
    model.script = by_number(Say("Finished."), Say("Late."))
    with providers.gateway(endpoint) as session:
        ask(session, "responses")
        send(session, *request("responses"), {"thread-id": "2", "x-codex-parent-thread-id": "1"})
    transcript = session.transcript(AGENT)
    assert [step.message for step in transcript.steps if step.extra] == ["Fix it.", "Late."]
    assert transcript.final_message == "Finished."


def test_a_long_transcript_is_cut_short_and_keeps_its_final_message(providers, model, endpoint, monkeypatch):
    monkeypatch.setattr(recorder, "CAPACITY", 5000)
    model.script = in_order(*[Shell("ls")] * 9, Say("Finished \ud83d."))
    with providers.gateway(endpoint) as session:
        results = []
        for _ in range(10):
            results.append((call_id(ask(session, results=results)), "x" * 1000))
    transcript = session.transcript(AGENT)
    assert (transcript.extra, transcript.final_message) == ({"cut_short": True}, "Finished ?.")
    assert len(transcript.model_dump_json()) < 7000
