"""Whether a fixture or a treatment gives away what the agent should work out."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import compress, count

from agent_eval.core.errors import Place
from agent_eval.core.findings import Finding
from agent_eval.core.pins import Pin, fingerprint
from agent_eval.spec.store import Store
from agent_eval.validity.rules import finding
from agent_eval.validity.workspace.material import Answers, Guidance, text_files
from agent_eval.validity.workspace.wording import File, Sentence, Words, quoted, runs, terms, words

_RUN = 4
_DEPENDENCIES = re.compile(r"(^|/)(node_modules|vendor|third_party|site-packages|\.?venv)/")
_OUTPUT = re.compile(
    r"(?:^|/)(?:(?:dist|__pycache__|htmlcov|storybook-static|\.(?:next|nuxt|output|turbo|(?:\w+[-_])?cache))(?=/)"
    r"|(?:build|out|target|coverage)(?=/(?:lib/|.*\.(?:[cm]?js|d\.ts|css|html|info|o|so|class|jar|rlib)$)))"
    r"|\.(?:pyc|tsbuildinfo|(?:[cm]?js|ts|css)\.map|orig|bak)$"
)
_MARKERS = frozenset((b"todo", b"fixme", b"hint", b"xxx"))
_NOTE = re.compile(r"(?:\b(?:TODO|FIXME|HINT|XXX)\b|(?:#|//|/\*|<!--) ?(?i:todo|fixme|hint)\b)(.{0,300})")
_NOTES_FILE = re.compile(r"(^|/)(todo|hints?)(\.md|\.txt)?$", re.IGNORECASE)
_COMMENT = re.compile(r"(?:#|//|/?\*|<!--|\"\"\") ?(.{20,300})")
_NO_PREVIEW = "Remove stubs, tests, examples and pictures of what is to be made from scratch: they show how."


class Copies:
    """Finds a solution's added text in other files. Sharing an idiom or a few lines with it is not enough."""

    def __init__(self, answers: Answers) -> None:
        self._owners: dict[Words, list[str]] = defaultdict(list)
        self._needed: dict[str, float] = {}
        for files in answers.solutions:
            added = {file.shown: set(runs(words(file.text), _RUN)) for file in files}
            whole = sum(map(len, added.values()))
            for shown, own in added.items():
                self._needed[shown] = max(4, min(0.7 * len(own), 300), min(whole / 2, 25))
                for run in own:
                    self._owners[run].append(shown)

    def find(self, said: list[bytes]) -> tuple[int, str] | None:
        """The word at which a copy starts, and the solution's file."""
        if not self._owners:
            return None
        starts = compress(count(), map(self._owners.__contains__, runs(said, _RUN)))
        found = {tuple(said[start : start + _RUN]): start for start in starts}
        for shown, shared in Counter(shown for run in found for shown in self._owners[run]).items():
            if shared >= self._needed[shown]:
                return min(start for run, start in found.items() if shown in self._owners[run]), shown
        return None


class Clues:
    """Finds notes that bear on the task. Any real project has others."""

    def __init__(self, answers: Answers, guidances: list[Guidance]) -> None:
        scenario = answers.scenario
        added = [file for files in answers.solutions for file in files]
        self._guidances = guidances
        self._edited = answers.edited
        self._names = answers.asked_for
        self._task = set(terms(" ".join([scenario.prompt, scenario.hypothesis, *answers.titles]).replace("_", " ")))
        self._solved = {term for file in added for term in terms(file.text)} | set(terms("implement code solution"))

    def find(self, file: File) -> tuple[int, str] | None:
        edited = file.name in self._edited
        for note in re.finditer(r"(.+)", file.text) if _NOTES_FILE.search(file.name) else _NOTE.finditer(file.text):
            own = set(terms(note[1]))
            shared = own & self._task | (own & self._solved if edited else set())
            if (
                len(shared) >= max(1 if edited else 3, len(own) / 2)
                or not self._names.isdisjoint(re.findall(r"\w+", note[1]))
                or any(guidance.paraphrased(note[1]) for guidance in self._guidances)
            ):
                return note.start(), note[0]
        return None


def fixture_findings(answers: Answers, guidances: list[Guidance]) -> Iterator[Finding]:
    fixture, copies, clues = answers.scenario.fixture, Copies(answers), Clues(answers, guidances)
    edited = {posixpath.basename(name) for name in answers.edited}
    yield from _exposed_grader(answers, fixture, "the fixture")
    yield from _stale_output(fixture, answers.store)
    yield from _named_for_task(answers)
    for file in text_files(answers.store, fixture):
        said = words(file.text)
        for guidance in guidances:
            if repeated := _repeated(file, said, guidance, edited=file.name in answers.edited):
                message = f"the fixture repeats {repeated[1].place}: {quoted(repeated[1].text)}"
                remedy = "Remove it from the fixture, or the control is treated too."
                yield finding("fixture-holds-treatment", message, remedy, repeated[0], guidance.arm)
        # A file that the prompt hands over is the task's input, of which a solution may well keep much.
        name = posixpath.basename(file.name)
        handed_over = name not in edited and name in answers.scenario.prompt
        if not handed_over and (copy := copies.find(said)):
            message, remedy = f"the fixture holds much of {copy[1]}", "Remove it: an agent can copy it."
            yield finding("fixture-holds-solution", message, remedy, file.place_of_word(copy[0]))
        elif not _DEPENDENCIES.search(file.name) and (use := _use_of(answers.created, file.text)):
            yield finding("fixture-previews-task", f"the fixture already has {use[1]}", _NO_PREVIEW, file.place(use[0]))
        noted = _NOTES_FILE.search(file.name) or not _MARKERS.isdisjoint(said)
        if noted and not _DEPENDENCIES.search(file.name) and (clue := clues.find(file)):
            message, remedy = f"a note hints at the task: {quoted(clue[1])}", "Remove it: only the prompt may ask."
            yield finding("fixture-clue", message, remedy, file.place(clue[0]))


def _repeated(file: File, said: list[bytes], guidance: Guidance, *, edited: bool) -> tuple[Place, Sentence] | None:
    """Where a file quotes a treatment or, if the agent is sure to open it, gives a rule's gist in a comment."""
    if quotation := guidance.quotation(said):
        return file.place_of_word(quotation[0]), quotation[1]
    gists = ((match, guidance.paraphrased(match[1])) for match in _COMMENT.finditer(file.text if edited else ""))
    return next(((file.place(match.start()), rule) for match, rule in gists if rule), None)


def _use_of(names: set[str], text: str) -> tuple[int, str] | None:
    """Where code defines, imports or calls one of the names, and that name."""
    if not (held := "|".join(sorted(name for name in names if name in text))):
        return None
    keywords = "def|class|function|func|fn|const|import|export"
    match = re.search(rf"(?:<|\b(?:{keywords}) (?:\{{ ?)?)({held})\b|(?<![\w.])({held})\(", text)
    return (match.start(), match[1] or match[2]) if match else None


def _named_for_task(answers: Answers) -> Iterator[Finding]:
    """Snapshots, screenshots and pages give away what they are of by their names."""
    fixture, created = answers.scenario.fixture, {name.lower().encode() for name in answers.created}
    for path in answers.store.names(fixture) if created else ():
        name = posixpath.basename(path)
        if created & {*words(name)} and name not in answers.scenario.prompt and not _DEPENDENCIES.search(path):
            place = Place(f"{fixture.source}/{path}")
            yield finding(
                "fixture-previews-task", f"{name} is named for what the agent is to create", _NO_PREVIEW, place
            )


def _exposed_grader(answers: Answers, content: Pin, subject: str) -> Iterator[Finding]:
    """For content that takes in the whole project, as a repository's top folder does."""
    if (grader := answers.scenario.grader) is None:
        return
    name = grader.files.name if grader.files else answers.scenario.name
    folder = re.compile(rf"(?:^|/)graders/{re.escape(name)}(?=/)")
    if match := next(filter(None, map(folder.search, answers.store.names(content))), None):
        message = f"{subject} holds the grader's own folder, so an agent could read its tests and solutions"
        remedy = "Name a folder that leaves it out, or move the project out of that folder."
        yield finding("grader-exposed", message, remedy, Place(f"{content.source}/{match.string[: match.end()]}"))


def _stale_output(fixture: Pin, store: Store) -> Iterator[Finding]:
    matches = (_OUTPUT.search(name) for name in store.names(fixture) if not _DEPENDENCIES.search(name))
    for path in dict.fromkeys(match.string[: match.end()] for match in matches if match):
        message = f"{path} looks generated or left over, and may hold an earlier solution"
        remedy = "Delete it. What the task needs built, build in `setup`."
        yield finding("stale-output", message, remedy, Place(f"{fixture.source}/{path}"))


def treatment_findings(answers: Answers, guidances: list[Guidance]) -> Iterator[Finding]:
    copies = Copies(answers)
    for guidance in guidances:
        arm, subject = guidance.arm, f"the treatment '{guidance.arm}'"
        for pin in fingerprint(guidance.treatment)[1]:
            yield from _exposed_grader(answers, pin, subject)
        for file in guidance.files:
            if copy := copies.find(words(file.text)):
                message = f"{subject} holds much of {copy[1]}"
                remedy = "Teach the rule on another case, or the run measures copying."
                yield finding("treatment-holds-solution", message, remedy, file.place_of_word(copy[0]), arm)
            elif use := _use_of(answers.asked_for, file.text):
                message = f"{subject} works through {use[1]}, which is the task"
                remedy = "Change the example or the task. Waive this if you mean to measure retrieval."
                yield finding("example-is-task", message, remedy, file.place(use[0]), arm)
