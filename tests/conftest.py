import os
import re
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from agent_eval.sandbox.backends import remove_leftovers
from agent_eval.sandbox.lease import remove_tree

pytest_plugins = ["tests.support.engine", "tests.support.project"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """One cache for the whole test run, which parallel workers inherit, and never the user's own."""
    # Started in the background, we would ignore Ctrl-C, and so would the commands that tests send it to.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(config, "workerinput"):
        return
    # The embedded model's threads spin while they wait for each other, which takes the core of the other worker.
    os.environ["RAYON_NUM_THREADS"] = "1"
    os.environ["AGENT_EVAL_CACHE"] = cache = tempfile.mkdtemp(prefix="agent-eval-tests-")

    def remove():
        os.environ["AGENT_EVAL_CACHE"] = cache
        remove_leftovers(images=True)
        remove_tree(Path(cache))

    config.add_cleanup(remove)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Outside CI, a machine that cannot reach the model hub skips the tests that need a model."""
    try:
        return (yield)
    except Exception as error:
        unreachable = re.search(r"could not be downloaded|embedding model \S+ could not be loaded", str(error))
        if unreachable and item.get_closest_marker("model") and not os.environ.get("CI"):
            pytest.skip("the model could not be downloaded")
        raise
