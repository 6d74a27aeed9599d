"""The contract for files and changes, the same on every backend."""

import io
import os

import pytest

from agent_eval.core.secrets import Secrets
from agent_eval.sandbox.changes import Change, write_changes
from agent_eval.sandbox.protocol import Damaged, Limits, Setup
from tests.support.sandboxes import output, saved, summary, tar_of

ODD_NAMES = ["a b", "-rf", "new\nline\n", "back\\nslash", "quo'te\"", "é*", "bad\udcff", "long" * 50, "$(id)"]
WORK = """set -e
cp -p same.txt /tmp/time; printf bbbb >same.txt; touch -r /tmp/time same.txt
chmod +x run.sh
mv left swap; mv right left; mv swap right
rm -r pkg; echo now a file >pkg
rm README; mkdir README; echo inner >README/inner
rmdir empty; mkdir fresh
rm link outside; ln -s 'no where' link; mkdir outside; echo in >outside/stays
ln -s "$(printf 'far%.0s' $(seq 50))" far
echo ignored >out.log; ln out.log hard
echo other >.git/HEAD
mkfifo pipe
mkdir -p shut/in; echo secret >shut/in/file; chmod 0 shut/in/file shut/in; chmod 500 shut
"""
MODES = "stat -c '%a %n' run.sh shut shut/in fresh; chmod 700 shut/in; stat -c %a shut/in/file; chmod -R u+rwX ."
STATE = "find . ! -name pipe | sort; find . -type f -exec md5sum {} + | sort; readlink link; readlink far"


def changes_of(*changes):
    data = io.BytesIO()
    write_changes(data, changes)
    data.seek(0)
    return data


def file(path):
    return Change(path, "file", 0o644, 1, io.BytesIO(b"x"))


def link(path, target):
    return Change(path, "symlink", 0o777, len(target), io.BytesIO(target))


def test_every_change_is_carried_to_a_fresh_sandbox(anywhere):
    backend, image = anywhere
    with backend.start(image, Limits()) as first, backend.start(image, Limits()) as second:
        assert summary(saved(second)) == {}
        first.write(dict.fromkeys(ODD_NAMES, b"odd"))
        output(first, WORK)
        changes = saved(first)
        found = summary(changes)
        assert found["same.txt"] == ("file", b"bbbb")
        assert found["left/x"] == ("file", b"R")
        assert found["pkg/deep/mod.py"][0] == found["empty"][0] == "deleted"
        assert all(found[name] == ("file", b"odd") for name in ODD_NAMES)
        assert not {".gitignore", "pipe"} & found.keys()
        second.apply_changes(changes)
        for probe in (MODES, STATE):
            assert output(second, probe) == output(first, probe)
        assert second.read(["/tmp/stays"], 100) == {}


@pytest.mark.parametrize(
    "work",
    [
        "cp -p a/b/c/f /tmp/time; printf 9 >a/b/c/f; touch -r /tmp/time a/b/c/f",
        "chmod +x a/b/c/f",
        "rm a/b/c/f",
        "chmod 500 a/b/c",
        "mv a t; mv x a; mv t x",
        "mv a/b t; mv x/b a/b; mv t x/b",
        "ln a/b/c/f hard; printf 9 >hard",
    ],
)
def test_a_lone_change_deep_in_untouched_folders_is_carried(backend, image, work):
    deep = backend.prepare(image, [Setup("mkdir -p a/b/c x/b/c; printf 1 >a/b/c/f; printf 2 >x/b/c/f")])
    probe = "find a x -exec stat -c '%a %n' {} + | sort; find a x -type f -exec md5sum {} + | sort"
    with backend.start(deep, Limits()) as first, backend.start(deep, Limits()) as second:
        before = output(first, probe)
        output(first, work)
        second.apply_changes(saved(first))
        assert output(second, probe) == output(first, probe) != before


def test_files_are_written_read_and_listed(anywhere):
    backend, image = anywhere
    big = os.urandom(3_000_000)
    with backend.start(image, Limits()) as sandbox:
        sandbox.write({"new/dir/a": b"A", f"{image.home}/.config/b": b"", "/tmp/c": b"C"})
        sandbox.unpack(tar_of({"bin/big": big, "small": b"s"}), "/opt/agent-eval/tool")
        output(sandbox, "mkfifo pipe; echo x >shut; chmod 0 shut")
        wanted = ["new/dir/a", f"{image.home}/.config/b", "/tmp/c", "/opt/agent-eval/tool/bin/big"]
        assert list(sandbox.read(wanted, len(big)).values()) == [b"A", b"", b"C", big]
        assert sandbox.read(["README", "same.txt", "missing", "empty", "link", "pipe", "shut"], 4) == {
            "same.txt": b"aaaa"
        }
        assert sandbox.listing("/opt/agent-eval") == {"tool/bin/big": len(big), "tool/small": 1}
        assert sandbox.listing()["pkg/deep/mod.py"] == 10
        assert "link" not in sandbox.listing()
        assert sandbox.listing("/missing") == {}
        assert list(map(sandbox.size_at_start, ["README", "link", "new/dir/a"])) == [6, None, None]


def test_many_files_are_carried(backend, image):
    files = {f"node_modules/package-{n // 20}/file-{n}.js": b"%d" % n for n in range(2000)}
    with backend.start(image, Limits()) as first, backend.start(image, Limits()) as second:
        first.write(files)
        second.apply_changes(saved(first))
        assert second.read(files, 10) == files


def test_a_failed_unpack_leaves_the_sandbox_usable(sandbox):
    with pytest.raises(Damaged, match="unpack"):
        sandbox.unpack(io.BytesIO(b"touch ran\n" * 100_000), "/workspace")
    assert summary(saved(sandbox)) == {}


def test_bytecode_does_not_outlive_its_source(sandbox):
    value = "python3 -c 'from pkg.deep import mod; print(mod.VALUE)'"
    assert output(sandbox, value) == "1\n"
    sandbox.unpack(tar_of({"pkg/deep/mod.py": b"VALUE = 2\n"}), "/workspace")
    assert output(sandbox, value) == "2\n"


def test_masked_changes_still_apply(backend, image):
    secrets = Secrets()
    secrets.mask("hunter22")
    with backend.start(image, Limits()) as first, backend.start(image, Limits()) as second:
        output(first, "echo hunter22 >hunter22.txt; ln -s hunter22.txt key")
        second.apply_changes(io.BytesIO(secrets.scrub(saved(first).read())))
        assert output(second, "cat key") == "********\n"


@pytest.mark.parametrize(
    "changes",
    [
        lambda: [file("../tmp/escaped")],
        lambda: [file("/tmp/escaped")],
        lambda: [link("door", b"/tmp"), file("door/escaped")],
        lambda: [link("door", b"/tmp"), Change("door", "directory", 0)],
    ],
)
def test_changes_that_reach_outside_are_refused(sandbox, changes):
    with pytest.raises(Damaged):
        sandbox.apply_changes(changes_of(*changes()))
    assert sandbox.listing("/tmp") == {}


def test_changes_follow_no_link_of_the_workspace(sandbox):
    sandbox.write({"/tmp/kept": b"k"})
    sandbox.apply_changes(changes_of(Change("outside/kept", "deleted"), file("outside/new"), file("link")))
    assert sandbox.listing("/tmp") == {"kept": 1}
    assert sandbox.read(["README", "link", "outside/new"], 10) == {
        "README": b"hello\n",
        "link": b"x",
        "outside/new": b"x",
    }


def test_changes_past_a_limit_are_the_agents_doing(sandbox, monkeypatch):
    output(sandbox, "truncate -s 2G sparse")
    with pytest.raises(Damaged, match="2,048 MB"):
        saved(sandbox)
    output(sandbox, "rm sparse; touch 1 2 3 4")
    monkeypatch.setattr("agent_eval.sandbox.changes.MAX_CHANGES", 3)
    with pytest.raises(Damaged, match="more than 3 files"):
        saved(sandbox)
    monkeypatch.setattr("agent_eval.sandbox.tree.MAX_ENTRIES", 10)
    with pytest.raises(Damaged, match="more than 10 files"):
        saved(sandbox)


def test_folders_nested_past_any_use_are_the_agents_doing(sandbox):
    output(sandbox, "mkdir -p $(printf 'abcd/%.0s' $(seq 900))")
    with pytest.raises(Damaged, match="a path of more than"):
        saved(sandbox)


def test_a_workspace_emptied_and_closed_is_still_saved(sandbox):
    output(sandbox, "rm -rf ./* .git .gitignore; chmod 0 .")
    assert {kind for kind, _ in summary(saved(sandbox)).values()} == {"deleted"}
