"""Outside formats, turned into ordinary files of ours. Nothing of a source is ever run.

Each format is a module with `convert(source, bundle)`.
"""

FORMATS = {
    "harbor": "a folder with task.toml or task.md, or one above such folders",
    "vercel": "a folder with PROMPT.md, or one above such folders",
    "primer": "a folder with scenario.config.ts, or one above such folders",
    "evals-json": "a skill's folder with evals/evals.json, or one above such folders",
    "exercism": "a folder with .meta/config.json, or one above such folders",
}
JUDGE = "claude-sonnet-4-5"
