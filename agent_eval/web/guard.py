"""What every request must pass. The app can start code, and any page in the user's browser can send it requests."""

import hashlib
import secrets
from collections.abc import Sequence

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agent_eval.report.templating import script_source
from agent_eval.web.problems import refusal

LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
LARGEST_BODY = 2 << 20

_READING = ("GET", "HEAD")
_POLICY = (
    "default-src 'none'; script-src 'self' {script}; style-src 'self' 'unsafe-inline'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


class Guard:
    def __init__(self, app: ASGIApp, token: str, hosts: Sequence[str]) -> None:
        self._app, self._token, self._hosts = app, token, {host.lower() for host in hosts}
        # Cookies know no ports, so each server has one of its own.
        self._cookie = f"agent_eval_{hashlib.sha256(token.encode()).hexdigest()[:8]}"
        self._headers = {
            "Content-Security-Policy": _POLICY.format(script=script_source()),
            "X-Content-Type-Options": "nosniff",
            "Cross-Origin-Resource-Policy": "same-origin",
            "Cross-Origin-Opener-Policy": "same-origin",
            "Referrer-Policy": "same-origin",
            "Cache-Control": "no-store",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in self._headers.items():
                    headers.setdefault(name, value)
            await send(message)

        answer = self._answer(Request(scope)) if scope["type"] == "http" else None
        await (answer or self._app)(scope, receive, send_with_headers)

    def _answer(self, request: Request) -> Response | None:
        """None lets the request through."""
        headers, host = request.headers, request.headers.get("host", "").lower()
        name, _, port = host.rpartition(":")
        if (name if port.isdecimal() else host) not in self._hosts:
            return refusal(request, 421, "this server does not go by that name", "Allow it with --allow-host.")
        origin, own = headers.get("origin"), (f"http://{host}", f"https://{host}")
        if origin not in (None, *own):
            return refusal(request, 403, "the request comes from another site", "Use the app's own pages.")
        if (
            request.method == "GET"
            and request.scope["path"] == "/"
            and self._is_token(request.query_params.get("token"))
        ):
            return self._welcome()
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        by_cookie = self._is_token(request.cookies.get(self._cookie)) and (request.method in _READING or origin)
        if not (by_cookie or (scheme.lower() == "bearer" and self._is_token(bearer))):
            remedy = "Open the address that `agent-eval serve` printed, or send its token as Authorization: Bearer."
            return refusal(request, 401, "the token is missing or wrong", remedy, {"WWW-Authenticate": "Bearer"})
        if "transfer-encoding" in headers:
            return refusal(request, 411, "the request does not state its length", "Send Content-Length.")
        if int(headers.get("content-length", 0)) > LARGEST_BODY:
            return refusal(request, 413, f"the request is larger than {LARGEST_BODY >> 20} MB", "Send less.")
        return None

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(errors="replace"), self._token.encode())

    def _welcome(self) -> Response:
        """The token leaves the address bar at once."""
        response = RedirectResponse("/studio/runs", 303)
        response.set_cookie(self._cookie, self._token, httponly=True, samesite="strict")
        return response
