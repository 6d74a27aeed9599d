"""`agent-eval serve` as a real process on loopback, and a small project of every editable kind for it."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager

import requests

from tests.support.project import COMMAND, REPOSITORY, Project

EXAMPLES = (
    "agents/billing.py",
    "agents/billing.yaml",
    "chains/expense_steps.py",
    "chains/expenses.yaml",
    "scenarios/billing.yaml",
)

FILES = {
    "chains/desk.yaml": """
        entry_points: {ask: greeter, rate: advisor}
        agents:
          greeter:
            run: steps:greet
            inputs: {message: string}
            yields: {mood: string, said: string}
            can_call: [advisor]
          advisor:
            run: steps:advise
            inputs: {mood: string}
            yields: {priority: number}
    """,
    "chains/steps.py": """
        import os
        import time

        def greet(given):
            # While the named file exists, every trial after the second waits.
            while int(os.environ.get("AGENT_EVAL_TRIAL", 0)) > 2 and os.path.exists(given.get("hold", "")):
                time.sleep(0.05)
            return {"mood": "negative", "said": given["message"] + os.environ.get("AGENT_EVAL_TOKEN", "")}

        def advise(given):
            return {"priority": 8}
    """,
    "scenarios/complaint.yaml": """
        # Asked for by the billing team.
        entry_point: ask
        input:
          message: I was charged twice for order 1182.
          order: 90071992547409931  # Too long for a float.
        timeout: 60.0
        expected_outcomes:
          greeter: {mood: "~in:[negative,neutral]"}  # Never positive.
          advisor:
            priority: "~gte:5"  # Anything lower is not seen.
        waive: {placeholder-input: It is real.}
    """,
}


def lay_out(root):
    for name in EXAMPLES:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, root / name)
    return Project(root).write(FILES)


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


class Server:
    def __init__(self, project, process):
        self.project, self.root, self.process = project, project.root, process
        self.address = process.stdout.readline().strip()
        self.origin, _, self.token = self.address.partition("/?token=")
        assert self.token, (self.root.parent / "server.log").read_text()
        self.session = requests.Session()
        self.session.trust_env = False

    def send(self, method, path, status=200, token=True, headers=None, **options):
        headers = ({"Authorization": f"Bearer {self.token}"} if token else {}) | (headers or {})
        response = self.session.request(method, self.origin + path, headers=headers, allow_redirects=False, **options)
        self.session.cookies.clear()
        assert response.status_code == status, f"{method} {path}: {response.status_code} {response.text[:2000]}"
        return response

    def get(self, path, status=200, **query):
        return self.send("GET", path, status, params=query).json()

    def post(self, path, status=200, **body):
        return self.send("POST", path, status, json=body).json()

    def ended(self, launch):
        path = f"/launches/{launch['id']}"
        until(lambda: self.get(path)["state"] in ("finished", "cancelled", "stopped"))
        return self.get(path)

    def run(self, *paths, **order):
        """The folder of a finished run."""
        launch = self.ended(self.post("/runs", 202, paths=paths, jobs=1, **order))
        assert launch["state"] == "finished", launch
        return launch["run"]

    def held(self):
        """A scenario whose third trial waits until `hold` is removed."""
        (self.root / "hold").touch()
        text = f"entry_point: ask\ninput: {{message: Where is my refund, hold: {self.root / 'hold'}}}\ntimeout: 600\n"
        self.project.write({"scenarios/held.yaml": text})
        return "scenarios/held.yaml"

    def open(self, page, path):
        page.goto(self.address)
        page.goto(self.origin + path)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(60)


@contextmanager
def serving(project, *options, **variables):
    """Fails if the server logged an exception."""
    log = project.root.parent / "server.log"
    command = [*COMMAND, "serve", "--port", "0", *options]
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command, cwd=project.root, env=os.environ | variables, stdout=subprocess.PIPE, stderr=errors, text=True
        ) as process,
    ):
        try:
            yield Server(project, process)
        finally:
            process.terminate()
    assert "Traceback" not in log.read_text(), log.read_text()[-6000:]
