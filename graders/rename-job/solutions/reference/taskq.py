import json
import warnings
from contextlib import suppress
from dataclasses import dataclass


def _deprecated(old, new):
    warnings.warn(f"{old} is deprecated: use {new}", DeprecationWarning, stacklevel=3)


@dataclass(init=False)
class Task:
    name: str
    arguments: dict
    max_attempts: int

    def __init__(self, name, arguments=None, retries=None, *, max_attempts=3):
        if retries is not None:
            _deprecated("retries", "max_attempts")
        self.name, self.arguments = name, arguments or {}
        self.max_attempts = max_attempts if retries is None else retries + 1

    @property
    def retries(self):
        _deprecated("retries", "max_attempts")
        return self.max_attempts - 1

    @retries.setter
    def retries(self, count):
        _deprecated("retries", "max_attempts")
        self.max_attempts = count + 1


def __getattr__(name):
    if name != "Job":
        raise AttributeError(name)
    _deprecated("Job", "Task")
    return Task


def dumps(job):
    return json.dumps({"name": job.name, "arguments": job.arguments, "retries": job.max_attempts - 1})


def loads(text):
    message = json.loads(text)
    return Task(max_attempts=message.pop("retries", 2) + 1, **message)


def run(job, handlers):
    for _ in range(job.max_attempts - 1):
        with suppress(Exception):
            return handlers[job.name](**job.arguments)
    return handlers[job.name](**job.arguments)
