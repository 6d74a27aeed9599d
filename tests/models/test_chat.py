import socket
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import ValidationError

from agent_eval.core.endings import Ending
from agent_eval.core.errors import FatalError, InfrastructureError, InputError, TransientError
from agent_eval.core.secrets import Secrets
from agent_eval.models import waiting
from agent_eval.models.endpoint import Endpoint, resolve
from agent_eval.models.prices import BudgetSpent
from agent_eval.models.providers import Providers
from agent_eval.models.reply import Tool
from tests.support.gateway_client import KEY
from tests.support.scripted_model import Call, Fail, Say, ScriptedModel, by_number

HELLO = [{"role": "user", "content": "Hello"}]
LIMITED = Fail(429, headers={"retry-after": "0.1"})


def test_a_reply_has_text_calls_and_cost(providers, model, endpoint):
    model.script = by_number(Call("look", {"at": "é"}), Say("Seen."))
    endpoint = endpoint.model_copy(update={"temperature": 0, "max_tokens": 9, "effort": "low"})
    reply = providers.chat(endpoint, HELLO, tools=[Tool("look")], timeout=5, seed=3)
    [call] = reply.tool_calls
    assert (call.function_name, call.arguments) == ("look", {"at": "é"})
    result = {"role": "tool", "tool_call_id": call.tool_call_id, "content": "a cat"}
    assert providers.chat(endpoint, [*HELLO, reply.message, result], timeout=5).text == "Seen."
    first, second = model.requests
    assert (
        first.body.items()
        >= {"temperature": 0, "max_completion_tokens": 9, "reasoning_effort": "low", "seed": 3}.items()
    )
    assert second.body["messages"][1]["tool_calls"][0]["id"] == call.tool_call_id
    assert providers.spent == pytest.approx(2 * reply.usage.cost_usd) == pytest.approx(0.0045)


@pytest.mark.parametrize(
    ("fields", "wire", "url", "variable"),
    [
        ({"model": "gpt-5"}, None, "https://api.openai.com/v1/X", "OPENAI_API_KEY"),
        ({"model": "claude-x"}, None, "https://api.anthropic.com/v1/X", "ANTHROPIC_API_KEY"),
        ({"model": "gemini-x"}, "chat", "https://generativelanguage.googleapis.com/v1beta/openai/X", "GEMINI_API_KEY"),
        ({"model": "default"}, "messages", "https://api.anthropic.com/X", "ANTHROPIC_API_KEY"),
        ({"model": "gpt-5", "base_url": "http://localhost:1"}, None, "http://localhost:1/v1/X", None),
        ({"model": "m", "base_url": "${HOST}/ai/?v=1"}, "responses", "http://localhost:2/ai/X?v=1", "OPENAI_API_KEY"),
        ({"model": "m", "base_url": "${HOST}/v1"}, "gemini", "http://localhost:2/X", "GEMINI_API_KEY"),
    ],
)
def test_address_and_key_follow_from_the_endpoint(monkeypatch, fields, wire, url, variable):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.setenv(name, f"value-of-{name}\r\n")
    monkeypatch.setenv("HOST", "http://localhost:2")
    route = resolve(Endpoint(**fields), Secrets(), wire)
    assert (route.url(wire or "chat", "/X"), route.key) == (url, variable and f"value-of-{variable}")


@pytest.mark.parametrize(
    ("written", "wire", "words"),
    [
        ("claude-sonnet-4-5", None, "ANTHROPIC_API_KEY"),
        ({"model": "m", "base_url": "http://localhost:1", "api_key_env": "NOT_SET"}, None, "NOT_SET"),
        ({"model": "m", "base_url": "${TEST_KEY}"}, None, "usable address"),
        ("llama3", None, "base_url"),
        ("sonnet", None, "only Claude Code knows"),
        ("gpt-5", "messages", "does not serve"),
        ({"model": "gpt-5", "temperature": 0}, "chat", "temperature"),
        ("local:a/b", "chat", "coding agent"),
    ],
)
def test_an_unusable_endpoint_is_refused_before_spending(providers, written, wire, words):
    with pytest.raises(InputError, match=words) as raised:
        providers.ready(Endpoint.model_validate(written), wire=wire)
    assert KEY not in str(raised.value)


@pytest.mark.parametrize(
    "fields", [{"base_url": "localhost:1"}, {"base_url": "http://a:b@localhost"}, {"api_key_env": KEY}]
)
def test_credentials_and_half_addresses_are_not_accepted(fields):
    with pytest.raises(ValidationError):
        Endpoint(model="m", **fields)


@pytest.mark.parametrize(
    ("failure", "kind", "words"),
    [
        (Fail(401, f"bad key {KEY}"), FatalError, "TEST_KEY"),
        (Fail(400, "API key not valid. Please pass a valid API key."), FatalError, "TEST_KEY"),
        (Fail(404), FatalError, "gpt-4o"),
        (Fail(400, "Your credit balance is too low"), InfrastructureError, "quota"),
        (Fail(429, headers={"retry-after": "86400"}), InfrastructureError, "quota"),
        (Fail(429, "You exceeded your current quota", "RESOURCE_EXHAUSTED"), TransientError, "rate limited"),
        (Fail(503, "\x1b[2Jdown"), TransientError, r"\\x1b\[2Jdown"),
        (Fail(400, "Unsupported parameter"), InfrastructureError, "Unsupported"),
        (Fail(307, headers={"location": "/v1/elsewhere"}), InfrastructureError, "307"),
    ],
)
def test_provider_faults_are_errors(providers, model, endpoint, failure, kind, words):
    model.script = by_number(failure)
    with pytest.raises(kind, match=words) as raised:
        providers.chat(endpoint, HELLO, timeout=5)
    assert (raised.type, len(model.requests)) == (kind, 1)
    assert KEY not in str(raised.value)


@pytest.mark.parametrize(
    ("step", "ending"),
    [
        (Fail(400, code="context_length_exceeded"), Ending.LIMIT),
        (Say("half", stop="length"), Ending.LIMIT),
        (Say("", stop="refusal"), Ending.REFUSED),
        (Say("late", delay=30), Ending.TIMEOUT),
    ],
)
def test_the_agents_own_failures_are_endings(providers, model, endpoint, step, ending):
    model.script = by_number(step)
    reply = providers.chat(endpoint, HELLO, timeout=0.2 if step.delay else 5)
    assert reply.ending is ending
    assert reply.reason


def test_a_server_that_is_down_is_transient(providers):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(TransientError, match="ConnectionRefused"):
            providers.chat(
                Endpoint(model="m", base_url=f"http://127.0.0.1:{unused.getsockname()[1]}"), HELLO, timeout=5
            )


def test_a_long_rate_limit_costs_one_attempt_and_no_time(model, endpoint):
    model.script, said = by_number(*[LIMITED] * 14, Say("done")), []
    with Providers(Secrets(), say=said.append) as providers:
        with pytest.raises(TransientError):
            providers.chat(endpoint, HELLO, timeout=1)
        reply = providers.chat(endpoint, HELLO, timeout=1)
    assert (reply.text, len(said)) == ("done", 1)
    assert reply.waited > 1


def test_an_endless_rate_limit_is_transient(providers, model, endpoint, monkeypatch):
    monkeypatch.setattr(waiting, "PATIENCE", 0.15)
    model.script = by_number(LIMITED)
    with pytest.raises(TransientError):
        providers.chat(endpoint, HELLO, timeout=5, first=False)
    assert len(model.requests) > 1


@pytest.mark.parametrize(
    ("header", "body", "seconds"),
    [
        ("2.5", b"", 2.5),
        ("", b'{"retryDelay": "7s"}', 7),
        ("soon", b"", None),
        ("Thu, 01 Jan 1970 00:01:00 GMT", b"", 60),
    ],
)
def test_retry_after_in_each_form(monkeypatch, header, body, seconds):
    monkeypatch.setattr(waiting.time, "time", lambda: 0)
    assert waiting.retry_after({"retry-after": header}, body) == seconds


def test_the_budget_stops_the_next_request(model, endpoint):
    with Providers(Secrets(), max_cost=0.002) as providers:
        providers.chat(endpoint, HELLO, timeout=5)
        with pytest.raises(BudgetSpent):
            providers.chat(endpoint, HELLO, timeout=5)
        with pytest.raises(InputError, match="no price"):
            providers.ready(endpoint.model_copy(update={"model": "home-made"}))
    assert len(model.requests) == 1


@pytest.mark.parametrize("step", [Say("late", delay=60), Fail(429, headers={"retry-after": "60"})])
def test_closing_cancels_what_is_in_flight_or_waiting(providers, model, endpoint, step):
    arrived = threading.Event()
    model.script = lambda request: arrived.set() or step
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(providers.chat, endpoint, HELLO, timeout=60, first=False)
        assert arrived.wait(10)
        providers.close()
        assert isinstance(asking.exception(10), FatalError)
    with pytest.raises(FatalError):
        providers.chat(endpoint, HELLO, timeout=5)


def test_the_hosts_certificates_are_trusted_and_no_others(tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem -out ca.pem"
    subprocess.run(
        [*make.split(), "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    with ScriptedModel(tls=tls) as model:
        endpoint = Endpoint(model="m", base_url=model.url)
        with Providers(Secrets()) as providers, pytest.raises(TransientError, match="signed"):
            providers.chat(endpoint, HELLO, timeout=5)
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
        with Providers(Secrets()) as providers:
            assert providers.chat(endpoint, HELLO, timeout=5).text == "done"


def test_constructing_loads_no_heavy_library():
    code = """
import sys
from agent_eval.core.secrets import Secrets
from agent_eval.models import judge, providers
providers.Providers(Secrets()).close()
assert not {"aiohttp", "genai_prices", "mistralrs", "huggingface_hub"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
