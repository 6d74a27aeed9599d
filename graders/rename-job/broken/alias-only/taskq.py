import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field


@dataclass
class Task:
    name: str
    arguments: dict = field(default_factory=dict)
    max_attempts: int = 3


def dumps(job):
    return json.dumps(asdict(job))


def loads(text):
    return Task(**json.loads(text))


def run(job, handlers):
    for _ in range(job.max_attempts - 1):
        with suppress(Exception):
            return handlers[job.name](**job.arguments)
    return handlers[job.name](**job.arguments)


Job = Task
