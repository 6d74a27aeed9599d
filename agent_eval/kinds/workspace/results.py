"""What one run of a grader reported, and the capabilities that follow."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from agent_eval.core.model import Model
from agent_eval.core.outcomes import Capability
from agent_eval.sandbox.protocol import Exit

Status = Literal["passed", "failed", "skipped"]


class Results(Model):
    tests: dict[str, tuple[Status, str]] = {}
    """Status and message by id. An id is a test's name behind the names of what holds it, joined by `::`."""
    problem: str = ""
    """Why tests are missing, if any are: an error at start-up, a crash or a hang."""
    score: float | None = None
    """The mean reward, from a grader that gives one."""
    log: str = ""
    seconds: float = 0

    @property
    def all_passed(self) -> bool:
        return bool(self.tests) and not self.problem and all(status == "passed" for status, _ in self.tests.values())

    def capabilities(self, expected: Iterable[str]) -> list[Capability]:
        """One for each expected test, reported or not. A test that nobody expected counts only if it failed."""
        ids = dict.fromkeys([*expected, *(test for test, (status, _) in self.tests.items() if status == "failed")])
        unreported: tuple[Status, str] = ("failed", self.problem or "the grader did not report this test")
        outcomes = {name: self.tests.get(test, unreported) for test, name in names(ids).items()}
        return [Capability(name=name, status=status, message=message) for name, (status, message) in outcomes.items()]


def names(ids: Iterable[str]) -> dict[str, str]:
    """A capability is named as its test is, and by its whole id only where that would be ambiguous."""
    short = {test: test.rpartition("::")[2] for test in ids}
    counts = Counter(short.values())
    return {test: name if counts[name] == 1 else test for test, name in short.items()}


def worst(earlier: tuple[Status, str] | None, later: tuple[Status, str]) -> tuple[Status, str]:
    """A test with several cases or phases passes only if all do."""
    return min(earlier or later, later, key=lambda outcome: ("failed", "skipped", "passed").index(outcome[0]))


def cut_short(ended: Exit, timeout: float, last_words: str) -> str:
    if ended.timed_out:
        return f"the grader hung, and was stopped after {timeout:g} s"
    if ended.out_of_memory:
        return "the grader ran out of memory"
    return f"the grader exited with code {ended.code} before reporting" + (f": {last_words}" if last_words else "")
