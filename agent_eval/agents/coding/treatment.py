"""What a treatment may change for a coding agent."""

import re
from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import ValidationInfo, field_validator

from agent_eval.agents.coding.documents import Subagent, split
from agent_eval.agents.coding.mcp import McpServer, ServerName
from agent_eval.core.errors import InputError
from agent_eval.core.pins import Pin
from agent_eval.spec.document import document_of
from agent_eval.spec.fields import Name, OneOrMore, Text, Variables, content
from agent_eval.spec.parts import Treatment
from agent_eval.spec.store import Store
from agent_eval.spec.tree import CACHES

SKILL_FILE = "SKILL.md"
INSTRUCTIONS = "instructions"

# A skill's own `evals` folder holds the answers to its tests.
Skill = Annotated[Pin, content("treatments", "folder", {*CACHES, "/evals"})]


class CodingTreatment(Treatment):
    instructions: Annotated[Pin, content("treatments", "file")] | None = None
    skills: Annotated[tuple[Skill, ...], OneOrMore] = ()
    mcp: dict[ServerName, McpServer] = {}
    subagents: Annotated[tuple[Annotated[Pin, content("treatments", "file")], ...], OneOrMore] = ()
    files: Annotated[Pin, content("treatments", "either")] | None = None
    env: Variables = {}
    setup: Text | None = None
    model: Name | None = None

    @field_validator("skills")
    @classmethod
    def _are_skills(cls, skills: tuple[Pin, ...], info: ValidationInfo) -> tuple[Pin, ...]:
        if (document := document_of(info)) is None:
            return skills
        store, named = document.resources.store, dict[str, Pin]()
        for index, skill in enumerate(skills):
            if not (store.folder(skill) / SKILL_FILE).is_file():
                raise InputError(f"{skill.source} has no {SKILL_FILE}", "Name the skill's own folder.", keys=(index,))
            # Agents pass over a skill whose folder is not named as its front matter says.
            declared = str(split(store.text(skill, SKILL_FILE))[0].get("name") or "")
            name = declared if re.fullmatch(r"\w[\w.-]*", declared) else skill.name
            if name in named:
                raise InputError(f"two skills are named '{name}'", "Rename one, or leave it out.", keys=(index,))
            named[name] = skill.model_copy(update={"name": name})
        return tuple(named.values())

    @field_validator("subagents")
    @classmethod
    def _are_subagents(cls, files: tuple[Pin, ...], info: ValidationInfo) -> tuple[Pin, ...]:
        if document := document_of(info):
            names = [Subagent.read(document.resources.store, file).name for file in files]
            if len(set(names)) < len(names) or len({file.name for file in files}) < len(files):
                raise InputError("two sub-agents, or their files, have the same name", "Rename one, or leave it out.")
        return files

    def texts(self, store: Store) -> dict[str, str]:
        return {label: store.text(pin, file) for label, (pin, file) in self._prose().items()}

    def with_texts(self, store: Store, texts: Mapping[str, str]) -> Self:
        new = {
            pin: store.add(pin.name, {file: texts[label].encode()}, over=pin)
            for label, (pin, file) in self._prose().items()
            if label in texts
        }
        pins = {key: tuple(new.get(pin, pin) for pin in getattr(self, key)) for key in ("skills", "subagents")}
        instructions = self.instructions and new.get(self.instructions, self.instructions)
        return type(self).model_validate(dict(self) | pins | {"instructions": instructions})

    def _prose(self) -> dict[str, tuple[Pin, str]]:
        own = {INSTRUCTIONS: (self.instructions, self.instructions.name)} if self.instructions else {}
        own |= {f"skill {skill.name}": (skill, SKILL_FILE) for skill in self.skills}
        return own | {f"sub-agent {file.name}": (file, file.name) for file in self.subagents}
