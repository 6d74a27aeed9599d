"""report.md, which fits a pull-request comment."""

import re
from collections.abc import Sequence

from agent_eval.core.text import counted
from agent_eval.report.content import Report
from agent_eval.report.outline import Listing, Statement, outline
from agent_eval.report.terminal import one_line

MOST_BYTES = 60_000
"""GitHub takes 65,536 characters in a comment."""
MOST_ROWS = 40
OPEN_ROWS = 20

_PUNCTUATION = re.compile(r"[\\`*_\[\]<>|~&$#!]|^[-+=](?!\d)")
# A backslash does not stop GitHub from making a mention, a reference or a link. A word joiner does, unseen.
_LINKING = re.compile(r"[@#](?=\w)|:(?=//)|(?<=www)(?=\.)")


def render_markdown(report: Report) -> str:
    first, *blocks = filter(None, map(_block, outline(report)))
    parts, size = [f"## {first.replace('**', '', 2)}"], len(first.encode())
    for part in blocks:
        size += len(part.encode()) + 2
        if size > MOST_BYTES:
            parts.append("The rest does not fit here.")
            break
        parts.append(part)
    return "\n\n".join([*parts, f"Run {_text(report.run.manifest.id)}. Its report.html has the trials.\n"])


def _text(text: str, limit: int = 200) -> str:
    unlinked = _LINKING.sub(lambda match: f"{match[0]}\u2060", one_line(text, limit).strip())
    return _PUNCTUATION.sub(r"\\\g<0>", unlinked)


def _block(block: Statement | Listing) -> str:
    if not isinstance(block, Listing):
        return "\n\n".join([f"**{_text(block.headline)}**", *(_text(text, 1000) for text in block.sentences)])
    if not block.rows:
        return ""
    lines = [_row(block.header), "|" + "---|" * len(block.header), *map(_row, block.rows[:MOST_ROWS])]
    if len(block.rows) > MOST_ROWS:
        lines.append(f"\n... and {counted(len(block.rows) - MOST_ROWS, 'more row')}")
    table = "\n".join(lines)
    if len(block.rows) > OPEN_ROWS:
        table = f"<details><summary>{counted(len(block.rows), 'row')}</summary>\n\n{table}\n\n</details>"
    return f"### {_text(block.title)}\n\n{table}"


def _row(cells: Sequence[str]) -> str:
    indent = "&emsp;" if cells[0].startswith(" ") else ""
    return f"| {indent}{' | '.join(map(_text, cells))} |"
