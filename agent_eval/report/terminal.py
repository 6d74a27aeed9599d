"""A report as plain text."""

import shutil
import textwrap
from collections.abc import Iterable, Sequence

from agent_eval.core.text import clip, counted, printable
from agent_eval.report.content import Report
from agent_eval.report.outline import Block, Listing, Statement, outline

WIDEST = 110
MOST_ROWS = 60


def summary(report: Report) -> str:
    return render(outline(report))


def render(blocks: Iterable[Block], most_rows: int | None = MOST_ROWS) -> str:
    return "\n\n".join(filter(None, (_block(block, most_rows) for block in blocks)))


def one_line(text: str, limit: int = 300) -> str:
    """Keeps a row's indent."""
    return clip(printable(text).replace("\n", " ").replace("\t", " ").rstrip(), limit)


def _width() -> int:
    return min(max(shutil.get_terminal_size((WIDEST, 0)).columns, 40), WIDEST)


def _block(block: Block, most_rows: int | None) -> str:
    if isinstance(block, Statement):
        return _prose(block)
    if isinstance(block, Listing):
        return _table(block, most_rows) if block.rows else ""
    return block.text and f"{one_line(block.title)}\n{textwrap.indent(printable(block.text).rstrip(), '  ')}"


def _prose(statement: Statement) -> str:
    return "\n".join([one_line(statement.headline), *(_wrapped(printable(text), "  ") for text in statement.sentences)])


def _wrapped(text: str, indent: str) -> str:
    lines = textwrap.wrap(text, _width() - len(indent), break_long_words=False, break_on_hyphens=False)
    return "\n".join(indent + line for line in lines)


def _table(listing: Listing, most_rows: int | None) -> str:
    rows = [[one_line(cell) for cell in row] for row in (listing.header, *listing.rows[:most_rows])]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [_line(row, widths) for row in rows]
    if listing.prose and max(map(len, lines)) > _width():
        # The sentences go below their rows.
        lines = [_line(rows[0][:-1], widths)]
        lines += [f"{_line(cells, widths)}\n{_wrapped(text, ' ' * 6)}".rstrip() for *cells, text in rows[1:]]
    if left := len(listing.rows) - len(rows) + 1:
        lines.append(f"  ... and {counted(left, 'more row')}")
    return "\n".join([one_line(listing.title), *lines])


def _line(cells: Sequence[str], widths: Sequence[int]) -> str:
    return "  " + "  ".join(map(str.ljust, cells, widths)).rstrip()
