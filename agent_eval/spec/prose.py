"""Texts made from a treatment's own: a placebo, and the text with one section left out."""

import itertools
import re
from collections import Counter

from agent_eval.core.errors import InputError

MOST_SECTIONS = 100
FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)

_PROSE_FIELD = re.compile(r"^((?:description|when_to_use):)(.*(?:\n+[ \t].*)*)", re.MULTILINE)
_LONGEST_DESCRIPTION = 1024
_LONGEST_TITLE = 60

# True, dull, and of no use to any task that an agent could be given.
_IRRELEVANT = (
    "The office plants are watered on Mondays, and the fern by the window a second time later in the week.",
    "Bicycles stand in the rack behind the building, which stays dry in all but the heaviest rain.",
    "The kitchen has two kettles, of which the older one is slower and a good deal louder.",
    "Post arrives before noon and waits in the wooden tray at the foot of the stairs.",
    "The large meeting room faces south, so its blinds are usually down on summer afternoons.",
    "Umbrellas that nobody has claimed by spring go to the charity shop on the corner.",
    "The lift is serviced twice a year, and the stairs are quicker for the first two floors anyway.",
    "Lunch is mostly eaten in the courtyard when it is warm, and at the long table when it is not.",
    "The clock in the hallway runs a few minutes fast and has done so for years.",
    "Paper and glass are collected on alternate weeks from the bins beside the gate.",
    "A shelf near the entrance holds novels that people have finished and left for others.",
    "The heating comes on in October and takes about an hour to reach the top floor.",
)


def placebo(text: str) -> str:
    """Irrelevant text of the same length. Front matter keeps its name and settings, so that a skill stays a skill."""

    def refill(field: re.Match[str]) -> str:
        return f"{field[1]} {_filler(min(len(field[2]) - 1, _LONGEST_DESCRIPTION), ' ')}"

    head = _PROSE_FIELD.sub(refill, _head(text))
    return head + _filler(len(text) - len(head), "\n")


def _head(text: str) -> str:
    front = FRONT_MATTER.match(text)
    return front[0] if front else ""


def _filler(length: int, separator: str) -> str:
    sentences = itertools.islice(itertools.cycle(_IRRELEVANT), max(length, 0) // 50 + 1)
    return separator.join(sentences)[: length - 1] + "." if length > 0 else ""


def without_each_section(text: str) -> dict[str, str]:
    """For each heading of the highest level that has several, the text without that section and its subsections."""
    from markdown_it import MarkdownIt

    head = _head(text)
    lines = re.findall(r"[^\n]*\n|[^\n]+", text[len(head) :])
    headings = [
        (token.tag, token.map[0], title.content)
        for token, title in itertools.pairwise(MarkdownIt().disable("inline").parse("".join(lines)))
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    counts = Counter(tag for tag, _, _ in headings)
    level = min((tag for tag, count in counts.items() if count > 1), default="")
    if counts[level] > MOST_SECTIONS:
        raise InputError(f"it has more than {MOST_SECTIONS} sections", "Group them under fewer, higher headings.")
    bounds = [heading for heading in headings if heading[0] <= level] + [("", len(lines), "")]
    versions: dict[str, str] = {}
    for (tag, start, title), (_, end, _) in itertools.pairwise(bounds):
        if tag == level:
            name = " ".join(title.split())[:_LONGEST_TITLE].rstrip() or "untitled"
            names = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
            versions[next(free for free in names if free not in versions)] = head + "".join(lines[:start] + lines[end:])
    return versions
