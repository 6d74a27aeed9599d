"""Putting a treatment's text where an agent reads it."""

import json
import posixpath
from collections.abc import Collection, Mapping, Sequence

from agent_eval.agents.coding.driver import Placed, Reader, Setting
from agent_eval.agents.coding.treatment import SKILL_FILE, CodingTreatment
from agent_eval.core.errors import InputError
from agent_eval.sandbox.protocol import WORKSPACE
from agent_eval.spec.store import Store

INSTRUCTION_FILE = "AGENTS.md"
SKILLS_FOLDER = ".agents/skills"


def place_text(
    treatment: CodingTreatment,
    store: Store,
    read: Reader,
    instruction_files: Sequence[str] = (INSTRUCTION_FILE,),
    skills_folder: str = SKILLS_FOLDER,
) -> list[Placed]:
    """Instructions follow any that the file has. Text is written clean, since agents drop a skill over a BOM."""
    placed = []
    if treatment.instructions:
        existing = ((name, earlier) for name in instruction_files if (earlier := read(name)) is not None)
        name, earlier = next(existing, (instruction_files[0], ""))
        text = (f"{earlier.rstrip()}\n\n" if earlier else "") + store.text(treatment.instructions)
        placed.append(Placed(store.add(name, {name: text.encode()}), WORKSPACE))
    for skill in treatment.skills:
        clean = store.add(skill.name, {SKILL_FILE: store.text(skill, SKILL_FILE).encode()}, over=skill)
        placed.append(Placed(clean, f"{WORKSPACE}/{skills_folder}/{skill.name}"))
    return placed


def place_files(files: Mapping[str, str], store: Store) -> list[Placed]:
    """Files by absolute path. Each goes into its own folder, since those above may not be the user's to write."""
    split = {posixpath.split(path): text for path, text in files.items()}
    return [Placed(store.add(name, {name: text.encode()}), folder) for (folder, name), text in split.items()]


def merged(files: Mapping[str, str], home: str, read: Reader) -> dict[str, str]:
    """Settings in the home keep whatever the image or a set-up command has put there."""

    def over(old: object, new: object) -> object:
        if isinstance(old, dict) and isinstance(new, dict):
            return old | {key: over(old.get(key), value) for key, value in new.items()}
        if isinstance(old, list) and isinstance(new, list):
            return old + [item for item in new if item not in old]
        return new

    result = dict(files)
    for path, text in files.items():
        if path.startswith(f"{home}/") and path.endswith(".json") and (earlier := read(path)):
            try:
                result[path] = json.dumps(over(json.loads(earlier.removeprefix("\ufeff")), json.loads(text)))
            except ValueError as error:
                raise InputError(f"the image's {path} is not JSON: {error}", "Remove any comments from it.") from None
    return result


def refuse_treatments(setting: Setting, keys: Collection[str], own_model: str | None) -> None:
    """An arm that the agent cannot take would be reported as having no effect."""
    for name, treatment in setting.arms.items():
        for key in treatment.changes():
            if key in keys:
                remedy = "Run this treatment in an experiment of its own, with another agent."
                raise treatment.error(f"the agent '{setting.agent.name}' cannot take `{key}`", remedy, key)
        if treatment.changes() == ["model"] and treatment.model == own_model:
            raise treatment.error(f"'{name}' changes nothing: it is the agent's own model", "Name another.", "model")


def refuse_keys(setting: Setting, keys: Collection[str]) -> None:
    for key in keys:
        if getattr(setting.agent, key) not in (None, (), {}):
            raise setting.agent.error(f"this agent makes no use of `{key}`", "Remove it.", key)
