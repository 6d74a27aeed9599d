"""A report as plain text."""

import textwrap
from collections.abc import Iterable

from agent_eval.core.text import clip, counted, printable
from agent_eval.report.content import Report
from agent_eval.report.outline import Block, Listing, Statement, outline

WIDTH = 110
MOST_ROWS = 60


def summary(report: Report) -> str:
    return render(outline(report))


def render(blocks: Iterable[Block], most_rows: int | None = MOST_ROWS) -> str:
    return "\n\n".join(filter(None, (_block(block, most_rows) for block in blocks)))


def one_line(text: str, limit: int = 300) -> str:
    """Keeps a row's indent."""
    return clip(printable(text).replace("\n", " ").replace("\t", " ").rstrip(), limit)


def _block(block: Block, most_rows: int | None) -> str:
    if isinstance(block, Statement):
        return _prose(block)
    if isinstance(block, Listing):
        return _table(block, most_rows) if block.rows else ""
    return block.text and f"{one_line(block.title)}\n{textwrap.indent(printable(block.text).rstrip(), '  ')}"


def _prose(statement: Statement) -> str:
    wrapper = textwrap.TextWrapper(
        WIDTH, initial_indent="  ", subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return "\n".join([one_line(statement.headline), *(wrapper.fill(printable(text)) for text in statement.sentences)])


def _table(listing: Listing, most_rows: int | None) -> str:
    rows = [[one_line(cell) for cell in row] for row in (listing.header, *listing.rows[:most_rows])]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if left := len(listing.rows) - len(rows) + 1:
        lines.append(f"  ... and {counted(left, 'more row')}")
    return "\n".join([one_line(listing.title), *lines])
