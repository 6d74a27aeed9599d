"""Schedules: one file each in the project's `schedules` folder, and when each last fired."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import yaml
from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, ValidationError

from agent_eval.core.errors import InputError, choices
from agent_eval.core.files import replace_file
from agent_eval.core.model import Model
from agent_eval.core.secrets import REFERENCE
from agent_eval.health.store import STATE
from agent_eval.kinds.protocol import SandboxChoice
from agent_eval.spec.design import Selection
from agent_eval.spec.document import Document, Resources
from agent_eval.spec.fields import OneOrMore, Seconds, Text
from agent_eval.spec.problems import explain

FOLDER = "schedules"
YEAR = timedelta(days=365)
FIRINGS_COUNTED = 20_000

_NAME = re.compile(r"\w[\w.-]{0,79}")
_BY_NAME = "Put it in an environment variable, and write '${NAME}' in single quotes."


def _cron(expression: str) -> str:
    try:
        if len(expression.split()) == 5 and next(CronSim(expression, datetime.now(UTC)), None):
            return expression
        fault = "it needs five fields, and a date that exists"
    except CronSimError as error:
        fault = str(error).lower()
    remedy = "Give minute, hour, day of month, month and day of week, as in '30 6 * * 1-5'."
    raise InputError(f"'{expression}' is not a cron expression: {fault}", remedy)


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise InputError(f"there is no time zone '{name}'", "Name one such as UTC or Europe/Paris.") from None


def _address(value: str) -> str:
    if not REFERENCE.fullmatch(value):
        raise InputError("a webhook's address is a secret, which a schedule does not store", _BY_NAME)
    return value


def _header(value: str) -> str:
    if not REFERENCE.search(value):
        raise InputError("a webhook's header may be a secret, which a schedule does not store", _BY_NAME)
    return value


class Schedule(Model):
    cron: Annotated[str, AfterValidator(_cron)]
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"
    paths: Annotated[tuple[Text, ...], OneOrMore, Field(min_length=1)]
    """Relative to the project."""
    selection: Selection = Selection()
    arm: str | None = None
    jobs: Annotated[int, Field(ge=1, le=1024)] | None = None
    sandbox: SandboxChoice = "auto"
    max_time: Seconds | None = None
    max_cost: Annotated[float, Field(gt=0)] | None = None
    webhook: Annotated[str, AfterValidator(_address)] | None = None
    headers: dict[str, Annotated[str, AfterValidator(_header)]] = {}

    @classmethod
    def of(cls, **values: object) -> "Schedule":
        try:
            return cls.model_validate(values)
        except ValidationError as failure:
            raise explain(failure, cls) from None

    def firings(self, after: datetime) -> Iterator[datetime]:
        return (time.astimezone(UTC) for time in CronSim(self.cron, after.astimezone(ZoneInfo(self.timezone))))

    def firings_a_year(self, now: datetime) -> float:
        """Counted over the coming year; for a schedule that fires every few minutes, over its first weeks."""
        times = list(islice(takewhile(lambda time: time <= now + YEAR, self.firings(now)), FIRINGS_COUNTED))
        return len(times) * (YEAR / (times[-1] - now) if len(times) == FIRINGS_COUNTED else 1)


class Firing(Model):
    ended: datetime
    outcome: str
    job: str | None = None


def daily(time: str) -> str:
    """The cron expression for a time of day."""
    if not (match := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", time)):
        raise InputError(f"'{time}' is not a time of day", "Write it as HH:MM, such as 06:30.")
    return f"{int(match[2])} {int(match[1])} * * *"


class Schedules:
    def __init__(self, project: Path) -> None:
        self.project = project
        self.results = project / "results"

    def names(self) -> list[str]:
        return sorted(path.stem for path in (self.project / FOLDER).glob("*.yaml") if _NAME.fullmatch(path.stem))

    def read(self, name: str) -> Schedule:
        document = Document.read(self._file(name), Resources())
        return document.parse(Schedule, document.data)

    def add(self, name: str, schedule: Schedule) -> None:
        path = self._file(name)
        if path.exists():
            raise InputError(f"there is already a schedule '{name}'", "Choose another name, or remove it first.")
        data = schedule.model_dump(mode="json", exclude_defaults=True)
        self._state(name).unlink(missing_ok=True)
        replace_file(path, yaml.safe_dump(data, sort_keys=False, allow_unicode=True).encode())

    def remove(self, name: str) -> None:
        if name not in (names := self.names()):
            raise InputError(f"there is no schedule '{name}'", choices(name, names, "schedules"))
        self._file(name).unlink()
        self._state(name).unlink(missing_ok=True)

    def last(self, name: str) -> Firing | None:
        try:
            return Firing.model_validate_json(self._state(name).read_bytes())
        except (OSError, ValueError):
            return None

    def record(self, name: str, outcome: str, job: str | None = None) -> None:
        firing = Firing(ended=datetime.now(UTC), outcome=outcome, job=job)
        replace_file(self._state(name), firing.model_dump_json().encode())

    def due(self, name: str, schedule: Schedule) -> datetime:
        """The first firing since the last one ended, or since the file was written. A missed one is in the past."""
        last = self.last(name)
        return next(
            schedule.firings(last.ended if last else datetime.fromtimestamp(self._file(name).stat().st_mtime, UTC))
        )

    def _file(self, name: str) -> Path:
        if not _NAME.fullmatch(name):
            raise InputError(f"'{name}' cannot name a schedule", "Use up to 80 letters, digits, dots and hyphens.")
        return self.project / FOLDER / f"{name}.yaml"

    def _state(self, name: str) -> Path:
        return self.results / STATE / f"schedule-{name}.json"
