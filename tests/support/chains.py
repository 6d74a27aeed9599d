"""A small chain of each sort, and ways to run scenarios on it in this process."""

import yaml

from agent_eval.api.options import Options
from agent_eval.api.running import load_experiment, run_experiment
from agent_eval.kinds.chain.breakdown import breakdown_of

STEPS = """
    import os, time

    def split(given, separator=","):
        items = [item for item in given["text"].split(separator) if item]
        return {"status": "split", "count": len(items), "_trace": "t-1"}

    def total(given):
        return {"status": "done", "cents": given["count"] * 100}

    def echo(given):
        return given

    def fail(given):
        raise KeyError("price")

    def hang(given):
        time.sleep(600)

    def die(given):
        os._exit(7)

    def chat(given):
        return "just text"
"""


def chain(**changes):
    """splitter -> totaller -> archiver, with some keys of its agents changed, or with more agents."""
    agents = {
        "splitter": {
            "run": "steps:split",
            "inputs": {"text": "string"},
            "yields": {"status": "string", "count": "number"},
            "can_call": [{"agent": "totaller", "condition": "count > 0"}],
        },
        "totaller": {
            "run": "steps:total",
            "yields": {"status": "string", "cents": "integer"},
            "can_call": ["archiver"],
        },
        "archiver": {"run": "steps:echo"},
    }
    for name, change in changes.items():
        agents[name] = {key: value for key, value in (agents.get(name, {}) | change).items() if value is not None}
    return yaml.safe_dump({"entry_points": {"order": "splitter"}, "agents": agents}, sort_keys=False)


def scenario(**changes):
    expected = {"splitter": {"count": 2}, "totaller": {"status": "done", "cents": "~gte:100"}}
    usual = {"entry_point": "order", "input": {"text": "nuts,bolts"}, "expected_outcomes": expected}
    return yaml.safe_dump(usual | changes, sort_keys=False)


def shop(project, chain_text=None, **changes):
    files = {"chains/steps.py": STEPS, "chains/shop.yaml": chain_text or chain()}
    return project.write(files | {"scenarios/order.yaml": scenario(**changes)})


def run(path="scenarios", selection=None, **options):
    return run_experiment(load_experiment(path, selection), Options(**options))


def trial(path="scenarios"):
    """The only trial's record, and its rows by agent."""
    (record,) = run(path).run.trials.values()
    assert record.status != "error", record.reason
    return record, {row.agent: row for row in breakdown_of(record).agents}
