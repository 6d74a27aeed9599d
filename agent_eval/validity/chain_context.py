"""What a chain scenario's own file cannot tell: what its neighbours expect, and what its chain used to yield."""

import contextlib
import json
from pathlib import Path
from typing import Any, NamedTuple

from agent_eval.core.errors import InputError
from agent_eval.core.git import ask_git
from agent_eval.core.model import digest
from agent_eval.core.settings import remembered
from agent_eval.kinds import recognise
from agent_eval.kinds.chain.definition import Chain
from agent_eval.kinds.chain.expectations import as_text, visible
from agent_eval.kinds.chain.loading import shared
from agent_eval.kinds.chain.scenario import ChainScenario, read
from agent_eval.spec.design import Selection
from agent_eval.spec.document import SUFFIXES, Document, Resources
from agent_eval.spec.yaml_file import read_yaml


class Group(NamedTuple):
    size: int = 0
    everywhere: tuple[tuple[str, str, str], ...] = ()
    """The agent, key and expectation that all of them have."""


def neighbours(scenario: ChainScenario, resources: Resources) -> Group:
    """The scenarios in the same folder with the same entry point, this one included."""
    folder = Path(scenario.file).parent
    groups = shared(resources, ("neighbours", folder), lambda: _groups(folder, resources))
    return groups.get((scenario.chain, scenario.entry_point), Group())


def _groups(folder: Path, resources: Resources) -> dict[tuple[str | None, str], Group]:
    groups: dict[tuple[str | None, str], Group] = {}
    for path in sorted(path for path in folder.glob("*") if path.suffix in SUFFIXES):
        with contextlib.suppress(InputError):  # It is reported when its own file is checked.
            document = Document.read(path, resources)
            for each in read(document, Selection()) if recognise(document.data) == "chain" else ():
                own = [(a, k, as_text(v)) for a in each.expected_outcomes for k, v in each.expected_of(a).items()]
                size, common = groups.get((each.chain, each.entry_point), (0, own))
                groups[each.chain, each.entry_point] = Group(size + 1, tuple(item for item in common if item in own))
    return groups


def added_yields(scenario: ChainScenario, chain: Chain) -> dict[str, list[str]]:
    """The keys that live agents yield now, and did not when the scenario's file was last edited."""
    live = [name for name in chain.reachable(scenario.entry_point) if name not in scenario.agent_stubs]
    now = {name: list(visible(chain.agents[name].yields or {})) for name in live}
    path = Path(scenario.file).absolute()
    if not path.is_file():
        return {}
    # Git knows nothing of decorators or of uncommitted files, so what was first seen with this text is kept too.
    key = digest(str(path), path.read_bytes().hex(), scenario.name, chain.name)
    then = json.loads(remembered("yields", key, lambda: json.dumps(now).encode())) | _committed(path, chain)
    return {name: [key for key in keys if key not in then[name]] for name, keys in now.items() if name in then}


def _committed(scenario: Path, chain: Chain) -> dict[str, Any]:
    """The yields in the chain's file, at the commit that last changed the scenario."""
    file = Path(chain.file).absolute()
    commit = ask_git(scenario.parent, "log", "-1", "--format=%H", "--", scenario.name).strip()
    if not commit or ask_git(scenario.parent, "status", "--porcelain", "--", scenario.name):
        return {}
    try:
        agents = read_yaml(ask_git(file.parent, "show", f"{commit}:./{file.name}").encode(), chain.file)[0]["agents"]
        return {
            name: agent.get("yields") or {}
            for name, agent in agents.items()
            if "yields" in agent or not chain.in_python
        }
    except (InputError, TypeError, KeyError, AttributeError):  # It was no chain then.
        return {}
