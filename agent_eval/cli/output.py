"""Results go to standard output, and everything else to standard error."""

import click

from agent_eval.core.text import printable

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def say(text: str) -> None:
    click.echo(printable(text), err=True)


def show(text: str) -> None:
    click.echo(printable(text))


def show_json(value: object) -> None:
    from pydantic_core import to_json

    click.echo(to_json(value, indent=2, ensure_ascii=True, inf_nan_mode="null"))


def table(rows: list[list[str]]) -> str:
    cells = [[printable(" ".join(cell.split())) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
