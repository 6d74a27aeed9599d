"""Whether a prompt is blind to the treatment and to the grader."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath

from agent_eval.core.errors import Place
from agent_eval.core.findings import Finding
from agent_eval.kinds.workspace.scenario import WorkspaceScenario
from agent_eval.validity.rules import finding
from agent_eval.validity.workspace.material import Answers, Guidance
from agent_eval.validity.workspace.wording import File, Sentence, code_names, quoted, terms, words

_AIDS = r"skills?|mcp(?: servers?| tools?)?|sub-?agents?"
_GUIDES = r"guide(?:lines?)?|guidance|playbook|handbook"
_VERBS = r"use|using|utili[sz]e|follow(?:ing)?|consult|read|load|invoke|apply|ask|see|according to"
_POINTING = rf"\b(?:{_VERBS}) (?:[\w`'\"-]+ ){{0,4}}"
_INSTRUCTION_FILES = r"\b(?:AGENTS|CLAUDE|GEMINI|copilot-instructions)\.md\b"
# How code is to be written, as opposed to what it is to do.
_CRAFT = re.compile(
    r"\b(?:(?:flat|named|default|barrel) exports?|prop[- ]getters?|(?:data|aria)-\w+|attributes|semantics?|accessib\w+"
    r"|a11y|aria|tests|test coverage|stories|storybook|docstrings?|jsdoc|documentation|changelog|changesets?"
    r"|type (?:hints|annotations)|naming|conventions?|\w+[_ -]?case names|logging|error handling|custom exceptions?"
    r"|(?:input )?validation|hooks?|forwardref|ref forwarding|css modules|design tokens|dataclass(?:es)?|immutab\w+"
    r"|dependency injection|composition|compound components?|keyboard (?:navigation|support)|focus management"
    r"|lint\w*|pure functions?|early returns?|global state)\b",
    re.IGNORECASE,
)
_ITEM_GAP = re.compile(r"[,;]\s|\s(?:with|and|plus)\s")
_ASK_AS_A_USER = "Ask only for the result, as a user would who has never seen the treatment."


class Prompt:
    def __init__(self, scenario: WorkspaceScenario) -> None:
        self._text = scenario.prompt
        self._start = scenario.place("prompt")
        self.written = _from_line(self._start)

    @cached_property
    def _sentences(self) -> list[Sentence]:
        return list(File("", "", self._text).sentences())

    def findings(self, answers: Answers, guidances: list[Guidance]) -> Iterator[Finding]:
        yield from self._naming(guidances)
        for guidance in guidances:
            yield from self._restating(guidance, answers)
        yield from self._checklist()
        yield from self._listing(answers.titles)

    def _naming(self, guidances: list[Guidance]) -> Iterator[Finding]:
        patterns: list[tuple[str | None, str]] = [(each.arm, name) for each in guidances for name in _names(each)]
        for arm, pattern in [*patterns, (None, rf"{_POINTING}(?:{_AIDS})\b")]:
            if match := re.search(pattern, self._text, re.IGNORECASE):
                message = f"the prompt names the treatment '{arm}'" if arm else "the prompt points to a treatment"
                remedy = "Leave it out: the control has no such thing, and finding it is part of what is measured."
                yield self._finding("prompt-names-treatment", f"{message}: {quoted(match[0])}", remedy, match[0], arm)
                return

    def _restating(self, guidance: Guidance, answers: Answers) -> Iterator[Finding]:
        for sentence in self._sentences:
            if source := _restated(sentence.text, guidance):
                message = f"the prompt's {quoted(sentence.text)} restates {source.place}: {quoted(source.text)}"
                yield self._finding("prompt-restates-treatment", message, _ASK_AS_A_USER, sentence.text, guidance.arm)
            elif borrowed := code_names(sentence.text) & guidance.vocabulary.keys() - answers.asked_for:
                name = min(borrowed)
                message = f"the prompt hands the control {name}, which {guidance.vocabulary[name].place} is to teach"
                yield self._finding("prompt-uses-terms", message, _ASK_AS_A_USER, name, guidance.arm)

    def _checklist(self) -> Iterator[Finding]:
        bullets = [sentence.text for sentence in self._sentences if sentence.bullet]
        for items in (*(_ITEM_GAP.split(sentence.text) for sentence in self._sentences), bullets):
            craft = {match[0].lower(): item for item in items if (match := _CRAFT.search(item))}
            if len(craft) >= 3 and 2 * len(craft) >= len(items) - 1:
                listed = list(craft.values())
                message = f"the prompt reads as a checklist of practices: {', '.join(map(quoted, listed[:5]))}"
                yield self._finding("prompt-checklist", message, _ASK_AS_A_USER, listed[0])
                return

    def _listing(self, titles: list[str]) -> Iterator[Finding]:
        remedy = "State the task, and leave to the agent what the grader is there to find out."
        mentioned = set(re.findall(r"\btest_(\w+)(?![\w.])", self._text))
        if named := [f"test_{title}" for title in titles if title in mentioned]:
            yield self._finding("prompt-lists-grader", f"the prompt names the test {named[0]}", remedy, named[0])
            return
        said = [(sentence, set(terms(sentence.text.replace("_", " ")))) for sentence in self._sentences]
        given = {title: sentence for title in titles if (sentence := _stating(title, said))}
        if len(given) >= 2 and len(given) >= 0.75 * len(titles):
            message = f"the prompt spells out {len(given)} of the grader's {len(titles)} tests: "
            message += ", ".join(map(quoted, list(given)[:5]))
            yield self._finding("prompt-lists-grader", message, remedy, list(given.values())[-1].text)

    def _finding(self, rule: str, message: str, remedy: str, passage: str, arm: str | None = None) -> Finding:
        return finding(rule, message, remedy, self._place(passage), arm)

    def _place(self, passage: str) -> Place | None:
        """YAML may fold or escape a prompt's lines, so the passage is sought in the file by its words."""
        before, found, _ = b" ".join(words(self.written.text)).partition(b" ".join(words(passage) or [b"\0"]))
        return self.written.place_of_word(before.count(b" ")) if found else self._start


def _from_line(start: Place | None) -> File:
    """A file, blank above a line."""
    if not (start and start.line and Path(start.file).is_file()):
        return File("", "", "")
    lines = Path(start.file).read_text(encoding="utf-8-sig", errors="replace").split("\n")
    return File("", start.file, "\n" * (start.line - 1) + "\n".join(lines[start.line - 1 :]))


def _names(guidance: Guidance) -> Iterator[str]:
    """Patterns for the ways to name a treatment. A name that is an ordinary word needs more around it."""
    treatment = guidance.treatment
    names = [guidance.arm, *treatment.mcp, *(skill.name for skill in treatment.skills)]
    names += [PurePosixPath(file.name).stem for file in treatment.subagents]
    if treatment.instructions:
        names.append(PurePosixPath(treatment.instructions.name).stem)
        yield from (_INSTRUCTION_FILES, rf"\b{re.escape(treatment.instructions.name)}\b")
        yield rf"{_POINTING}(?:{_GUIDES})\b"
    if treatment.skills:
        yield r"\bSKILL\.md\b|\.\w+/skills\b"
    for name in names:
        parts = re.findall(r"[^\W_]+", name)
        spelt = r"[-_\s]".join(parts)
        if len(parts) > 1 and re.fullmatch(f"{_AIDS}|{_GUIDES}", parts[-1]):
            yield rf"\b{spelt}\b"
        elif parts:
            yield rf"\b{spelt}[`'\"]? (?:{_AIDS}|{_GUIDES})\b"
    yield from (rf"(?<![\w/.-]){re.escape(s.name)}(?![\w/-]|\.\w)" for s in treatment.skills if "-" in s.name)
    if treatment.files:
        added = set(guidance.store.names(treatment.files)) - set(guidance.store.names(guidance.fixture))
        yield from (rf"(?<![\w-]){re.escape(path)}\b" for path in sorted(added) if "." in path)


def _restated(text: str, guidance: Guidance) -> Sentence | None:
    if quotation := guidance.quotation(words(text)):
        return quotation[1]
    practices = filter(None, (guidance.rule_on(name) for name in _CRAFT.findall(text) if len(terms(name)) > 1))
    return guidance.paraphrased(text) or next(practices, None)


def _stating(title: str, said: list[tuple[Sentence, set[str]]]) -> Sentence | None:
    wanted = set(terms(re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", title)))
    return next((sentence for sentence, own in said if len(wanted & own) >= max(2, 0.66 * len(wanted))), None)
