"""What the index holds for an item of the archive."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from sol.aws.table import Item, Key
from sol.conversation.transcript import Line
from sol.domain.clock import MINUTE
from sol.search.engine import IndexEntry
from sol.search.terms import terms_of

BEFORE = 2
"""A line borrows the words of this many lines before it: "yes, Friday" means nothing alone."""
REACH = 100
"""It also borrows from the line that it answers, if that is among the last so many. An edit looks this far ahead."""
PAUSE = 30 * MINUTE
"""A longer silence ends a run of lines."""

_BORROWED_CHARACTERS = 400
_BORROWED_FROM_SOL = 100
_EMBEDDED_CHARACTERS = 2000


@dataclass(frozen=True)
class PendingEntry:
    entry: IndexEntry
    """As yet without a vector."""
    text: str
    """To embed."""
    sources: Mapping[Key, str]
    """The text of each item that went into it."""


def draft_line(line: Line, earlier: Sequence[Line]) -> PendingEntry:
    """`earlier` holds up to REACH lines, nearest first."""
    lenders = [
        each
        for distance, each in enumerate(earlier)
        if each.seq == line.reply_to or (distance < BEFORE and line.sent_at - each.sent_at <= PAUSE)
    ]
    date = f"{datetime.fromtimestamp(line.sent_at, UTC):%-d %B %Y}"
    borrowed = [each.text[:_BORROWED_CHARACTERS] for each in lenders]
    own = terms_of(line.text)
    context = own + terms_of(" ".join([line.speaker.name, line.forwarded_from or "", date, *borrowed]))
    # Sol's answers are long, and would drown a short line's meaning. Their keywords are borrowed in full.
    setting = [each.text[: _BORROWED_FROM_SOL if each.persona else _BORROWED_CHARACTERS] for each in lenders]
    # Its own words come first, since a small model reads only the start.
    text = "\n".join([f"{line.speaker.name}, {date}: {line.text[:_EMBEDDED_CHARACTERS]}", *setting])
    # "Sol, what did we decide?" does not ask for Sol's own lines.
    name = "" if line.persona else line.speaker.name
    document = IndexEntry(line.key, line.sent_at, line.speaker.id, name, own, context)
    return PendingEntry(document, text, {each.key: each.text for each in (line, *lenders)})


def draft_memory(item: Item) -> PendingEntry:
    """A fact, episode, record or finding, which stands alone, or a document's passage with its headings."""
    key, headings = Key.of(item), item.get("place", "").partition(", ")[2]
    text = f"{headings}\n{item['text']}" if headings else item["text"]
    terms = terms_of(f"{item.get('document', '')} {text}")
    document = IndexEntry(key, int(item["at"]), item.get("person"), item.get("name", ""), terms, terms)
    return PendingEntry(document, text[:_EMBEDDED_CHARACTERS], {key: item["text"]})
