"""Errors as answers: JSON for the API, and a page for a browser."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fastapi import FastAPI, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from agent_eval.api.confinement import Missing
from agent_eval.api.drafts import UnknownRun, UnusableRun
from agent_eval.api.launching import Busy
from agent_eval.core.errors import AgentEvalError, CheckFailed, InputError
from agent_eval.core.text import clip, printable
from agent_eval.spec.editing import Conflict
from agent_eval.web.rendering import as_json, page


@dataclass(frozen=True)
class Problem:
    cause: str
    remedy: str
    place: str | None


BEARER = Security(HTTPBearer(auto_error=False))
"""Only describes the token. The guard checks it, for every address."""

RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": meaning}
    for status, meaning in {
        400: "The body is not JSON.",
        401: "The token is missing or wrong.",
        404: "There is no such thing in the project.",
        409: "It cannot be done as things stand: the file has changed, a check said no, or the run cannot be used.",
        422: "The request, or a file that it names, is not valid.",
        424: "Something that it needs has failed, such as the disk or the network.",
    }.items()
}

_STATUSES: list[tuple[tuple[type[Exception], ...], int]] = [
    ((Missing, UnknownRun), 404),
    ((Conflict, UnusableRun, CheckFailed, Busy), 409),
    ((InputError,), 422),
]


def refusal(
    request: Request,
    status: int,
    cause: str,
    remedy: str = "",
    headers: Mapping[str, str] | None = None,
    place: object = None,
) -> Response:
    problem = Problem(printable(clip(cause, 5000)), printable(remedy), printable(str(place)) if place else None)
    wants_page = "text/html" in request.headers.get("accept", "")
    response = page("problem.html", problem=problem, status=status) if wants_page else as_json(problem)
    response.status_code = status
    response.headers.update(headers or {})
    return response


def handle(app: FastAPI) -> None:
    @app.exception_handler(AgentEvalError)
    def ours(request: Request, error: AgentEvalError) -> Response:
        status = next((status for classes, status in _STATUSES if isinstance(error, classes)), 424)
        return refusal(request, status, error.cause, error.remedy, place=error.place)

    @app.exception_handler(OSError)
    def of_the_machine(request: Request, error: OSError) -> Response:
        return refusal(request, 424, str(error))

    @app.exception_handler(HTTPException)
    def of_http(request: Request, error: HTTPException) -> Response:
        return refusal(request, error.status_code, error.detail.lower(), headers=error.headers)

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"][1:2])) or first["loc"][0]
        return refusal(request, 422, f"{where}: {first['msg']}", "Correct the value.")
