"""The contract for preparing images, the same on every backend."""

import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from agent_eval.core.errors import InputError
from agent_eval.sandbox.protocol import Base, Limits, Setup, Unpack
from tests.support.sandboxes import archive_in, open_backend, output, saved, summary


def test_steps_belong_to_the_user_and_to_the_start(anywhere, tmp_path):
    backend, image = anywhere
    steps = [
        Unpack(archive_in(tmp_path, {".skills/a/SKILL.md": b"skill\n"}), image.home),
        Unpack(archive_in(tmp_path, {"bin/tool": b"tool\n"}), "/opt/agent-eval/cli"),
        Setup(
            "cat /opt/agent-eval/cli/bin/tool >/opt/agent-eval/made; mkdir -p ro/in; echo 1 >ro/in/f; chmod 500 ro/in"
        ),
    ]
    derived = backend.prepare(image, steps)
    with backend.start(derived, Limits()) as first, backend.start(derived, Limits()) as second:
        assert output(first, 'cat "$HOME/.skills/a/SKILL.md" /opt/agent-eval/made README') == "skill\ntool\nhello\n"
        assert output(first, 'find "$HOME" . /opt/agent-eval ! -user $(id -u); echo 2 >ro/in/f') == ""
        changes = saved(first)
        assert summary(changes).keys() == {"ro/in", "ro/in/f"}
        second.apply_changes(changes)
        assert output(second, "cat ro/in/f; stat -c %a ro/in") == "2\n500\n"
    with backend.start(image, Limits()) as sandbox:
        assert output(sandbox, 'find "$HOME" /opt -name SKILL.md -o -name made') == ""


def test_an_image_is_made_once_for_all_who_ask(sandbox_name, image):
    def prepare(word):
        with open_backend(sandbox_name) as backend:
            made = backend.prepare(image, [Setup("cat /proc/sys/kernel/random/uuid >made", {"WORD": word})])
            with backend.start(made, Limits()) as sandbox:
                return made, output(sandbox, "cat made")

    with ThreadPoolExecutor(3) as pool:
        one, same, other = pool.map(prepare, ["a", "a", "b"])
    assert one == same
    assert one[1] != other[1]


def test_set_up_variables_and_certificates_are_not_kept(backend, image, tmp_path, monkeypatch):
    (tmp_path / "ca.pem").write_text("certificate\n")
    monkeypatch.setenv("AGENT_EVAL_CA_BUNDLE", str(tmp_path / "ca.pem"))
    made = backend.prepare(image, [Setup('cat "$PIP_CERT" >seen; echo ${#TOKEN} >>seen', {"TOKEN": "tok-123456"})])
    with backend.start(made, Limits()) as sandbox:
        assert output(sandbox, 'cat seen; echo "[$TOKEN$PIP_CERT]"; ls -A /tmp') == "certificate\n10\n[]\n"


def test_a_failing_set_up_shows_its_last_words(backend, image):
    with pytest.raises(InputError, match="code 3") as caught:
        backend.prepare(image, [Setup('seq 100000; echo "no way, $TOKEN" ; exit 3', {"TOKEN": "tok-123456"})])
    assert "no way, **********" in caught.value.cause
    assert len(caught.value.cause) < 3000


def test_set_up_has_a_time_limit(backend, image, monkeypatch):
    monkeypatch.setattr("agent_eval.sandbox.base.SETUP_SECONDS", 0.2)
    with pytest.raises(InputError, match="took more than"):
        backend.prepare(image, [Setup("sleep 100")])


def test_pip_installs_stay(backend, tmp_path):
    with zipfile.ZipFile(tmp_path / "wheel", "w") as wheel:
        wheel.writestr("tiny.py", "print('tiny')")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    files = archive_in(tmp_path, {"tiny-1-py3-none-any.whl": (tmp_path / "wheel").read_bytes()})
    image = backend.prepare(Base(), [Unpack(files, "/workspace"), Setup("pip install --no-index *.whl")])
    with backend.start(image, Limits()) as sandbox:
        assert output(sandbox, "python3 -m tiny") == "tiny\n"


def test_a_later_layer_is_not_hidden_by_bytecode(backend, image, tmp_path):
    value = "python3 -c 'from pkg.deep import mod; print(mod.VALUE)'"
    overlay = Unpack(archive_in(tmp_path, {"pkg/deep/mod.py": b"VALUE = 2\n"}), "/workspace")
    with backend.start(backend.prepare(backend.prepare(image, [Setup(value)]), [overlay]), Limits()) as sandbox:
        assert output(sandbox, value) == "2\n"
