"""Texts made from a treatment's own: a placebo, and the text with one section left out."""

import itertools
import re
from collections import Counter

_FRONT_MATTER = re.compile(r"---\n.*?\n---\n", re.DOTALL)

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
    """Irrelevant text of the same length. Front matter keeps its `name`, so that a skill stays a skill."""
    head = ""
    if front := _FRONT_MATTER.match(text):
        name = re.search(r"^name:.*\n", front[0], re.MULTILINE)
        opening, closing = f"---\n{name[0] if name else ''}description: ", "\n---\n"
        room = min(max(len(front[0]) - len(opening) - len(closing), 10), 1024)
        head = opening + _filler(room, " ") + closing
    return head + _filler(len(text) - len(head), "\n")


def _filler(length: int, separator: str) -> str:
    sentences = itertools.islice(itertools.cycle(_IRRELEVANT), max(length, 0) // 50 + 1)
    return separator.join(sentences)[: length - 1] + "." if length > 0 else ""


def without_each_section(text: str) -> dict[str, str]:
    """For each heading of the highest level that has several, the text without that section and its subsections."""
    from markdown_it import MarkdownIt

    front = _FRONT_MATTER.match(text)
    head = front[0] if front else ""
    lines = [*re.findall(r"[^\n]*\n|[^\n]+", text[len(head) :])]
    tokens = MarkdownIt().parse("".join(lines))
    headings = [
        (token.tag, token.map[0], title.content)
        for token, title in itertools.pairwise(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    level = min((tag for tag, count in Counter(tag for tag, _, _ in headings).items() if count > 1), default="")
    bounds = [heading for heading in headings if heading[0] <= level] + [("", len(lines), "")]
    versions: dict[str, str] = {}
    for (tag, start, title), (_, end, _) in itertools.pairwise(bounds):
        if tag == level:
            name = f"{title} ({len(versions) + 1})" if title in versions else title
            versions[name] = head + "".join(lines[:start] + lines[end:])
    return versions
