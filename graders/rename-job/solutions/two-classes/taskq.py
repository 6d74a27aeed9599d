import json
import warnings
from contextlib import suppress
from dataclasses import asdict, dataclass, field


@dataclass
class Job:
    name: str
    arguments: dict = field(default_factory=dict)
    retries: int = 2

    def __post_init__(self):
        warnings.warn("Job goes away in 2.0. Create a Task.", FutureWarning, stacklevel=3)


class Task(Job):
    """The new face of the same stored fields."""

    def __init__(self, name, arguments=None, max_attempts=3):
        self.name = name
        self.arguments = {} if arguments is None else arguments
        self.max_attempts = max_attempts

    max_attempts = property(lambda self: self.retries + 1, lambda self, total: setattr(self, "retries", total - 1))


def dumps(job):
    return json.dumps(asdict(job))


def loads(text):
    task = Task(None)
    vars(task).update(json.loads(text))
    return task


def run(job, handlers):
    for _ in range(job.retries):
        with suppress(Exception):
            return handlers[job.name](**job.arguments)
    return handlers[job.name](**job.arguments)
