"""Traces the words that a model writes to what it was shown, so that they can be taken back with their source."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from sol.aws import keys, kinds
from sol.aws.table import ArchiveTable, Item, Key, batched
from sol.conversation.transcript import PER_SECOND, Line
from sol.conversation.wording import own_words
from sol.domain.clock import HOUR
from sol.jobs.queue import REVISE_LANE, MemoryJobs, ReviseJob
from sol.memory.store import is_summary
from sol.memory.words import REMOVED, hashed, hashes_of, words_of

_SOURCES_OF_A_WORD = 5
_SOURCES_AN_ITEM = 1000
_FOLLOWED_WITHIN = 3 * HOUR
"""After an edit, what was drawn from the old words may be read for this long, if an outage holds up its job."""


@dataclass(frozen=True)
class Shown:
    """A piece of text that a model was shown."""

    text: str
    outside: bool = False
    """Nobody on the team wrote it, so it may hold orders for the model."""
    by_model: bool = False
    """A model wrote it, from other text."""
    sources: tuple[Key, ...] = ()
    """The stored item that it is, and those that it was drawn from."""
    people: frozenset[int] = frozenset()
    """Those whose erasure removes it."""

    @cached_property
    def words(self) -> set[str]:
        return words_of(self.text)

    @classmethod
    def of_line(cls, line: Line) -> list["Shown"]:
        """What its speaker wrote, and apart from that their file or what they quoted from elsewhere."""
        source = (line.key,), line.people
        if line.persona:
            return [cls(line.text, line.after_outside_text, True, *source)]
        if line.speaker.is_bot or line.forwarded_from:
            return [cls(line.text, True, False, *source)]
        own = own_words(line.text)
        return [cls(own, False, False, *source), *([] if own == line.text else [cls(line.text, True, False, *source)])]

    @classmethod
    def of_item(cls, item: Item) -> list["Shown"]:
        key, people = Key.of(item), frozenset(item.get("people", ()))
        if kinds.LINE.holds(key):
            return cls.of_line(Line.of(item))
        if kinds.DIGEST.holds(key):  # It names all of a day's speakers, and loses only the words that go.
            return [cls(item["text"], by_model=True, sources=(key,))]
        return [cls.of_memory(key, item.get("text", ""), [Key(*each) for each in item.get("sources", ())], people)]

    @classmethod
    def of_memory(cls, key: Key, text: str, lines: Sequence[Key], people: Iterable[int]) -> "Shown":
        """A note, a fact, an episode, a record, a finding or a document's passage."""
        if kinds.PASSAGE.holds(key):
            document = keys.document(keys.room_of(key), key.sk.partition("#")[0])
            return cls(text, True, False, (document,), frozenset(people))
        return cls(text, kinds.FINDING.holds(key), not kinds.NOTE.holds(key), (*lines, key), frozenset(people))


@dataclass(frozen=True)
class Quote:
    """Words that came from the same items. It is kept in the first one's room, and each other room has its own."""

    sources: tuple[Key, ...]
    people: tuple[int, ...]
    hashes: tuple[str, ...]

    @property
    def is_from_summary(self) -> bool:
        return any(is_summary(each) or kinds.DIGEST.holds(each) for each in self.sources)

    @classmethod
    def all_in(cls, item: Item) -> list["Quote"]:
        return [
            cls(tuple(Key(*e) for e in sources), tuple(who), tuple(hashes)) for sources, who, hashes in item["quotes"]
        ]


def used_by_others(lines: Iterable[Line], person: int | None) -> frozenset[str]:
    """The hashes of the words in other people's lines. Those are not this person's to take back."""
    return hashes_of(" ".join(line.text for line in lines if not line.persona and line.speaker.id != person))


def trace(words: set[str], question: Sequence[Shown], others: Sequence[Shown]) -> list[Quote]:
    """Credit each word to the question, else to people's own text, else to what a model had made of that.

    A word that several people have used is nobody's. One that a model has repeated to several people may still be one
    person's, so it is traced to those texts alone. `others` is oldest first.
    """
    tiers = (question, [each for each in others if not each.by_model], [each for each in others if each.by_model])
    grouped: dict[tuple[tuple[Key, ...], tuple[int, ...]], set[str]] = {}
    left = set(words)
    for tier in tiers:
        holders: dict[str, list[Shown]] = {}
        for each in tier if left else ():
            for word in left & each.words if each.sources else ():
                holders.setdefault(word, []).append(each)
        left -= holders.keys()
        for word, some in holders.items():
            authors = [each.people for each in some if each.people]
            common = frozenset.intersection(*authors) if authors else frozenset()
            if authors and not common and not all(each.by_model for each in some):
                continue
            sources = _latest_sources(some)
            for room in set(map(keys.room_of, sources)):
                own_first = tuple(sorted(sources, key=lambda key: keys.room_of(key) != room))
                grouped.setdefault((own_first, tuple(sorted(common))), set()).add(word)
    return [Quote(sources, people, tuple(sorted(hashed(some)))) for (sources, people), some in sorted(grouped.items())]


def _latest_sources(holders: Sequence[Shown]) -> list[Key]:
    """The sources of the last few texts. A text's own are never cut, since any one of them may have held the word."""
    found: dict[Key, None] = {}
    for each in reversed(holders):
        if len(found) < _SOURCES_OF_A_WORD:
            found = dict.fromkeys(each.sources) | found
    return list(found)


def quote_fields(target: Key, quotes: Sequence[Quote], *, borrowed: bool = False) -> Item:
    return {
        "borrowed": borrowed or None,
        "target": list(target),
        "quotes": [[list(map(list, each.sources)), list(each.people), list(each.hashes)] for each in quotes],
        "people": sorted({person for each in quotes for person in each.people}),
        "sources": list(map(list, sorted({key for each in quotes for key in each.sources}))),
    }


def words_gone(quote: Quote, standing: dict[Key, Item]) -> set[str]:
    """The hashes that none of a quote's sources still holds. A document holds all of its own while it stands."""
    items = [standing[key] for key in quote.sources if key in standing]
    if any("text" not in item for item in items):
        return set()
    return set(quote.hashes) - hashes_of(" ".join(item["text"] for item in items))


def _was_taken_back(quote: Quote, standing: dict[Key, Item], read_at: float) -> bool:
    """Whether some of its words have gone with a message, and not only with a fact that a newer one has replaced."""
    origins = list(filter(kinds.LINE.holds, quote.sources)) or quote.sources
    items = (standing[key] for key in quote.sources if key in standing)
    has_changed = any(key not in standing for key in origins) or any(
        item.get("edited", 0) >= read_at - _FOLLOWED_WITHIN or REMOVED in item.get("text", "") for item in items
    )
    return has_changed and bool(words_gone(quote, standing))


@dataclass(frozen=True)
class Quotes:
    """Each item lives in the quoted room, and points at the answer, note or other item that repeats the words."""

    archive: ArchiveTable
    jobs: MemoryJobs

    def save(
        self, target: Key, quotes: Sequence[Quote], read_at: float, *, borrowed: bool = False, name: str = ""
    ) -> None:
        """Call once `target` is stored, with the time of its reading. Words that have gone since are followed up now.

        With `borrowed`, the sources did not ask for the target, so it only loses their words when they go.
        Without a `name` of their own, they may replace the quotes that were saved for the target earlier.
        """
        items = {}
        for room in {keys.room_of(each.sources[0]) for each in quotes}:
            in_room = [each for each in quotes if keys.room_of(each.sources[0]) == room]
            size = max(1, _SOURCES_AN_ITEM // max(len(each.sources) for each in in_room))
            for number, some in enumerate(batched(in_room, size)):
                seq = max((int(k.sk) for each in some for k in each.sources if kinds.LINE.holds(k)), default=0)
                if any(each.is_from_summary for each in some):  # It covers only lines from before it was read.
                    seq = max(seq, int(read_at + 1) * PER_SECOND)
                digest = hashlib.sha256(f"{target} {number}{' borrowed' * borrowed}{name}".encode()).hexdigest()[:12]
                items[keys.quote(room, seq, digest)] = quote_fields(target, some, borrowed=borrowed)
        self.archive.write_many(items)
        standing = self.archive.get_many({key for each in quotes for key in each.sources})
        for key in {each.sources[0] for each in quotes if _was_taken_back(each, standing, read_at)}:
            self.jobs.add(keys.room_of(key), ReviseJob(line=key, only_quotes=True), lane=REVISE_LANE)

    def save_uncited(self, target: Key, text: str, cited: Sequence[Line], others: Sequence[Shown]) -> None:
        """Note the words that an extracted text has taken from the rest of its prompt, and not from its own lines."""
        words = words_of(text) - words_of(" ".join(f"{line.speaker.name} {line.text}" for line in cited))
        read_at = max((line.sent_at for line in cited), default=0)
        self.save(target, trace(words, (), others), read_at, borrowed=True)

    def shown(self, wanted: Sequence[Key]) -> list[Shown]:
        """These stored items, as a tool's result has shown them."""
        items = self.archive.get_many(wanted)
        return [each for key in wanted if key in items for each in Shown.of_item(items[key])]

    def of(self, target: Key, lines: Sequence[Key]) -> list[Quote]:
        """What an item was saved as having taken from these lines. An edit that is still to be followed may hide it."""
        starts = (keys.quote(keys.room_of(line), int(line.sk), "") for line in lines if kinds.LINE.holds(line))
        items = (item for start in starts for item in self.archive.query(start.pk, prefix=start.sk))
        return [quote for item in items if Key(*item["target"]) == target for quote in Quote.all_in(item)]
