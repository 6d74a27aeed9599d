import io
import json
import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from agent_eval.core.evidence import Evidence
from agent_eval.core.secrets import Secrets

KNOWN = {"A": "hunter2-secret", "B": "secret-sauce", "C": 'Bearer é/"token'}
PARTS = [b"hunter2-", b"secret", b"-sauce", b"*", b" ", b"hunter2-secret", b"%C3%A9%2F%22token", KNOWN["C"].encode()]
texts = st.lists(st.sampled_from(PARTS)).map(b"".join)


@given(texts, st.integers(1, 40))
def test_a_secret_is_masked_wherever_chunks_divide_it(whole, size):
    secrets, masks = Secrets(KNOWN), []
    scrubbed = b"".join(secrets.scrub_stream((whole[at : at + size] for at in range(0, len(whole), size)), masks))
    assert scrubbed == secrets.scrub(whole)
    assert not any(word in scrubbed for word in (b"hunter2-secret", b"secret-sauce", b"token"))
    assert all(whole[mask.offset :].startswith(secrets.masked_by(mask)) for mask in masks)


@given(texts)
def test_grading_reads_what_was_written(whole):
    with tempfile.TemporaryDirectory() as scratch:
        Evidence(Path(scratch), Secrets(KNOWN)).write_stream("work", io.BytesIO(whole))
        assert Evidence(Path(scratch), Secrets(KNOWN)).unmasked().read("work") == whole
        assert Evidence(Path(scratch)).read("work") == Secrets(KNOWN).scrub(whole)


def test_a_variable_that_is_gone_or_changed_leaves_the_asterisks(tmp_path):
    Evidence(tmp_path, Secrets(KNOWN)).write("work", "hunter2-secret, secret-sauce")
    assert Evidence(tmp_path, Secrets({"A": "another"})).unmasked().text("work") == "**************, ************"


def test_a_secret_is_masked_inside_json_and_urls():
    secrets = Secrets()
    secrets.mask('pa"ss/word')
    assert "word" not in secrets.scrub_text(json.dumps('pa"ss/word') + " pa%22ss%2Fword")
