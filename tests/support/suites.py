"""Running suites of the user's own agent in this process, which is quicker than through the command."""

from pathlib import Path

import yaml

from agent_eval.api.checking import check
from agent_eval.api.options import Options
from agent_eval.api.running import load_experiment, run_experiment
from agent_eval.spec.design import Selection


def write_yaml(name, data):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(yaml.safe_dump(data, sort_keys=False), encoding="utf-8")
    return name


def suite(*cases, **settings):
    """Write a suite whose cases are named a, b, c unless they say."""
    named = [{"name": chr(97 + index), **case} for index, case in enumerate(cases)]
    return write_yaml("scenarios/suite.yaml", {"suite": {"name": "suite", **settings}, "scenarios": named})


def experiment(**keys):
    return write_yaml("experiments/trial.yaml", {"scenarios": ["suite"], "trials": 2, **keys})


def run(path, adapter=None, options=None, observer=None, **selection):
    loaded = load_experiment(path, Selection(adapter=adapter, **selection))
    return run_experiment(loaded, options or Options(), observer)


def records(outcome, arm="control"):
    """The first trial of each scenario."""
    found = {key.scenario: record for key, record in outcome.run.trials.items() if key[2:] == (arm, 1)}
    return dict(sorted(found.items()))


def statuses(outcome, arm="control"):
    return [record.status for record in records(outcome, arm).values()]


def answers(outcome, arm="control"):
    trials = [record for key, record in sorted(outcome.run.trials.items()) if key.arm == arm]
    return [outcome.run.evidence(record).transcript().final_message for record in trials]


def findings(path, adapter=None):
    return {(found.scenario, found.rule) for found in check([Path(path)], Selection(adapter=adapter)).findings}
