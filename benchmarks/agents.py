"""What installing a coding agent costs: once, and then for each run and trial.

Run `python -m benchmarks.agents [AGENT] [docker|local]`. A scripted model answers at once. The same experiment runs
with an empty cache, and again with an npm that only fails. It exits 1 if that run makes anything new, or if a trial
costs more with the agent in its image than without.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from agent_eval.agents.coding.agent import CodingAgent
from agent_eval.agents.coding.driver import Setting
from agent_eval.agents.coding.registry import driver_for
from agent_eval.agents.coding.treatment import CodingTreatment
from agent_eval.models.providers import Providers
from agent_eval.sandbox.backends import choose_backend, remove_leftovers
from agent_eval.sandbox.protocol import Base, Limits
from agent_eval.spec.design import CONTROL
from agent_eval.spec.document import Resources
from tests.support import word_hunt
from tests.support.project import COMMAND, Project
from tests.support.scripted_model import ScriptedModel

STARTS = 30
NOISE = 1.25
"""The ratio up to which two sandboxes count as starting equally fast."""


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def run(root, sandbox, out):
    """The seconds that a run of one trial takes, and the images that it ran on."""
    arguments = [*COMMAND, "run", "experiments/e.yaml", "--trials", "1", "--sandbox", sandbox, "--out", out]
    seconds = timed(lambda: subprocess.run(arguments, cwd=root, check=True, capture_output=True))
    return seconds, json.loads((root / out / "run.json").read_text())["environment"]


def starts(name, sandbox):
    """Seconds to find the installed agent, and the median seconds of a sandbox without it and with it."""
    resources = Resources()
    setting = Setting(CodingAgent(name=name), {CONTROL: CodingTreatment()}, resources, Providers(resources.secrets), id)
    with closing(choose_backend(sandbox, own_image=False, owner="benchmark", hidden=(), say=print)) as backend:
        bare = backend.prepare(Base(), [])
        images = bare, driver_for(setting).install(backend, bare)

        def use(image):
            with backend.start(image, Limits()) as started:
                started.run("true", timeout=60)

        finding = timed(lambda: driver_for(setting).install(backend, bare))
        rounds = [[timed(lambda image=image: use(image)) for image in images] for _ in range(STARTS)]
    return finding, *map(statistics.median, zip(*rounds, strict=True))


def main(name="claude-code", sandbox="docker"):
    with tempfile.TemporaryDirectory() as scratch, ScriptedModel() as model:
        root = Path(scratch, "project")
        os.environ |= {"AGENT_EVAL_CACHE": f"{scratch}/cache", "BENCHMARK_KEY": "sk-benchmark"}
        agent = {"name": name, "base_url": model.url, "api_key_env": "BENCHMARK_KEY"}
        files = {
            "scenarios/hunt.yaml": word_hunt.SCENARIO,
            "experiments/e.yaml": {"scenarios": ["hunt"], "agents": [agent]},
        }
        Project(root).write(word_hunt.FILES | {path: json.dumps(content) for path, content in files.items()})
        try:
            cold, made = run(root, sandbox, "cold")
            Path(scratch, "npm").symlink_to(shutil.which("false"))
            os.environ["PATH"] = f"{scratch}{os.pathsep}{os.environ['PATH']}"
            warm, found = run(root, sandbox, "warm")
            finding, without, with_agent = starts(name, sandbox)
        finally:
            remove_leftovers(images=True)
    images = "the same" if found == made else "NEW"
    print(f"{name}, in a {sandbox} sandbox")
    print(f"A run of one trial: {cold:.1f} s at first, then {warm:.1f} s, on {images} images")
    print(f"Finding the installed agent: {finding * 1000:.0f} ms a run")
    print(f"A trial's sandbox: {without * 1000:.0f} ms without the agent, {with_agent * 1000:.0f} ms with it")
    print(f"Target: a ratio of 1, within noise. It is {with_agent / without:.2f}.")
    return 0 if found == made and with_agent / without < NOISE else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
