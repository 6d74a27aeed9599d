"""A small real chain to watch, a webhook's receiver, and stored health jobs that were never run."""

import json
import threading
from contextlib import contextmanager
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

from agent_eval.api.health import Watch, check_health
from agent_eval.api.options import Options
from agent_eval.api.running import load_experiment
from agent_eval.health.jobs import SET_LABEL
from tests.support.runs import STARTED, make_manifest, make_record, write_run

CHAIN = {
    "chains/desk.yaml": """
        entry_points: {ask: greeter}
        agents:
          greeter:
            run: steps:greet
            yields: {status: string, mood: string}
            can_call: [processor]
          processor:
            run: steps:process
            yields: {status: string, item_count: number}
            can_call: [{agent: advisor, condition: "item_count > 0"}]
          advisor:
            run: steps:advise
            yields: {status: string, priority: number}
    """,
    "chains/steps.py": """
        import pathlib
        import time

        def greet(given):
            return {"status": "greeted", "mood": "negative"}

        def process(given):
            return {"status": "processed", "item_count": 2}

        def advise(given):
            return {"status": "advised", "priority": 8}
    """,
    "scenarios/billing.yaml": """
        entry_point: ask
        input: {message: I was charged twice for order 1182.}
        timeout: 60
        expected_outcomes:
          greeter: {status: greeted, mood: "~in:[negative,neutral]"}
          processor: {status: processed, item_count: "~gte:1"}
          advisor: {status: advised, priority: "~gte:5"}
    """,
}


def edit(project, name, *changes):
    """Replace text in a project's file: old, new, old, new..."""
    path = project.root / name
    text = path.read_text()
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    path.write_text(text)


def check(path="scenarios", observer=None, sandbox="auto", **watch):
    return check_health(load_experiment(path), Watch(**watch), Options(jobs=1, sandbox=sandbox), observer)


@contextmanager
def receiver(*statuses):
    posts, answers = [], iter(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append((self.path, self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            self.send_response(next(answers))
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/hook/path-secret", posts
        finally:
            server.shutdown()


def store_job(results, day, scores, trials=None):
    """`scores` is one score, or each scenario's scores: None for a trial that was lost."""
    scores = scores if isinstance(scores, dict) else {"port": [scores]}
    manifest = make_manifest(
        list(scores),
        ["control"],
        trials=trials or max(map(len, scores.values())),
        id=f"job-{day}",
        created=STARTED + timedelta(days=day),
        labels={SET_LABEL: "set"},
    )
    records = [
        make_record(name, trial=trial, status="error", reason="the provider is down")
        if score is None
        else make_record(name, trial=trial, status="passed" if score == 100 else "failed", score=score / 100)
        for name, values in scores.items()
        for trial, score in enumerate(values, 1)
    ]
    return write_run(results / manifest.id, manifest, records)
