"""Getting the Docker images that ours start from."""

import io
import re
import tarfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any, cast

import docker
from docker.errors import APIError, NotFound
from docker.utils.build import PatternMatcher

from agent_eval.core.errors import InfrastructureError, InputError
from agent_eval.core.text import Capture, printable
from agent_eval.sandbox import settings
from agent_eval.sandbox.engine import CACHE_LABEL, explain
from agent_eval.sandbox.lease import cache_id
from agent_eval.sandbox.tree import spool

REPOSITORY = "agent-eval-cache"
_FROM = re.compile(rb"^[ \t]*FROM[ \t](?:.*\\\r?\n)*.*$", re.IGNORECASE | re.MULTILINE)
_CA_NAME = ".agent-eval-ca.pem"

Details = dict[str, Any]


def inspect(api: docker.APIClient, name: str) -> Details:
    return cast(Details, api.inspect_image(name))  # type: ignore[no-untyped-call]


def find(api: docker.APIClient, name: str) -> Details | None:
    try:
        return inspect(api, name)
    except NotFound:
        return None


def obtain(api: docker.APIClient, name: str, say: Callable[[str], None]) -> Details:
    """An image that the daemon has, or else can pull."""
    try:
        if found := find(api, name):
            return found
        say(f"Pulling {name}")
        problems = [event["error"] for event in api.pull(name, stream=True, decode=True) if "error" in event]
        if not problems:
            return inspect(api, name)
        problem = printable(problems[-1])
    except (APIError, docker.errors.InvalidRepository) as error:
        problem = explain(error)
    raise InputError(
        f"the image {name} is not here and could not be pulled: {problem}",
        f"Check its name, and that `docker pull {name}` works. AGENT_EVAL_IMAGE names another default image.",
    )


def save(api: docker.APIClient, ids: Sequence[str], target: IO[bytes]) -> None:
    """In one archive, so that layers which the images share stand in it once. The client has no call for that."""
    names = [next(iter(inspect(api, image)["RepoTags"] or ()), image) for image in ids]
    with api.get(f"{api.base_url}/images/get", params={"names": names}, stream=True) as response:
        response.raise_for_status()
        target.writelines(response.iter_content(1 << 20))


def load(api: docker.APIClient, source: IO[bytes]) -> None:
    events = api.load_image(source)  # type: ignore[no-untyped-call]
    if problems := [event["error"] for event in events if "error" in event]:
        raise InfrastructureError(f"the daemon could not load images: {problems[-1]}", "Check that its disk has room.")


def build(api: docker.APIClient, context: Path, dockerfile: str, key: str, network: str) -> Details:
    log = Capture(6000)
    failed = False
    with spool() as upload:
        _write_context(context, dockerfile, upload)
        upload.seek(0)
        try:
            for event in api.build(
                fileobj=upload,
                custom_context=True,
                dockerfile=dockerfile,
                tag=f"{REPOSITORY}:{key}",
                labels={CACHE_LABEL: cache_id()},
                network_mode=network,
                rm=True,
                forcerm=True,
                decode=True,
            ):
                failed |= "error" in event
                log.write((event.get("stream") or event.get("error") or "").encode(errors="replace"))
        except APIError as error:
            failed = True
            log.write(explain(error).encode())
    if failed:
        raise InputError(
            printable(f"{dockerfile} could not be built:\n{log.text()[-3000:].rstrip()}"),
            "Correct it. If it needs BuildKit, build it with `docker build -t NAME` and write `image: NAME`.",
        )
    return inspect(api, f"{REPOSITORY}:{key}")


def _write_context(context: Path, dockerfile: str, target: IO[bytes]) -> None:
    """The context without what .dockerignore names, and with our certificates in every stage."""
    certificates = settings.ca_bundle()
    with tarfile.open(context) as source, tarfile.open(fileobj=target, mode="w") as result:
        members = {member.name.removeprefix("./"): member for member in source}

        def content(name: str) -> bytes:
            file = source.extractfile(members[name]) if name in members else None
            return file.read().removeprefix(b"\xef\xbb\xbf") if file else b""

        lines = content(".dockerignore").decode(errors="replace").splitlines()
        ignored = PatternMatcher([line.strip() for line in lines if line.strip() and not line.startswith("#")])
        for name, member in members.items():
            if name != dockerfile and not ignored.matches(name):  # type: ignore[arg-type]
                result.addfile(member, source.extractfile(member) if member.isfile() else None)
        added = {dockerfile: content(dockerfile)}
        if certificates:
            # Unlike ENV, ARG lasts only for the build.
            trust = f"\nCOPY {_CA_NAME} {settings.CA_PATH}"
            trust += "".join(f"\nARG {name}={settings.CA_PATH}" for name in settings.CA_VARIABLES)
            added[dockerfile] = _FROM.sub(lambda line: line[0] + trust.encode(), added[dockerfile])
            added[_CA_NAME] = certificates
        for name, data in added.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            result.addfile(member, io.BytesIO(data))


def flatten(api: docker.APIClient, image: str, key: str, labels: dict[str, str]) -> Details:
    """The files of an image without its settings.

    This is the only way to be rid of a declared volume, whose content a commit would leave out.
    """
    container = api.create_container(image, entrypoint=["/bin/sh"], labels=labels, network_disabled=True)["Id"]
    try:
        api.import_image_from_stream(
            api.export(container), repository=REPOSITORY, tag=key, changes=[f"LABEL {CACHE_LABEL}={cache_id()}"]
        )
    finally:
        api.remove_container(container, v=True, force=True)
    return inspect(api, f"{REPOSITORY}:{key}")
