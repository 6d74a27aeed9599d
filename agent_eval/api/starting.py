"""`init`: a new project."""

from pathlib import Path

from agent_eval.core.errors import InputError, Place

STARTER = Path(__file__).parents[1] / "templates" / "starter"


def init(folder: Path) -> list[Path]:
    """Write the starter project, and give its files. Nothing is written if any of them would replace another."""
    sources = [path for path in sorted(STARTER.rglob("*")) if path.is_file() and "__pycache__" not in path.parts]
    files = {folder / source.relative_to(STARTER): source.read_bytes() for source in sources}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError("this file would be replaced", "Move it away, or name another folder.", Place(str(path)))
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    (folder / "results").mkdir(exist_ok=True)
    return list(files)
