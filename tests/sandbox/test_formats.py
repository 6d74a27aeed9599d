"""Our own parsers: marked streams and saved changes."""

import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_eval.sandbox.changes import Change, read_changes, write_changes
from agent_eval.sandbox.protocol import Damaged
from agent_eval.sandbox.shell import Marked, decode

MARKER = b"\x1emark"
near_misses = st.lists(st.sampled_from([b"\x1e", b"\x1emar", b"x", b"\n"])).map(b"".join)
names = st.binary(min_size=1, max_size=200).map(decode).filter(lambda n: not {*"/\0"} & {*n} and n not in (".", ".."))


@given(near_misses, near_misses, st.integers(1, 40))
def test_notes_are_found_however_the_stream_is_cut(before, between, step):
    data = before + MARKER + b"ready".ljust(16) + between + MARKER + b"0 1".ljust(16)
    passed = bytearray()
    stream = Marked(MARKER, passed.extend)
    notes = [note for at in range(0, len(data), step) for note in stream.feed(data[at : at + step])]
    assert notes == [[b"ready"], [b"0", b"1"]]
    assert passed == before + between


@given(st.lists(st.tuples(names, st.sampled_from(["file", "symlink"]), st.integers(0, 0o777), st.binary(min_size=1))))
def test_changes_come_back_as_they_were_written(entries):
    archive = io.BytesIO()
    write_changes(
        archive, (Change(name, kind, mode, len(data), io.BytesIO(data)) for name, kind, mode, data in entries)
    )
    archive.seek(0)
    assert [(c.path, c.kind, c.mode, c.content.read()) for c in read_changes(archive)] == entries


@pytest.mark.parametrize("kept", [0, 700, 1536, 2000, 2560, 2600])
def test_changes_that_were_cut_short_are_not_taken_for_whole(kept):
    archive = io.BytesIO()
    write_changes(archive, [Change("a", "file", 0o644, 1000, io.BytesIO(bytes(1000))), Change("b", "deleted")])
    with pytest.raises(Damaged):
        [change.content.read() for change in read_changes(io.BytesIO(archive.getvalue()[:kept]))]
