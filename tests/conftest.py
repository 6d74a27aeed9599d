import os

import pytest
from hypothesis import settings

pytest_plugins = ["tests.support.engine", "tests.support.project"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _scratch_cache(tmp_path_factory):
    """One cache for the whole test run, which parallel workers share, and never the user's own."""
    base = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AGENT_EVAL_CACHE", str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"))
        yield
