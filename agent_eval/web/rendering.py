"""Answers: pages from the reports' templates and ours, JSON, and files that cannot act as pages."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from fastapi import Response
from fastapi.responses import FileResponse
from markupsafe import Markup, escape
from pydantic_core import to_json

from agent_eval.api.authoring import EDITABLE
from agent_eval.api.catalogue import folders_among
from agent_eval.api.places import project_folder
from agent_eval.health import bands
from agent_eval.health.assessment import Health
from agent_eval.report import numbers
from agent_eval.report.content import Report
from agent_eval.report.page import Link, render_page
from agent_eval.report.templating import environment

TEMPLATES = Path(__file__).with_name("templates")


def link(start: str, *names: object, **query: object) -> str:
    """An address. Each name is one part of its path, whatever characters it has."""
    path = "/".join([start, *(quote(str(name), safe="", errors="replace") for name in names)])
    given = {key: value for key, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, errors='replace')}" if given else path


def literal(value: Any) -> str:
    """A value for a field that reads JSON, and takes anything else as text."""
    if isinstance(value, str) and value.isprintable() and value.strip() == value and value[:1] not in "[{":
        try:
            json.loads(value)
        except (ValueError, RecursionError):
            return value
    return json_text(value)


def json_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def coded(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]*)`", r"<code>\1</code>", str(escape(text))))


def health_tone(health: Health) -> str:
    return "passed" if health.healthy else "failed" if health.job.state == "completed" else "error"


@cache
def templates() -> jinja2.Environment:
    found = environment(TEMPLATES)
    found.globals.update(link=link, folders_among=folders_among, project_name=lambda: project_folder().name)
    found.globals["editable"] = EDITABLE
    found.filters.update(figure=bands.figure, dollars=numbers.dollars, seconds=numbers.seconds, zip=zip)
    found.filters.update(as_json=json_text, literal=literal, coded=coded, health_tone=health_tone)
    # The editor must open a file that has the wrong sort of value somewhere.
    found.filters["mapped"] = lambda value: value if isinstance(value, dict) else {}
    found.filters["listed"] = lambda value: value if isinstance(value, list) else [] if value is None else [value]
    return found


def _html(text: str) -> Response:
    return Response(text.encode(errors="replace"), media_type="text/html")


def page(template: str, /, **context: object) -> Response:
    return _html(templates().get_template(template).render(context))


def report_page(report: Report, evidence: Link, **context: object) -> Response:
    templates()  # The report's environment is ours, once it has our filters.
    return _html(render_page(report, evidence, [TEMPLATES], layout="run.html", **context))


def as_json(value: object) -> Response:
    return Response(to_json(value, inf_nan_mode="null"), media_type="application/json")


def inert(path: Path, *, download: bool = False) -> Response:
    """Agents wrote it, so whatever its name, it is text that no browser will run."""
    headers = {"Content-Security-Policy": "default-src 'none'; sandbox"}
    return FileResponse(path, headers=headers, media_type="text/plain", filename=path.name if download else None)
