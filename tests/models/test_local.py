import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from agent_eval.core.endings import Ending
from agent_eval.core.errors import InputError
from agent_eval.core.transcript import AgentInfo, Step, Transcript
from agent_eval.models.endpoint import Endpoint
from agent_eval.models.judge import Criterion, Material, judge
from agent_eval.spec.document import Document, Resources

pytest.importorskip("mistralrs")

SMALL = Endpoint(model="local:HuggingFaceTB/SmolLM2-360M-Instruct", max_tokens=12)


def test_a_folder_without_a_model_is_refused(providers, tmp_path):
    document = Document.read(tmp_path / "experiments" / "e.yaml", Resources(), "local:../weights")
    with pytest.raises(InputError, match="safetensors") as raised:
        providers.ready(document.parse(Endpoint, document.data))
    assert str(tmp_path / "weights") in raised.value.cause


def test_a_failed_download_points_to_the_scripted_example(tmp_path):
    code = f"""
from agent_eval.core.secrets import Secrets
from agent_eval.models.providers import Endpoint, Providers
Providers(Secrets()).ready(Endpoint(model={SMALL.model!r}))
"""
    env = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True, check=False)
    assert "FatalError" in done.stderr
    assert "make demo-scripted" in done.stderr.splitlines()[-1]


@pytest.mark.model
def test_the_embedded_model(providers):
    def ask(text, timeout=120, **options):
        return providers.chat(SMALL, [{"role": "user", "content": text}], timeout=timeout, **options)

    assert len(providers.ready(SMALL)) == 40
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: ask("Is snow white?", shape="yes|no"), range(3)))
    assert {reply.text for reply in replies} <= {"yes", "no"}
    assert all(reply.usage.input_tokens and reply.usage.cost_usd == 0 for reply in replies)
    assert max(reply.waited for reply in replies) > min(reply.waited for reply in replies)
    assert ask("word " * 9000).ending is Ending.LIMIT
    assert ask("Count.", timeout=0, shape="[0-9]{99}").ending is Ending.TIMEOUT
    work = Transcript(agent=AgentInfo(name="a"), steps=[Step(step_id=1, source="agent", message="Hello!")])
    criterion = Criterion.model_validate("Is it a greeting?")
    assert judge(providers, Endpoint(model=SMALL.model), criterion, Material(work))[0].message
