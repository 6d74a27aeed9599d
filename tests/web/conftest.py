import pytest

from tests.support.browser import browser, page  # noqa: F401
from tests.support.server import lay_out, serving


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with serving(lay_out(tmp_path_factory.mktemp("web") / "project"), "--no-schedules") as server:
        yield server


@pytest.fixture
def server(running, monkeypatch):
    """A module's tests share one server. Each finds the project's files as they were, and whatever was added."""
    monkeypatch.chdir(lay_out(running.root).root)
    return running
