"""What the lint reads of a treatment, a grader and its solutions."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, count

from agent_eval.agents.coding.treatment import CodingTreatment
from agent_eval.core.pins import Pin, fingerprint
from agent_eval.kinds.workspace.probes import FINAL_MESSAGE, TRANSCRIPT
from agent_eval.kinds.workspace.scenario import WorkspaceScenario
from agent_eval.spec.store import Store
from agent_eval.validity.workspace.wording import File, Sentence, Words, code_names, runs, terms, words

LARGEST_FILE = 8 << 20
SHORTEST_QUOTE, LONGEST_QUOTE = 4, 8

_PROSE = re.compile(r"(^|/)[^./]*$|\.(md|mdx|mdc|markdown|txt|rst)$", re.IGNORECASE)
_LEGAL = re.compile(r"(^|/)(licen[cs]e|copying|notice)[^/]*$", re.IGNORECASE)
_TITLE = re.compile(r"""\b(?:def|func|fn) (?i:test)_?(\w+)|\b(?:it|test)\(\s*(['"`])(.{1,200}?)\2""")
_DEFINITION = re.compile(r"\b(?:def|class|function|func|fn|interface|struct|export const) +(\w+)")
_ASKED = re.compile(
    r"\b(?i:add|write|build|create|implement) (?:(?:an?|the|new|function|class|component|method|hook|called|named) )+"
    r"`?(\w+(?=[`(])|[a-z]+_\w+|[A-Z]?[a-z]+[A-Z]\w+|[A-Z][a-z]+(?= (?:component|class)))(?!\w|\.\w)"
)
_COMPOUND = re.compile(r"`(\w+_\w+|\w*[a-z][A-Z]\w*)(?:\(\))?`")
_WHOLE = re.compile(r"\b(?:function|class|component|hook)\b")
_RULE = re.compile(
    r"\b(must|should|always|never|not|don't|avoid|prefer|use|only|instead|rule|keep|raise|throw|return)\b",
    re.IGNORECASE,
)


def text_files(store: Store, pin: Pin) -> Iterator[File]:
    for name, data in store.files(pin, LARGEST_FILE):
        if data and b"\0" not in data and not _LEGAL.search(name):
            alone = name == pin.name and pin.source.endswith(name) and "." in name
            text = data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
            yield File(name, pin.source if alone else f"{pin.source}/{name}", text)


def _without_old_lines(store: Store, overlay: Pin, fixture: Pin) -> list[File]:
    """An overlay's files, blank where a line stands in one of the fixture's files that they replace."""
    files = list(text_files(store, overlay))
    replaced = {file.name for file in files}
    old = {
        line.strip()
        for name, data in store.files(fixture, LARGEST_FILE)
        if name in replaced and data
        for line in data.decode("utf-8-sig", errors="replace").split("\n")
    }
    return [
        File(file.name, file.shown, "\n".join("" if line.strip() in old else line for line in file.text.split("\n")))
        for file in files
    ]


@dataclass(frozen=True)
class Guidance:
    """All the text that one treatment adds to a fixture."""

    arm: str
    treatment: CodingTreatment
    fixture: Pin
    store: Store

    @cached_property
    def files(self) -> list[File]:
        return [
            file
            for pin in fingerprint(self.treatment)[1]
            for file in (
                _without_old_lines(self.store, pin, self.fixture)
                if pin == self.treatment.files
                else text_files(self.store, pin)
            )
        ]

    @cached_property
    def sentences(self) -> list[Sentence]:
        return [sentence for file in self.files if _PROSE.search(file.name) for sentence in file.sentences()]

    def quotation(self, said: list[bytes]) -> tuple[int, Sentence] | None:
        """The first word at which a text repeats a short sentence, or a stretch of a long one; and that sentence."""
        quotes, openings = self._quotes
        for start in compress(count(), map(openings.__contains__, runs(said, SHORTEST_QUOTE))):
            for length in range(SHORTEST_QUOTE, LONGEST_QUOTE + 1):
                if sentence := quotes.get(tuple(said[start : start + length])):
                    return start, sentence
        return None

    def paraphrased(self, text: str) -> Sentence | None:
        """The rule that a sentence gives in other words: most of the shorter one's terms are in both."""
        own, names = set(terms(text)), set(terms(" ".join(code_names(text))))
        rules, by_term = self._rules
        for index, shared in Counter(index for term in own for index in by_term.get(term, ())).most_common(20):
            sentence, theirs = rules[index]
            if shared + bool(names & theirs) >= 4 and shared >= 0.7 * min(len(own), len(theirs)):
                return sentence
        return None

    @cached_property
    def vocabulary(self) -> dict[str, Sentence]:
        """The names of several words, such as useSlots, that its prose brings up."""
        return {name: sentence for sentence in self.sentences for name in _COMPOUND.findall(sentence.text)}

    def rule_on(self, phrase: str) -> Sentence | None:
        own, (rules, by_term) = terms(phrase), self._rules
        candidates = (rules[index][0] for index in by_term.get(own[0], ()))
        return next((rule for rule in candidates if " ".join(own) in " ".join(terms(rule.text))), None)

    @cached_property
    def _quotes(self) -> tuple[dict[Words, Sentence], set[Words]]:
        quotes: dict[Words, Sentence] = {}
        for sentence in self.sentences:
            said = words(sentence.text)
            label = sentence.text.rstrip("* ").endswith(":")
            if len(said) >= (LONGEST_QUOTE if label else SHORTEST_QUOTE):
                needed = 4 if len(said) > LONGEST_QUOTE else 2 if _RULE.match(sentence.text) else 3
                for run in runs(said, min(len(said), LONGEST_QUOTE)):
                    if len(set(terms(b" ".join(run).decode()))) >= needed:
                        quotes.setdefault(run, sentence)
        return quotes, {run[:SHORTEST_QUOTE] for run in quotes}

    @cached_property
    def _rules(self) -> tuple[list[tuple[Sentence, set[str]]], dict[str, list[int]]]:
        rules = [(sentence, set(terms(sentence.text))) for sentence in self.sentences if _RULE.search(sentence.text)]
        by_term = defaultdict(list)
        for index, (_, own) in enumerate(rules):
            for term in own:
                by_term[term].append(index)
        # A term that is in hundreds of rules tells none of them apart, and would cost time.
        return rules, {term: indices for term, indices in by_term.items() if len(indices) <= 200}


@dataclass(frozen=True)
class Answers:
    """What the agent must not be shown."""

    scenario: WorkspaceScenario
    store: Store

    @cached_property
    def solutions(self) -> list[list[File]]:
        """What each solution adds."""
        if (grader := self.scenario.grader) is None:
            return []
        added = (_without_old_lines(self.store, pin, self.scenario.fixture) for pin in grader.solutions.values())
        # Hidden files beside a solution's script are what it runs on, such as an imported task's copy of its skills.
        aside = (FINAL_MESSAGE, TRANSCRIPT, *["."] * bool(grader.solve))
        return [[file for file in files if not file.name.startswith(aside)] for files in added]

    @cached_property
    def edited(self) -> set[str]:
        return {file.name for files in self.solutions for file in files}

    @cached_property
    def asked_for(self) -> set[str]:
        """The names of what the agent is to write."""
        prompt = self.scenario.prompt
        named = code_names(prompt) | set(re.findall(r"(?<=[a-z] )[A-Z]\w+", prompt))
        defined = {name for files in self.solutions for file in files for name in _DEFINITION.findall(file.text)}
        return (named & defined | set(_ASKED.findall(prompt))) - {"main"}

    @cached_property
    def created(self) -> set[str]:
        """Those that are to be made from scratch. A new method or option may well have a namesake elsewhere."""
        prompt = self.scenario.prompt
        return {m[1] for m in _ASKED.finditer(prompt) if _WHOLE.search(prompt, m.start(), m.end() + 12)} - {"main"}

    @cached_property
    def titles(self) -> list[str]:
        """The grader's tests, in words. Guards are left out: a user does ask that what works is kept."""
        grader, guards = self.scenario.grader, "\n".join(self.scenario.guards)
        files = text_files(self.store, grader.files) if grader and grader.files else ()
        titles = dict.fromkeys(match[1] or match[3] for file in files for match in _TITLE.finditer(file.text))
        return [title for title in titles if title not in guards]
