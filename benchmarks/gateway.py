"""The latency that the gateway adds to a model request while 32 streams are open.

Run `python -m benchmarks.gateway [auto|docker|local]`. One client runs twice: on the host, straight to a scripted
server, and in a real sandbox, through its port and the gateway. It exits 1 if the target is missed.
"""

import json
import multiprocessing
import os
import subprocess
import sys
from contextlib import closing

from agent_eval.core.secrets import Secrets
from agent_eval.models.endpoint import Endpoint
from agent_eval.models.providers import Providers
from agent_eval.sandbox.backends import choose_backend
from agent_eval.sandbox.protocol import Base, Limits
from tests.support.scripted_model import Say, ScriptedModel

STREAMS = 32
PORT = 8787
TARGET_MS = 5
TARGET_KB = 100
SIZES_KB = (2, TARGET_KB, 500)
KEY = "sk-benchmark-0123456789"

# Prints the median milliseconds to an answer's first event, for each size of a conversation that grows by a turn.
CLIENT = """
import http.client, json, statistics, sys, threading, time

port, streams, *sizes = map(int, sys.argv[1:])

def ask(connection, model, messages):
    body = json.dumps({"model": model, "stream": True, "messages": messages, "tools": [{"name": "bash"}]}).encode()
    start = time.perf_counter()
    connection.request("POST", "/v1/messages", body)
    response = connection.getresponse()
    response.readline()
    seconds = time.perf_counter() - start
    assert b"message_stop" in response.read()
    return seconds * 1000

def hold():
    connection = http.client.HTTPConnection("127.0.0.1", port)
    while True:
        ask(connection, "slow", [{"role": "user", "content": "Go on."}])

def turn(number):
    result = {"type": "tool_result", "tool_use_id": str(number), "content": f'print("line {number:3}")  #\\n' * 90}
    call = {"type": "tool_use", "id": str(number), "name": "bash", "input": {"command": "cat a.py"}}
    return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]

for _ in range(streams):
    threading.Thread(target=hold, daemon=True).start()
    time.sleep(0.02)
connection, medians = http.client.HTTPConnection("127.0.0.1", port), []
for size in sizes:
    history = [{"role": "user", "content": "Fix it."}]
    while len(json.dumps(history)) < size * 1000 - 2500:
        history += turn(len(history))
    medians.append(statistics.median(ask(connection, "claude-sonnet-4-5", history + turn(n)) for n in range(200)))
print(json.dumps(medians))
"""


def serve(ports):
    with ScriptedModel(lambda request: Say("An answer.", gap=0.1 if request.model == "slow" else 0)) as model:
        ports.put(model.port)
        model.closed.wait()


def arguments(port):
    return ["-", *map(str, (port, STREAMS, *SIZES_KB))]


def direct(port):
    return json.loads(subprocess.check_output([sys.executable, *arguments(port)], input=CLIENT.encode()))


def through_gateway(port, choice):
    os.environ["BENCHMARK_KEY"] = KEY
    endpoint = Endpoint(model="claude-sonnet-4-5", base_url=f"http://127.0.0.1:{port}", api_key_env="BENCHMARK_KEY")
    watch = {f"arm {arm}": [f"Sentence {n} of treatment {arm}." for n in range(8)] for arm in range(3)}
    printed = bytearray()
    with (
        closing(choose_backend(choice, own_image=False, owner="benchmark", hidden=(), say=print)) as backend,
        Providers(Secrets()) as providers,
        providers.gateway(endpoint, wire="messages", watch=watch) as session,
        backend.start(backend.prepare(Base(), []), Limits(), ports={PORT: session.accept}) as sandbox,
    ):
        command = " ".join(["python3", *arguments(PORT)])
        sandbox.run(command, timeout=300, stdin=CLIENT.encode(), stdout=printed.extend, stderr=sys.stderr.buffer.write)
    return backend.name, json.loads(printed)


def main(choice="auto"):
    # The server has a process of its own, so that it does not share the gateway's interpreter.
    ports = multiprocessing.Queue()
    server = multiprocessing.Process(target=serve, args=(ports,), daemon=True)
    server.start()
    port = ports.get()
    straight = direct(port)
    name, relayed = through_gateway(port, choice)
    print(f"Median ms to the first event, with {STREAMS} streams open, in a {name} sandbox")
    print("request    direct  gateway   added")
    added = {}
    for size, before, after in zip(SIZES_KB, straight, relayed, strict=True):
        added[size] = after - before
        print(f"{size:4} KB  {before:8.2f} {after:8.2f} {added[size]:7.2f}")
    print(f"Target: under {TARGET_MS} ms added at {TARGET_KB} KB, the size of a coding agent's request.")
    return 0 if added[TARGET_KB] < TARGET_MS else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
