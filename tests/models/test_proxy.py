import json
import socketserver
import threading
from contextlib import closing

import pytest
from pydantic import TypeAdapter, ValidationError

from agent_eval.core.secrets import Secrets
from agent_eval.models.endpoint import Endpoint
from agent_eval.models.hosts import HostRule, allows
from agent_eval.models.providers import Providers
from tests.support.gateway_client import KEY, ask, connect, connection, request, send


def tunnel(session, authority):
    stream = connect(session)
    stream.sendall(f"CONNECT {authority} HTTP/1.1\r\nhost: {authority}\r\n\r\n".encode())
    return stream, int(stream.recv(1000).split()[1])


@pytest.mark.parametrize(
    ("host", "port", "allowed"),
    [
        ("A.test.", 443, True),
        ("a.test", 22, False),
        ("x.a.test", 443, False),
        ("x.y.b.test", 80, True),
        ("b.test", 443, False),
        ("xb.test", 443, False),
        ("x/.b.test", 443, False),
        ("c.test", 8080, True),
        ("c.test", 443, False),
    ],
)
def test_host_rules(host, port, allowed):
    assert allows(["a.test", "*.b.test", "c.test:8080"], host, port) is allowed


@pytest.mark.parametrize("rule", ["*", "https://a.test", "a.test/path", ""])
def test_a_malformed_rule_is_refused(rule):
    with pytest.raises(ValidationError):
        TypeAdapter(HostRule).validate_python(rule)


def test_an_allowed_host_is_reached_both_ways_with_no_endpoint(providers, model):
    path, body = request("chat")
    with providers.gateway(None, allowed_hosts=[f"127.0.0.1:{model.port}"]) as session:
        assert "[DONE]" in send(session, f"http://127.0.0.1:{model.port}{path}", body, {"x-api-key": KEY}).text
        with closing(connection(session)) as client:
            client.sock.close()
            client.sock, status = tunnel(session, f"127.0.0.1:{model.port}")
            client.request("POST", path, json.dumps(body), {"x-api-key": KEY})
            assert (status, client.getresponse().status) == (200, 200)
        assert ask(session).status == 404
    assert len(model.requests) == 2


def test_other_hosts_are_refused(providers, model):
    with providers.gateway(None, allowed_hosts=["127.0.0.1"]) as session:
        stream, status = tunnel(session, f"127.0.0.1:{model.port}")
        stream.close()
        assert (status, send(session, f"{model.url}/chat/completions", {}).status) == (403, 404)
    assert (model.requests, session.denied_hosts) == ([], {f"127.0.0.1:{model.port}"})


def test_the_proxy_never_adds_the_key(providers, model, endpoint):
    with providers.gateway(endpoint, allowed_hosts=[f"127.0.0.1:{model.port}"]) as session:
        assert send(session, f"{model.url}/files", {}).status == 404
    assert model.requests[0].key == "placeholder"


def test_a_model_request_in_proxy_form_is_still_a_model_request(providers, model, endpoint):
    with providers.gateway(endpoint) as session:
        assert send(session, f"{model.url}/chat/completions", request("chat")[1]).status == 200
    assert session.usage.input_tokens == 1000


def test_the_hosts_own_proxy_is_used_upstream(monkeypatch):
    asked = []

    class Recording(socketserver.StreamRequestHandler):
        def handle(self):
            asked.append(self.rfile.read1().split()[:2])
            self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Recording) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"127.0.0.1:{server.server_address[1]}")
        monkeypatch.setenv("no_proxy", "")
        endpoint = Endpoint(model="m", base_url="http://model.invalid")
        with Providers(Secrets()) as providers, providers.gateway(endpoint, allowed_hosts=["a.invalid"]) as session:
            stream, status = tunnel(session, "a.invalid:443")
            stream.close()
            statuses = [send(session, f"http://{host}.invalid/x", method="GET").status for host in "ab"]
            ask(session)
        server.shutdown()
    assert [status, *statuses] == [200, 200, 403]
    assert asked == [
        [b"CONNECT", b"a.invalid:443"],
        [b"GET", b"http://a.invalid/x"],
        [b"POST", b"http://model.invalid/v1/chat/completions"],
    ]
