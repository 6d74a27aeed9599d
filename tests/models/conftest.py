import pytest

from agent_eval.core.secrets import Secrets
from agent_eval.models import upstream
from agent_eval.models.endpoint import Endpoint
from agent_eval.models.providers import Providers
from tests.support.gateway_client import KEY
from tests.support.scripted_model import ScriptedModel


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TEST_KEY", KEY)
    monkeypatch.setattr(upstream, "OUTAGE_DELAYS", (0.01, 0.01))


@pytest.fixture
def model():
    with ScriptedModel(key=KEY) as server:
        yield server


@pytest.fixture
def endpoint(model):
    return Endpoint(model="gpt-4o", base_url=model.url, api_key_env="TEST_KEY")


@pytest.fixture
def providers():
    with Providers(Secrets()) as made:
        yield made
