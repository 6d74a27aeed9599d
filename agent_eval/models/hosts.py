"""The hosts that a scenario lets its sandbox reach."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

_NAME = r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*"
_RULE = re.compile(rf"(\*\.)?({_NAME})(?::([0-9]{{1,5}}))?")
_WEB_PORTS = (80, 443)


class Service(NamedTuple):
    """One address that a sandbox reaches through a path of the gateway, which adds the credentials."""

    url: str
    headers: Mapping[str, str]
    mask: Callable[[bytes], bytes]
    """Hides them in an answer, keeping its length."""


def _check(rule: str) -> str:
    if not _RULE.fullmatch(rule.lower()):
        raise ValueError(f"'{rule}' is not a host: write example.org, *.example.org or example.org:8080")
    return rule


HostRule = Annotated[str, AfterValidator(_check)]
"""The type of an allowed host in a user's file."""


def allows(rules: Iterable[str], host: str, port: int) -> bool:
    """A rule without a port means 80 and 443. `*.example.org` does not cover example.org itself."""
    host = host.lower().removesuffix(".")
    if not re.fullmatch(_NAME, host):
        return False
    for rule in filter(None, (_RULE.fullmatch(rule.lower()) for rule in rules)):
        wild, name, only_port = rule.groups()
        if (host.endswith(f".{name}") if wild else host == name) and port in (
            (int(only_port),) if only_port else _WEB_PORTS
        ):
            return True
    return False
