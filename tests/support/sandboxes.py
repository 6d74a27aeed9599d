"""Small tools for the tests of sandboxes."""

import hashlib
import io
import tarfile
import time
from contextlib import closing

from agent_eval.sandbox.backends import choose_backend
from agent_eval.sandbox.changes import read_changes


def open_backend(name, *, owner="tests", hidden=()):
    return closing(choose_backend(name, own_image=False, owner=owner, hidden=hidden, say=print))


def tar_of(files):
    """Bytes make a file, a string makes a link to it, and None a folder."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for path, content in files.items():
            member = tarfile.TarInfo(path)
            member.mtime = 1_000_000_000
            if content is None:
                member.type, member.mode = tarfile.DIRTYPE, 0o755
            elif isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
            else:
                member.size = len(content)
            archive.addfile(member, io.BytesIO(content) if member.size else None)
    data.seek(0)
    return data


def archive_in(folder, files):
    data = tar_of(files).read()
    path = folder / f"{hashlib.sha256(data).hexdigest()}.tar"
    path.write_bytes(data)
    return path


def output(sandbox, command, **options):
    """What a command prints, which must succeed."""
    printed, errors = bytearray(), bytearray()
    ending = sandbox.run(command, timeout=60, stdout=printed.extend, stderr=errors.extend, **options)
    assert ending.code == 0, (ending, printed, errors)
    return printed.decode(errors="surrogateescape")


def saved(sandbox):
    changes = io.BytesIO()
    sandbox.save_changes(changes)
    changes.seek(0)
    return changes


def summary(changes):
    changes.seek(0)
    found = {change.path: (change.kind, change.content.read()) for change in read_changes(changes)}
    changes.seek(0)
    return found


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
