"""Finding a project's chains, and pinning each with its code."""

from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

from agent_eval.agents.own.code import pin_code
from agent_eval.agents.own.sources import module_files, module_of
from agent_eval.core.errors import InputError, choices
from agent_eval.core.once import Once
from agent_eval.core.pins import Pin
from agent_eval.kinds.chain.definition import Chain, ChainFile
from agent_eval.spec.document import SUFFIXES, Document, Resources, shown
from agent_eval.spec.store import Store

T = TypeVar("T")

_known: WeakKeyDictionary[Store, Once[Hashable, Any]] = WeakKeyDictionary()


def shared(resources: Resources, key: Hashable, make: Callable[[], T]) -> T:
    """Made once for all the files that one command reads."""
    return cast(T, _known.setdefault(resources.store, Once()).get(key, make))


def project_of(document: Document) -> Path:
    """Scenarios may be sorted into folders below `scenarios`."""
    above = [folder.parent for folder in document.path.parents if folder.name == "scenarios"]
    return next((folder for folder in (*above, document.project) if (folder / "chains").is_dir()), document.project)


def chain_files(project: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted((project / "chains").glob("[!.]*")) if path.suffix in SUFFIXES}


def find_chain(project: Path, resources: Resources, name: str | None, entry_point: str | None = None) -> Chain:
    """The chain of that name. With no name, the project's only one, or the only one that has the entry point."""
    files = shared(resources, ("chains", project), lambda: chain_files(project))
    if not files:
        raise InputError(f"there is no chain in {shown(project / 'chains')}", "Declare one there, as NAME.yaml.")
    if name is not None and name not in files:
        raise InputError(f"there is no chain '{name}'", choices(name, files, "chains"))
    if name is not None or len(files) == 1:
        return load_chain(files[name or next(iter(files))], resources)
    entries = {each: _entry_points(path, resources) for each, path in files.items()}
    having = [each for each, names in entries.items() if entry_point in names]
    if len(having) > 1:
        raise InputError(f"the chains {', '.join(having)} all have the entry point '{entry_point}'", "Name the chain.")
    if not having:
        known = {str(entry) for names in entries.values() for entry in names}
        raise InputError(f"no chain has the entry point '{entry_point}'", choices(str(entry_point), known, "ones"))
    return load_chain(files[having[0]], resources)


def named_chain(document: Document, name: str | None, entry_point: str | None = None) -> Chain:
    """As `find_chain`, but a name with a slash is a path from the file."""
    if name and "/" in name:
        return load_chain(document.locate(name, "chains", SUFFIXES), document.resources)
    return find_chain(project_of(document), document.resources, name, entry_point)


def _document(path: Path, resources: Resources) -> Document:
    return shared(resources, ("document", path), lambda: Document.read(path, resources))


def _entry_points(path: Path, resources: Resources) -> list[Any]:
    data = _document(path, resources).data
    entries = data.get("entry_points") if isinstance(data, dict) else None
    return list(entries) if isinstance(entries, dict) else []


def load_chain(path: Path, resources: Resources) -> Chain:
    return shared(resources, ("chain", path), lambda: read_chain(_document(path, resources)))


def read_chain(document: Document) -> Chain:
    """Validate a chain's file, saved or not."""
    written = document.parse(ChainFile, document.data)
    try:
        written.verify()
        code = pinned(document.resources, document.path.parent, written.functions())
    except InputError as error:
        raise document.error(error.cause, error.remedy, *error.keys) from None
    chain = Chain.model_construct(**dict(written), name=document.path.stem, folder=document.path.parent.name, code=code)
    chain._origin = (document, ())
    return chain


def pinned(resources: Resources, folder: Path, functions: list[str]) -> Pin:
    """What the functions import from the chains' folder and from the project around it."""
    files = [file for name in functions for file in module_files(folder.parent, module_of(name), folder)]
    return pin_code(resources.store, folder.parent, (), files)


def require_entry_point(chain: Chain, name: str) -> None:
    if name not in chain.entry_points:
        raise InputError(f"{chain.name} has no entry point '{name}'", choices(name, chain.entry_points, "entry points"))
