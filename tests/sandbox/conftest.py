import pytest

from agent_eval.sandbox.protocol import Base, Limits, Unpack
from tests.support import engine
from tests.support.sandboxes import archive_in, open_backend

FIXTURE = {
    "README": b"hello\n",
    "same.txt": b"aaaa",
    "run.sh": b"true\n",
    "left/x": b"L",
    "right/x": b"R",
    "pkg/deep/mod.py": b"VALUE = 1\n",
    "empty": None,
    "link": "README",
    "outside": "/tmp",
    ".git/HEAD": b"ref: refs/heads/main\n",
    ".gitignore": b"*.log\n",
}
IMAGES = {
    "odd-user": engine.image_with_odd_user,
    "bash": engine.image_with_bash,
    "busybox": engine.image_of_busybox,
    "volumes": engine.image_with_volumes,
}


@pytest.fixture(scope="session")
def fixture_step(tmp_path_factory):
    return Unpack(archive_in(tmp_path_factory.mktemp("archives"), FIXTURE), "/workspace")


@pytest.fixture(scope="module")
def backend(sandbox_name):
    with open_backend(sandbox_name) as backend:
        yield backend


@pytest.fixture(scope="module")
def image(backend, fixture_step):
    return backend.prepare(Base(), [fixture_step])


@pytest.fixture
def sandbox(backend, image):
    with backend.start(image, Limits()) as sandbox:
        yield sandbox


@pytest.fixture(
    scope="module", params=["local", *(pytest.param(name, marks=pytest.mark.docker) for name in ("docker", *IMAGES))]
)
def anywhere(request, fixture_step):
    """A backend and an image on it, for each shell, set of tools and user that an image may have."""
    if request.param == "local":
        request.getfixturevalue("local_sandbox")
    base = Base(IMAGES[request.param]()) if request.param in IMAGES else Base()
    with open_backend("local" if request.param == "local" else "docker") as backend:
        yield backend, backend.prepare(base, [fixture_step])
