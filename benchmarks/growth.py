"""Every command on an input and on one ten times as large, through the command line, Python and the web API.

python -m benchmarks.growth [WORKLOAD...]

It prints the seconds for both sizes. It exits 1 if anything takes more than 12 times as long on the larger.
"""

import gc
import json
import os
import random
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

import agent_eval
from benchmarks.workload import AGENT, COMMAND, measure, write, write_project
from tests.support.project import Project
from tests.support.server import serving

FILE = "experiments/work.yaml"
WORST = 12


def _experiment(root: Path, **keys: object) -> None:
    write(root, {FILE: json.dumps({"trials": 1} | keys)})


def _workspace(root: Path, agent: str = AGENT) -> None:
    write_project(root, agent)
    _experiment(root, scenarios=["*"], agents=[{"name": "script", "command": agent}])


def scenarios(root: Path, scale: int) -> None:
    _workspace(root)
    for number in range(1, 5 * scale):
        shutil.copy(root / "scenarios/work.yaml", root / f"scenarios/work-{number}.yaml")


def capabilities(root: Path, scale: int) -> None:
    _workspace(root)
    tests = "".join(f"def test_{n}():\n    import solution\n" for n in range(200 * scale))
    write(root, {"graders/work/test_work.py": tests})


def diff(root: Path, scale: int) -> None:
    _workspace(root, f"{AGENT}; mkdir new; seq {200_000 * scale} | split -a 4 -l 500 - new/")


def node_modules(root: Path, scale: int) -> None:
    _workspace(root)
    write(root / "fixtures/work/node_modules", {f"p{n // 20}/{n}.js": f"// {n}\n" * 50 for n in range(5000 * scale)})


def _prose(sentences: int, name: str) -> str:
    """Made-up words, of which every text draws on the same 3,000, the first of them most often."""
    spell, draw = random.Random(0), random.Random(name)
    words = ["".join(spell.choices("aeioubdklmnprst", k=spell.randint(3, 9))) for _ in range(3000)]
    drawn = draw.choices(words, [1 / rank for rank in range(20, 3020)], k=12 * sentences)
    return "".join(f"Always {' '.join(drawn[n::sentences])} in `{name}_{n}`.\n" for n in range(sentences))


def _guided(root: Path, guides: int, sentences: int, prompt: int = 5) -> None:
    write_project(root, prompt=_prose(prompt, "task"))
    write(root, {f"treatments/{n}.md": _prose(sentences, f"guide{n}") for n in range(guides)})
    treatments = {f"guide-{n}": {"instructions": f"{n}.md"} for n in range(guides)}
    _experiment(root, scenarios=["work"], agents=[{"name": "script", "command": AGENT}], treatments=treatments)


def treatments(root: Path, scale: int) -> None:
    _guided(root, 3 * scale, 50)


def prose(root: Path, scale: int) -> None:
    """The guide, the prompt and the fixture, which the lint sets against each other, all grow."""
    _guided(root, 1, 300 * scale, prompt=30 * scale)
    write(root / "fixtures/work", {f"docs/{n}.md": _prose(50, f"page{n}") for n in range(20 * scale)})


def _own(root: Path, cases: list[dict], reply: str = "text", **experiment: object) -> None:
    agent = f"def run(text, context=None):\n    return {{'output': {reply}, 'node': 'talk'}}\n"
    write(root, {"bot.py": agent, "scenarios/work.yaml": json.dumps({"scenarios": cases}, indent=1)})
    _experiment(root, scenarios=["work"], agents=[{"name": "bot", "run": "bot:run"}], **experiment)


def answers(root: Path, scale: int) -> None:
    case = {"input": "order ", "expected_output": "order", "scorers": ["passfail", "regex"]}
    case["metadata"] = {"regex_pattern": "order $"}
    _own(root, [case | {"name": f"case_{n}"} for n in range(20)], f"text * {50_000 * scale}")


def rounds(root: Path, scale: int) -> None:
    cases = [{"name": f"case_{n}", "input": "order", "expected_output": "order"} for n in range(5)]
    reply = "text * (__import__('random').random() < 0.5)"
    _own(root, cases, reply, treatments={"same": {"env": {"SAME": "1"}}}, trials=50 * scale)


def responses(root: Path, scale: int) -> None:
    cases = [{"name": f"case_{n}", "input": f"order {n}", "expected_output": f"order {n}"} for n in range(300 * scale)]
    _own(root, [case | {"tags": ["all"]} for case in cases])


def transcripts(root: Path, scale: int) -> None:
    script = [f"Line {n}. " + "More words. " * 80 for n in range(20 * scale)]
    case = {"caller": {"script": script}, "max_turns": len(script), "assertions": [{"visited": "talk"}]}
    _own(root, [case | {"name": f"call_{n}"} for n in range(10)])


def chains(root: Path, scale: int) -> None:
    names = [f"step_{n}" for n in range(5)]
    agents = {
        n: {"run": "steps:add", "yields": {"n": "integer"}, "can_call": names[i : i + 1]}
        for i, n in enumerate(names, 1)
    }
    chain = {"entry_points": {"start": names[0]}, "agents": agents}
    write(
        root, {"chains/line.yaml": json.dumps(chain), "chains/steps.py": "def add(x):\n    return {'n': x['n'] + 1}\n"}
    )
    for n in range(50 * scale):
        scenario = {"entry_point": "start", "input": {"n": n}, "expected_outcomes": {names[-1]: {"n": n + 5}}}
        write(root, {f"scenarios/from-{n}.yaml": json.dumps(scenario)})
    _experiment(root, scenarios=["*"])


def stored_runs(root: Path, scale: int) -> None:
    _own(root, [{"name": f"case_{n}", "input": "order", "expected_output": "order"} for n in range(20)])
    measure([COMMAND, "run", FILE, "--out", "results/0"], root)
    for number in range(1, 100 * scale):
        shutil.copytree(root / "results/0", root / f"results/{number}", ignore=shutil.ignore_patterns("evidence"))
        manifest = root / f"results/{number}/run.json"
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"id": f"run-{number}"}))


def timings(root: Path) -> dict[str, float]:
    """The first command prepares images, so the later ones show the warm cost."""
    seconds = {}

    def clock(label: str, work: Callable[[], object]) -> None:
        gc.collect()  # Or a short step would pay for the garbage of the one before.
        began = time.perf_counter()
        work()
        seconds[label] = time.perf_counter() - began

    commands = [f"check {FILE} --repeats 0", "list", f"plan {FILE}", f"run {FILE}"]
    commands += [f"{name} latest" for name in ("report", "show", "resume", "regrade", "compare latest")]
    for command in commands:
        seconds[command.split()[0]] = measure([COMMAND, *command.split()], root).seconds
    for shard in (1, 2):
        measure([COMMAND, "run", FILE, "--trials", "2", "--shard", f"{shard}/2", "--out", f"shard-{shard}"], root)
    seconds["merge"] = measure([COMMAND, "merge", "shard-1", "shard-2", "--out", "merged"], root).seconds
    seconds["health"] = measure([COMMAND, "health", FILE, "--trials", "1"], root).seconds
    with chdir(root):
        clock("Python run", lambda: agent_eval.run(FILE))
        clock("Python load_results", lambda: agent_eval.load_results("latest").capabilities)
    with serving(Project(root), "--no-schedules") as server:
        clock("web estimate", lambda: server.post("/runs/estimate", paths=[FILE]))
        clock("web run", lambda: server.ended(server.post("/runs", 202, paths=[FILE])))
        clock("web results", lambda: server.get("/runs/latest/results"))
        clock("web report page", lambda: server.send("GET", "/studio/runs/latest"))
    return seconds


def main(wanted: list[str]) -> bool:
    failed = False
    workspaces = (scenarios, capabilities, diff, node_modules, treatments, prose)
    for workload in (*workspaces, responses, answers, rounds, transcripts, chains, stored_runs):
        if wanted and workload.__name__ not in wanted:
            continue
        sizes = []
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as scratch:
                workload(root := Path(scratch, "project"), scale)
                sizes.append(timings(root))
        print(workload.__name__, flush=True)
        for label, small in sizes[0].items():
            print(f"  {label:20}{small:7.2f}{sizes[1][label]:7.2f}{sizes[1][label] / small:6.1f}x")
            failed |= sizes[1][label] > WORST * small
    return failed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["AGENT_EVAL_CACHE"] = cache
        try:
            sys.exit(main(sys.argv[1:]))
        finally:
            measure([COMMAND, "clean", "--images"], Path(cache))
