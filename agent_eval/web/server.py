"""Putting the app together, and serving it until it is told to stop."""

import contextlib
import ipaddress
import os
import re
import secrets
import signal
import socket
from collections.abc import Callable, Sequence
from pathlib import Path

import uvicorn
from fastapi.staticfiles import StaticFiles

from agent_eval import __version__
from agent_eval.api.launching import Launcher
from agent_eval.api.places import FOLDERS, project_folder
from agent_eval.api.schedules import scheduler
from agent_eval.core.errors import InputError
from agent_eval.web import answers, health_api, pages, problems, runs_api, scenarios_api
from agent_eval.web.guard import LOOPBACK, Guard

TOKEN = "AGENT_EVAL_TOKEN"
ABOUT = "Everything that the web app does, over the same files as the command line."


def create_app(launcher: Launcher, token: str, hosts: Sequence[str], firing: bool) -> Guard:
    # FastAPI's own documentation pages load their scripts from the internet.
    app = answers.App(
        title="agent-eval",
        version=__version__,
        description=ABOUT,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.launcher, app.state.firing = launcher, firing
    for module in (runs_api, health_api, scenarios_api):
        app.include_router(module.router, dependencies=[problems.BEARER], responses=problems.RESPONSES)
    app.include_router(pages.router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    problems.handle(app)
    return Guard(app, token, hosts)


def serve(
    host: str, port: int, names: Sequence[str], schedules: bool, show: Callable[[str], None], say: Callable[[str], None]
) -> None:
    """Ctrl-C and SIGTERM cancel the runs that it started, which can be resumed."""
    project = project_folder()
    if not any((project / name).is_dir() for name in FOLDERS):
        raise InputError(f"there is no project in {project}", "Go to one, or start one with `agent-eval init`.")
    os.chdir(project)
    # Agents' code inherits the environment, and must not find the token there.
    token = os.environ.pop(TOKEN, None) or secrets.token_urlsafe(24)
    if not re.fullmatch(r"[A-Za-z0-9._~-]{16,200}", token):
        raise InputError(f"{TOKEN} is not a usable token", "Give it 16 to 200 letters, digits and hyphens.")
    with _listening(host, port) as listener:
        launcher, (bound, port) = Launcher(), listener.getsockname()[:2]
        address = ipaddress.ip_address(bound)
        name = "localhost" if address.is_unspecified else f"[{bound}]" if address.version == 6 else bound
        if not address.is_loopback:
            say("warning: other machines can reach this server, and its token travels in the clear.")
        app = create_app(launcher, token, [*LOOPBACK, name, host, *names], schedules)
        # An access log would hold the token.
        config = uvicorn.Config(
            app, log_level="warning", access_log=False, server_header=False, ws="none", timeout_graceful_shutdown=5
        )
        # uvicorn raises a signal again once it has stopped, and SIGTERM would then end the process at once.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        firing = scheduler(say=say, follow=launcher.following) if schedules else contextlib.nullcontext()
        with firing, contextlib.closing(launcher):
            with contextlib.suppress(KeyboardInterrupt):
                say(f"Serving {project}{', and firing its schedules' if schedules else ''}. Ctrl-C stops it.")
                show(f"http://{name}:{port}/?token={token}")
                uvicorn.Server(config).run([listener])
            for each in launcher.active():
                say(f"Stopping {each.name}." + (f" To finish it: agent-eval resume {each.run}" if each.run else ""))


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {host}:{port}: {error.strerror}", "Choose another --port.") from None
    # Otherwise every answer on a kept connection waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
