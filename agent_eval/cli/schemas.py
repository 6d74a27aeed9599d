"""`schemas`."""

from pathlib import Path

import click

from agent_eval.cli import output


@click.command()
@click.argument("folder", default="schemas", type=click.Path(file_okay=False, path_type=Path))
def schemas(folder: Path) -> None:
    """Write JSON Schemas of the YAML files into FOLDER (schemas), so that editors complete them."""
    from agent_eval.api.schemas import write_schemas

    for path in write_schemas(folder):
        output.show(str(path))
