"""What a treatment may change for a coding agent."""

import re
from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import ValidationInfo, field_validator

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
            declared = re.match(r"---\n(?:.*\n)*?name:\s*['\"]?(\w[\w.-]*)['\"]?\s*\n", store.text(skill, SKILL_FILE))
            name = declared[1] if declared else skill.name
            if name in named:
                raise InputError(f"two skills are named '{name}'", "Rename one, or leave it out.", keys=(index,))
            named[name] = skill.model_copy(update={"name": name})
        return tuple(named.values())

    def texts(self, store: Store) -> dict[str, str]:
        own = {INSTRUCTIONS: store.text(self.instructions)} if self.instructions else {}
        return own | {f"skill {skill.name}": store.text(skill, SKILL_FILE) for skill in self.skills}

    def with_texts(self, store: Store, texts: Mapping[str, str]) -> Self:
        def replaced(pin: Pin, label: str, file: str) -> Pin:
            return store.add(pin.name, {file: texts[label].encode()}, over=pin) if label in texts else pin

        instructions = self.instructions and replaced(self.instructions, INSTRUCTIONS, self.instructions.name)
        skills = tuple(replaced(skill, f"skill {skill.name}", SKILL_FILE) for skill in self.skills)
        return type(self).model_validate(dict(self) | {"instructions": instructions, "skills": skills})
