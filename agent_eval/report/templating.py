"""The one set of templates, for report files, notebooks and the web app."""

import re
from base64 import b64encode
from collections.abc import Callable, Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from agent_eval.core.settings import cache_folder
from agent_eval.core.text import clip, counted, printable
from agent_eval.report import exhibits, numbers, outline

TEMPLATES = Path(__file__).with_name("templates")

_DIFF_LINE = re.compile(r"^(?:(?P<head>diff .*|(?:\+\+\+|---) .*)|(?P<hunk>@@.*)|(?P<add>\+.*)|(?P<cut>-.*))\n?", re.M)


@cache
def environment(*folders: Path) -> jinja2.Environment:
    """Templates in `folders` are found first, and can extend and import ours."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, TEMPLATES]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        # Compiling the templates takes longer than reporting a small run.
        bytecode_cache=jinja2.FileSystemBytecodeCache(str(cache_folder("templates"))),
    )
    templates.filters.update(clip=clip, counted=counted, marked=marked, diff=diff, within=exhibits.within)
    templates.filters.update(as_text=exhibits.as_text, tabulate=exhibits.tabulate, facts=exhibits.facts)
    templates.filters.update(points=numbers.points, percent=numbers.percent)
    templates.tests.update(flat=exhibits.is_flat, table=exhibits.is_table)
    templates.globals.update(outline=outline, asset=asset, script_source=script_source)
    return templates


def macro(template: str, name: str) -> Callable[..., Markup]:
    found: Callable[..., Markup] = getattr(environment().get_template(template).module, name)
    return found


def asset(name: str) -> Markup:
    """Our own style sheet or script, to be put inside a page."""
    return Markup((TEMPLATES / name).read_text(encoding="utf-8"))


def script_source() -> str:
    """What a Content-Security-Policy must list for the page's one script to run."""
    return f"'sha256-{b64encode(sha256(asset('page.js').encode()).digest()).decode()}'"


def marked(text: str, quotes: Sequence[str] = ()) -> Markup:
    """Escaped text, with each quotation highlighted."""
    if not (found := [re.escape(printable(quote)) for quote in quotes if quote in text]):
        return escape(printable(text))
    pieces = re.split(f"({'|'.join(sorted(found, key=len, reverse=True))})", printable(text))
    return Markup().join(Markup("<mark>%s</mark>") % piece if at % 2 else piece for at, piece in enumerate(pieces))


def diff(text: str, quotes: Sequence[str] = ()) -> Markup:
    """A patch with its lines in classes. A highlight may not span lines, so quotations are matched line by line."""
    lines = [line.strip() for quote in quotes for line in quote.splitlines() if len(line.strip()) > 3]
    escaped = str(marked(text, lines))
    return Markup(_DIFF_LINE.sub(lambda line: f'<span class="{line.lastgroup}">{line[0]}</span>', escaped))
