"""Projects of Vercel's agent-eval."""

import json
from fnmatch import fnmatch
from pathlib import Path

from agent_eval.importers import node
from agent_eval.importers.bundle import UNSEEN_GRADER, Bundle, Task
from agent_eval.importers.source import Table, below, files_of, folders_with, inside, parsed, refusal, slug, text_of
from agent_eval.importers.typescript import Program

_PROMPT, _GRADERS, _SCRIPT_TESTS = "PROMPT.md", ("EVAL.tsx", "EVAL.ts"), "scripts.grader.test.mjs"
_WITHHELD = {_PROMPT, *_GRADERS, ".next", "node_modules", "build", "dist", "pnpm-lock.yaml", "package-lock.json"}
_UNSUPPORTED = {
    "__agent_eval__": "Its tests read __agent_eval__/results.json, which is not written here, and will fail. "
    "Make them read the file that AGENT_EVAL_TRANSCRIPT names.",
    "@vercel/agent-eval/eval": "Its tests import Vercel's judged matchers, and will not load. Use `criteria`.",
}
_RUN_SCRIPTS = """\
import {{ execFileSync }} from 'node:child_process';
import {{ test }} from 'vitest';

const {{ NODE_ENV, VITEST, TEST, ...env }} = process.env;

for (const name of {names}) {{
  test(`npm run ${{name}}`, () => {{
    execFileSync('npm', ['run', name], {{ env, maxBuffer: 1 << 28 }});
  }}, {milliseconds});
}}
"""


class _Experiment(Table):
    scripts: list[str] = []
    timeout: float = 600


def convert(source: Path, bundle: Bundle) -> None:
    root = source / "evals" if (source / "evals").is_dir() else source
    project = next((folder.parent for folder in (root, *root.parents) if folder.name == "evals"), root)
    experiments = {}
    for path in sorted(project.glob("experiments/**/*.ts")):
        with bundle.trying(name := path.relative_to(project).as_posix()):
            experiments[name] = parsed(_Experiment, project, name, lambda text: Program(text).exported())
    for folder in folders_with(root, [_PROMPT]):
        name = slug(folder.name if folder == root else folder.relative_to(root).as_posix())
        with bundle.trying(name):
            bundle.add(_task(name, folder, list(experiments.values())))
    notes = ["Of the source's experiments, only the longest timeout and the scripts that all of them run were taken."]
    for key in ("setup", "editPrompt"):
        if names := [name for name, experiment in experiments.items() if key in experiment.unread()]:
            notes.append(f"`{key}` is a function, and cannot be read; write it as a treatment: {', '.join(names)}")
    bundle.add_experiment(project.name, bundle.scenarios, notes=notes if experiments else ())


def _task(name: str, folder: Path, experiments: list[_Experiment]) -> Task:
    package = parsed(node.Package, folder, "package.json")
    if not (test := next((test for test in _GRADERS if (folder / test).exists()), None)):
        raise refusal(folder, "there is no EVAL.ts or EVAL.tsx", "Write one: nothing else could grade it.")
    scripts = [script for script in package.scripts if experiments and all(script in e.scripts for e in experiments)]
    grader: dict[str, Path | str] = {test: inside(folder, test).resolve()}
    if scripts:
        grader[_SCRIPT_TESTS] = _RUN_SCRIPTS.format(names=json.dumps(scripts), milliseconds=node.SECONDS * 1000)
    grader[node.OWN_CONFIG] = node.config_for(list(grader))
    fixture = {path: file for path, file in files_of(folder, skip=_WITHHELD).items() if not fnmatch(path, "*.log")}
    keys = {
        "prompt": text_of(folder, _PROMPT),
        "fixture": name,
        "image": node.IMAGE,
        "setup": node.script(package.install()),
        "network": "open",
        "timeout": max((round(experiment.timeout) for experiment in experiments), default=None),
        "grader": {"files": name, "command": node.vitest(node.OWN_CONFIG), "timeout": node.SECONDS}
        | ({"network": "open"} if scripts else {}),
        "tags": ["vercel"],
        "waive": UNSEEN_GRADER | {"no-solution": "The format has no reference solutions."},
    }
    notes = [note for mark, note in _UNSUPPORTED.items() if mark in text_of(folder, test)]
    return Task(name, keys, below(f"fixtures/{name}", fixture) | below(f"graders/{name}", grader), notes)
