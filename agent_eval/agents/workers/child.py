"""A worker's own side. It imports the user's code, then serves calls or hands out copies of itself."""

import _thread
import atexit
import contextlib
import gc
import io
import json
import os
import resource
import signal
import socket
import sys
import time
from typing import Any

from agent_eval.agents.workers.inside import Channel, built, plain, resolve, settled


def main() -> None:
    channel, lifeline = map(int, sys.argv[1:])
    del sys.argv[1:]
    _supervise(channel, lifeline)
    _connect(channel)
    setup = json.loads(Channel.reader.readline())
    sys.path[:0] = setup["path"]
    descriptors = _open_descriptors()
    loaded = _outcome(_load, setup["load"], setup["build"])
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    hello = {**loaded, "memory": memory, "template": setup["template"] and _can_be_copied(descriptors)}
    Channel.send({**hello, "pid": os.getpid()})
    if hello["template"]:
        _connect(_hand_out_copies(channel))
        Channel.send({**hello, "pid": os.getpid(), "template": False})
    for line in Channel.reader:
        outcome = _outcome(_call, *json.loads(line))
        with Channel.lock:
            Channel.send(outcome)
    _leave()


def _leave() -> None:
    """Save what the user's code has yet to write. Tearing the interpreter down would only take time."""
    atexit._run_exitfuncs()
    for found in gc.get_objects():
        if type(found) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with contextlib.suppress(OSError, ValueError):
                found.flush()
    os._exit(0)


def _connect(channel: int) -> None:
    os.set_inheritable(channel, False)
    Channel.reader, Channel.writer = os.fdopen(channel, "rb", closefd=False), os.fdopen(channel, "wb", closefd=False)


def _supervise(channel: int, lifeline: int) -> None:
    """Fork, and return in the new process. The old one stays to end the whole group, whatever the user's code does."""
    worker = os.fork()
    if not worker:
        os.close(lifeline)
        return

    def when_let_go() -> None:
        try:
            os.read(lifeline, 1)
        finally:
            os.kill(worker, signal.SIGKILL)

    try:
        os.close(channel)
        _thread.start_new_thread(when_let_go, ())
        os.write(lifeline, b"%d" % os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]))
    finally:
        os.killpg(0, signal.SIGKILL)


def _load(load: list[str], build: list[str]) -> None:
    for name in (*load, *build):
        try:
            built(name) if name in build else resolve(name)
        except BaseException as error:
            error.add_note(f"while loading {name}")
            raise


def _call(name: str, arguments: list[Any]) -> Any:
    target = built(name)
    return plain(settled(getattr(target, "run", target)(*arguments)))


def _outcome(function: Any, *arguments: Any) -> dict[str, Any]:
    start = time.perf_counter()
    try:
        outcome = {"value": function(*arguments)}
    except BaseException as error:
        import traceback

        traceback.print_exc(file=sys.__stderr__)
        outcome = {"raised": plain("".join(traceback.format_exception_only(error)).strip())}
    return {**outcome, "seconds": time.perf_counter() - start}


def _open_descriptors() -> int:
    return len(os.listdir("/dev/fd"))


def _can_be_copied(descriptors: int) -> bool:
    """Whether a fork is as good as a fresh import: it would lose threads, and share connections and random streams."""
    if sys.platform != "linux" or len(os.listdir("/proc/self/task")) > 1 or _open_descriptors() > descriptors:
        return False
    if "numpy.random" in sys.modules:
        return False
    random = sys.modules.get("random")
    return not random or all(type(found) is not random.Random or found is random._inst for found in gc.get_objects())


def _hand_out_copies(channel: int) -> int:
    """Returns only in a copy, with the copy's own channel."""
    gc.freeze()  # A collection would touch every page, and so end their sharing.
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(fileno=channel) as requests:
        while descriptors := socket.recv_fds(requests, 1, 3)[1]:
            if not os.fork():
                break
            for descriptor in descriptors:
                os.close(descriptor)
        else:
            os._exit(0)
    channel, lifeline, output = descriptors
    os.setsid()
    signal.signal(signal.SIGCHLD, on_child)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    _supervise(channel, lifeline)
    return channel
