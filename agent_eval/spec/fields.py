"""Field types for what users write. Validating one against a document looks it up and pins it."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, ValidationInfo

from agent_eval.core.errors import InputError
from agent_eval.core.pins import Pin
from agent_eval.core.secrets import REFERENCE
from agent_eval.spec.document import Document, document_of, shown
from agent_eval.spec.git_source import GitSource, checkout, public
from agent_eval.spec.problems import explain
from agent_eval.spec.tree import CACHES

Shape = Literal["file", "folder", "either"]


def find_content(document: Document, value: Any, folder: str, shape: Shape) -> tuple[Path, dict[str, str]]:
    """Where a name, a path or a git source is on this machine, and what a pin says of its origin."""
    if isinstance(value, str):
        path = document.locate(value, folder)
        origin = {"source": shown(path)}
    elif isinstance(value, dict):
        try:
            source = GitSource.model_validate(value)
        except ValidationError as failure:
            raise explain(failure, GitSource) from None
        reachable = source.model_copy(update={"git": document.resources.secrets.expand(source.git)})
        path, commit = checkout(reachable, document.path.parent, document.resources.store.say)
        address = public(source.git) + (f"#{source.path}" if source.path else "")
        origin = {"source": address, "ref": source.ref, "commit": commit}
    else:
        raise InputError(f"{value!r} names no content", "Give a name, a path, or {git: URL, ref: REF, path: DIR}.")
    if shape != "either" and path.is_dir() != (shape == "folder"):
        raise InputError(f"{origin['source']} is not a {shape}", f"Name a {shape}.")
    return path, origin


def pin_content(document: Document, path: Path, origin: dict[str, str], skip: Collection[str] = CACHES) -> Pin:
    return document.resources.store.pin(path, "", skip).model_copy(update=origin)


def content(folder: str, shape: Shape, skip: Collection[str] = CACHES) -> BeforeValidator:
    """For `Annotated[Pin, content(...)]`: a bare name in the project's `folder`, a path, or a git source."""

    def validate(value: Any, info: ValidationInfo) -> Any:
        document = document_of(info)
        if document is None or isinstance(value, Pin):
            return value
        return pin_content(document, *find_content(document, value, folder, shape), skip)

    return BeforeValidator(validate, json_schema_input_type=str | GitSource)


def _withhold(value: str, info: ValidationInfo) -> str:
    document = document_of(info)
    if document is None or REFERENCE.search(value):
        return value
    return document.resources.secrets.withhold(value)


_SENSITIVE = re.compile(r"auth|key|token|secret|passw|cookie|credential|signature", re.IGNORECASE)
_URL_CREDENTIAL = re.compile(rf"(?<=://)[^/\s]+(?=@)|[?&][^=&]*(?:{_SENSITIVE.pattern})[^=&]*=([^&#]+)", re.IGNORECASE)
# What is withheld is also masked in the evidence, where an ordinary word should be left alone.
_CREDENTIAL_NAME = re.compile(rf"({_SENSITIVE.pattern}|authorization|password|passwd|credentials)$", re.IGNORECASE)
_SETTING = re.compile(r"[A-Za-z][a-z]{0,11}|\d{1,9}")
_KEY = re.compile(r"(?![/.~])\S+")
_LOGIN = re.compile(r"(?<=://)[^/\s:]*:[^/\s]+(?=@)")


def _withhold_values(values: dict[str, str], info: ValidationInfo) -> dict[str, str]:
    def is_credential(name: str, value: str) -> bool:
        return bool(_CREDENTIAL_NAME.search(name) or (_SENSITIVE.search(name) and not _SETTING.fullmatch(value)))

    return {name: _withhold(value, info) if is_credential(name, value) else value for name, value in values.items()}


def _withhold_variables(values: dict[str, str], info: ValidationInfo) -> dict[str, str]:
    """Most variables are settings, so a plain word, a number or a path is no credential, whatever its name."""

    def kept(name: str, value: str) -> str:
        if _CREDENTIAL_NAME.search(name) and _KEY.fullmatch(value) and not _SETTING.fullmatch(value):
            return _withhold(value, info)
        return _LOGIN.sub(lambda login: _withhold(login[0], info), value)

    return {name: kept(name, value) for name, value in values.items()}


def _withhold_from_url(url: str, info: ValidationInfo) -> str:
    def replace(match: re.Match[str]) -> str:
        secret = match[1] or match[0]
        return match[0].removesuffix(secret) + _withhold(secret, info)

    return _URL_CREDENTIAL.sub(replace, url)


def _whole_number_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | dict) else value


OneOrMore = BeforeValidator(_listed)
"""For a tuple field that also takes a single item."""

Text = Annotated[str, Field(pattern=r"\S")]
Name = Annotated[str, Field(pattern=r"^\S[^\x00-\x1f]*$", max_length=200)]
Seconds = Annotated[float, Field(gt=0, le=7 * 86_400, strict=True)]
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
_Value = Annotated[str, BeforeValidator(_whole_number_as_text), Field(pattern=r"^[^\x00]*$")]
Variables = Annotated[dict[VariableName, _Value], AfterValidator(_withhold_variables)]
"""Values may hold `${NAME}`: use them through `Secrets.expand`, as with headers and URLs."""
Headers = Annotated[dict[str, str], AfterValidator(_withhold_values)]
"""A credential that is spelt out is swapped for a reference, so that it is never stored."""
Url = Annotated[str, AfterValidator(_withhold_from_url)]
