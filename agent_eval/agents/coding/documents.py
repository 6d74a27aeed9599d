"""Markdown with front matter, in which skills and sub-agents are written."""

import re
from typing import Any, NamedTuple

import yaml

from agent_eval.core.errors import InputError
from agent_eval.core.pins import Pin
from agent_eval.spec.prose import FRONT_MATTER
from agent_eval.spec.store import Store
from agent_eval.spec.yaml_file import read_yaml

_ONE_LINE = re.compile(r"^([\w-]+):[ \t]+(\S.*)$", re.MULTILINE)


def split(text: str) -> tuple[dict[str, Any], str]:
    """The front matter and the body. As agents do, it forgives a value that holds a colon and has no quotes."""
    if not (found := FRONT_MATTER.match(text)):
        return {}, text
    try:
        fields = read_yaml(found[1].encode(), "front matter")[0]
    except InputError:
        fields = dict(_ONE_LINE.findall(found[1]))
    return fields if isinstance(fields, dict) else {}, text[found.end() :]


class Subagent(NamedTuple):
    name: str
    description: str
    body: str
    extras: dict[str, Any]

    @classmethod
    def read(cls, store: Store, file: Pin) -> "Subagent":
        fields, body = split(store.text(file))
        name, description = fields.pop("name", file.name.partition(".")[0]), fields.pop("description", None)
        if not (isinstance(description, str) and description.strip() and body.strip()):
            remedy = "Start it with a `description` between two lines of ---, and follow that with its prompt."
            raise InputError(f"{file.source} needs a description and a prompt to be a sub-agent", remedy)
        if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9-]{0,63}", name)):
            remedy = "Give it a `name` of lower-case letters, digits and hyphens."
            raise InputError(f"not every agent would take {name!r} as a sub-agent's name", remedy)
        return cls(name, description.strip(), body, fields)

    def markdown(self, **more: str) -> str:
        fields = {"name": self.name, "description": self.description, **self.extras, **more}
        return f"---\n{yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=1 << 20)}---\n{self.body}"
