"""Removes or redoes what rests on words that were erased, deleted or edited. `Retraction` says what that is.

Lines change first, and what was drawn from them afterwards. A job checks after writing that its lines still stand. So
work that races with a retraction leaves nothing behind. Every method can be run again after a crash.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import partial
from itertools import groupby, islice

from boto3.dynamodb.conditions import Attr

from sol.aws import keys, kinds
from sol.aws.kinds import DrawnFrom, Erasure, StoredKind
from sol.aws.table import ArchiveTable, ConditionFailed, Item, Key, Tables, batched
from sol.channels.router import ChannelRouter
from sol.conversation.directory import Directory, Head
from sol.conversation.erasures import Erasures, RecentErasures
from sol.conversation.tombstones import Tombstones
from sol.conversation.transcript import Line
from sol.domain.ids import Conversation
from sol.jobs.queue import ERASE_LANE, REVISE_LANE, ExtractJob, FollowJob, MemoryJobs
from sol.memory.quotes import Quote, quote_fields, words_gone
from sol.memory.words import data_without, without, words_of
from sol.privacy.retraction import Retraction

_FOLLOWED = DrawnFrom.CITED_LINES | DrawnFrom.A_DAY | DrawnFrom.EARLIER_LINES
_QUOTES_AT_ONCE = 25
_STEPS_AT_ONCE = 2
"""Answers repeat earlier ones, in chains of any length. A retry goes down a chain again, so a job takes few steps."""
_READ_WHOLE = 100
"""So few items of a kind come in one request, where skipping the old ones takes two requests for each owner."""
_WORDED_FIELDS = ("text", "description")
_ALWAYS_WHOLE = (kinds.APPROVAL, kinds.ROSTER, kinds.DOCUMENT)
"""With a word taken out, these would be a different request, a different name, or not the file that was sent."""
_NEVER_WHOLE = (kinds.LINE, kinds.RECORD, kinds.FINDING, kinds.SANDBOX)
"""These are more than the words of one message, so they lose only those."""


Said = Sequence[tuple[float, Set[str]]]
"""The hashes of some texts' words, each with the time at which it was said."""
KindHandler = Callable[["Retractor", Retraction, list[Item]], None]


class RetractionStep:
    """What a feature must do when words are taken back, beyond what the registry of kinds says.

    An item that lists its `people` and `sources`, and is simply removed with them, needs none.
    """

    @property
    def handlers(self) -> Mapping[StoredKind, KindHandler]:
        """What to do with the items of a kind that rest on the words, in place of `Retractor.remove`."""
        return {}

    def candidates(self, kind: StoredKind, retraction: Retraction) -> Iterable[Item] | None:
        """The items of a kind that may rest on the words, if it can find them without reading all of the room's."""
        return None

    def take_words(self, by: "Retractor", room: int, said: Said, *, for_good: bool) -> None:
        """Take a room's words out of texts that name no lines. Their lines are deleted only after this."""

    def drop_work(self, room: int, hashes: Set[str], said_at: float) -> None:
        """End the unfinished work that has read these words of an edited or deleted line."""

    def deleting_line(self, by: "Retractor", line: Line) -> None:
        """Remove what was made at this line's request and does not cite it. The line is deleted only after this."""

    def deleting_items(self, by: "Retractor", doomed: Sequence[Key]) -> None:
        """Remove what belongs to these items, which hold words that were taken back. They are deleted after this."""

    def line_deleted(self, line: Key) -> None:
        """Remove what came only with this line."""

    def erase_in_room(self, room: int, person: int) -> bool:
        """Remove whatever else names an erased person in a room. Returns whether there was anything."""
        return False

    def drop_made_during(self, by: "Retractor", began: float) -> None:
        """Remove the texts that name no lines, and read a room after an erasure `began` but before it was cleared."""

    def erase_work(self, conversation: Conversation, person: int, erased: RecentErasures) -> None:
        """End the unfinished work that is for an erased person, or may have read their words."""


@dataclass(frozen=True)
class Retractor:
    tables: Tables
    archive: ArchiveTable
    directory: Directory
    steps: Sequence[RetractionStep]
    jobs: MemoryJobs
    erasures: Erasures
    channels: ChannelRouter
    zone: tzinfo
    erasing: int | None = None
    """The person whose erasure it works for. Its index jobs then come before their notice."""
    on_progress: Callable[[], None] = lambda: None
    """Called whenever something has gone that a retry will not find again."""
    depth: int = 0
    """How many steps from the message its words have been followed in this job."""

    def retract(self, retraction: Retraction, only: Sequence[StoredKind] = ()) -> bool:
        """Deal with each kind that may rest on the words, or `only` with these. Returns whether there was anything."""
        if not only:
            self.drop_summaries(retraction)
        by_people = kinds.erased(Erasure.BY_PEOPLE)
        wanted = by_people if retraction.person else [each for each in kinds.drawn(_FOLLOWED) if each in by_people]
        handlers: dict[StoredKind, KindHandler] = {kind: h for step in self.steps for kind, h in step.handlers.items()}
        handlers |= {kinds.QUOTE: Retractor._follow_quotes, kinds.UNDO: Retractor._drop_undo}
        found, days = False, retraction.days(self.zone)
        for kind in sorted(only or wanted, key=_place_in_order):
            items = [item for item in self._candidates(kind, retraction) if retraction.reaches(kind, item, days)]
            if items:
                handlers.get(kind, Retractor.remove)(self, retraction, items)
                found = True
        return found

    def drop_summaries(self, retraction: Retraction) -> None:
        """Drop each conversation's summary and hint, where they cover a changed line."""
        for conversation in retraction.seqs:
            self._drop_summary(retraction, conversation)

    def follow_summaries(self, room: int, hashes: Set[str], since: int) -> None:
        """Take these words out of the answers that had them from a summary. `since` is their first line."""
        later = self.archive.query(kinds.QUOTE.partition(room), start=keys.padded(since)) if hashes else ()
        if items := [item for item in later if any(_lost_from_summary(each, hashes) for each in Quote.all_in(item))]:
            self._follow_quotes(Retraction(room, frozenset(), removed=False, hashes=hashes), items)

    def take_out(self, targets: Mapping[Key, Set[str]], *, for_good: bool) -> None:
        """Take these words out of what Sol has written, and out of all that was drawn from that in turn.

        With `for_good`, their source is gone and not only reworded, and so goes a note or a schedule made from it.
        A record goes if it would have no words left.
        """
        stored = self.archive.get_many(key for key in targets if not kinds.APPROVAL.holds(key))
        by_room: dict[tuple[int, bool], dict[Key, Set[str]]] = {}
        for key, hashes in targets.items():
            kind = kinds.kind_of(key)
            assert kind
            if kind is kinds.LINE and key not in stored:  # Whatever deleted it follows all of its words.
                continue
            whole = kind in _ALWAYS_WHOLE or (for_good and kind not in _NEVER_WHOLE)
            whole = whole or (kind is kinds.RECORD and key in stored and _loses_all_words(stored[key], hashes))
            by_room.setdefault((keys.room_of(key), whole), {})[key] = hashes
        for (room, whole), some in by_room.items():
            Tombstones(self.archive).note_items([key for key in some if not kinds.APPROVAL.holds(key)], removed=whole)
            if whole:
                for step in self.steps:
                    step.deleting_items(self, list(some))
                self._delete(some)
            else:
                self.drop_news(room, [stored[key]["text"] for key in some if kinds.LINE.holds(key)])
                for key, hashes in some.items():
                    self._redact(stored.get(key), hashes)
            self.index(room, list(some))
            job = FollowJob(room=room, changed=list(some), removed=whole, hashes=sorted(set().union(*some.values())))
            if self.erasing:  # It gathers these, and runs them before its last phases.
                self.jobs.store(self.erasing, job, lane=ERASE_LANE)
            elif self.depth < _STEPS_AT_ONCE:
                replace(self, depth=self.depth + 1).follow([job])
            else:
                self.jobs.add(room, job, lane=REVISE_LANE)

    def follow(self, jobs: Sequence[FollowJob]) -> None:
        """Run these jobs as one. They are of one room, and agree on `removed`."""
        changed, hashes = {key for job in jobs for key in job.changed}, {each for job in jobs for each in job.hashes}
        self.retract(Retraction(jobs[0].room, frozenset(changed), jobs[0].removed, hashes=hashes))
        if self.erasing:
            self.erasures.note_room(jobs[0].room)

    def index(self, room: int, changed: Sequence[Key]) -> None:
        indexed = [key for key in changed if (kind := kinds.kind_of(key)) and kind.indexed]
        self.jobs.index(self.erasing or room, indexed, lane=ERASE_LANE if self.erasing else "index")

    def drop_news(self, room: int, said: Sequence[str]) -> None:
        """The heartbeat keeps a copy of its last report, which goes if that line does."""
        news = (self.archive.get(keys.heartbeat_news(room)) or {}).get("text") if said else None
        if news and any(news in text for text in said):
            self.archive.delete(keys.heartbeat_news(room))

    def _drop_summary(self, retraction: Retraction, conversation: Conversation) -> None:
        def covers(head: Head) -> bool:
            has_them = retraction.person in head.people or retraction.has_line(conversation, head.start, head.cursor)
            return has_them and bool(head.summary) and retraction.is_in(head.summary)

        def hints_at(head: Head) -> bool:
            return retraction.has_line(conversation, 0, head.start) and retraction.is_in(head.hint)

        self.directory.drop_summary(conversation, covers, hints_at)

    def _candidates(self, kind: StoredKind, retraction: Retraction) -> Iterator[Item]:
        """A room's items of one kind. Of many, those that the sort key shows to be too old are left out."""
        table, first = self.tables[kind.table], keys.padded(retraction.first_seq)
        partition = kind.partition() if kind is kinds.UNDO else kind.partition(retraction.room)
        if found := [some for step in self.steps if (some := step.candidates(kind, retraction)) is not None]:
            yield from found[0]
        elif kind.drawn_from is DrawnFrom.A_DAY and not retraction.person:
            yield from table.get_many(Key(partition, day) for day in retraction.days(self.zone)).values()
        elif kind.seq_field is None or not retraction.first_seq:
            yield from table.query(partition)
        elif kind.seq_field == 0:
            yield from table.query(partition, start=first)
        elif len(few := list(islice(table.query(partition, page=_READ_WHOLE), _READ_WHOLE))) < _READ_WHOLE:
            yield from few
        else:
            start = ""
            while head := next(table.query(partition, start=start, page=1), None):
                owner = head["sk"].partition("#")[0]
                yield from table.query(partition, prefix=f"{owner}#", start=f"{owner}#{first}")
                start = f"{owner}$"

    def remove(self, retraction: Retraction, items: list[Item]) -> None:
        """Delete items of one kind. An edited line's episode is drawn again."""
        room, found = retraction.room, list(map(Key.of, items))
        # The index is told before, in case of a crash, and again after, in case that job has run already.
        self.index(room, found)
        self._delete(found)
        self.on_progress()
        if not self.erasing:
            self.index(room, found)
        for item in items if not retraction.removed else ():
            if kinds.EPISODE.holds(Key.of(item)) and item["sources"]:
                self.jobs.add(room, ExtractJob(lines=item["sources"]))

    def _drop_undo(self, _: Retraction, items: list[Item]) -> None:
        """A change is taken back whole or not at all, so its other parts go too."""
        work, starts = self.tables[kinds.UNDO.table], {keys.undo(item["sk"].partition("#")[0]) for item in items}
        work.write_many(deletes=[Key.of(part) for start in starts for part in work.query(start.pk, prefix=start.sk)])

    def _follow_quotes(self, retraction: Retraction, items: list[Item]) -> None:
        """A few of one room's targets are finished at a time, so that a retry after a crash has less to do."""
        for _, in_room in groupby(sorted(items, key=_room_of_target), key=_room_of_target):
            for some in batched(in_room, _QUOTES_AT_ONCE):
                self._follow_some_quotes(retraction, some)

    def _follow_some_quotes(self, retraction: Retraction, items: list[Item]) -> None:
        going = retraction.changed if retraction.removed else frozenset()
        sources = {Key(*source) for item in items for source in item["sources"]}
        standing = self.archive.get_many(sources - going)
        targets: dict[Key, set[str]] = {}
        borrowers: dict[Key, set[str]] = {}
        rest: dict[Key, Item] = {}
        spent: list[Key] = []
        for item in items:
            target, kept = Key(*item["target"]), []
            for quote in Quote.all_in(item):
                gone = set[str]()
                if retraction.person and retraction.person in (*quote.people, retraction.room):
                    gone = set(quote.hashes)
                elif not retraction.changed.isdisjoint(quote.sources):
                    gone = words_gone(quote, standing)
                elif retraction.hashes:
                    gone = _lost_from_summary(quote, retraction.hashes)
                if gone:
                    (borrowers if "borrowed" in item else targets).setdefault(target, set()).update(gone)
                if left := tuple(each for each in quote.hashes if each not in gone):
                    kept.append(replace(quote, hashes=left))
            if not kept or ((target in targets or target in borrowers) and kinds.kind_of(target) in _ALWAYS_WHOLE):
                spent.append(Key.of(item))
            elif kept != Quote.all_in(item):
                rest[Key.of(item)] = quote_fields(target, kept, borrowed="borrowed" in item)
        self.take_out(borrowers, for_good=False)
        self.take_out(targets, for_good=retraction.removed)
        self.archive.write_many(rest, deletes=spent)
        if targets or borrowers:
            self.on_progress()

    def _redact(self, item: Item | None, hashes: Set[str]) -> None:
        while item:
            key = Key.of(item)
            reword = data_without if kinds.SANDBOX.holds(key) else without
            fields: Item = {name: reword(item[name], hashes) for name in _WORDED_FIELDS if name in item}
            unchanged = Attr(name := next(iter(fields))).eq(item[name])
            fields |= {"deeds": [without(each, hashes) for each in item["deeds"]]} if "deeds" in item else {}
            if all(item[name] == value for name, value in fields.items()):
                return
            if kinds.LINE.holds(key):
                self.channels.of(keys.room_of(key)).reword_copies(item["chat"], partial(without, hashes=hashes))
            with suppress(ConditionFailed):
                self.archive.update(key, fields, when=unchanged)
                return
            item = self.archive.get(key)

    def _delete(self, unwanted: Iterable[Key]) -> None:
        parts, by_table = [kinds.SKILL, kinds.SKILL_TEXT], dict[str, set[Key]]()
        for key in unwanted:
            kind, room = kinds.kind_of(key), keys.room_of(key)
            assert kind
            doomed = [Key(each.partition(room), key.sk) for each in parts] if kind in parts else [key]
            by_table.setdefault(kind.table, set()).update(doomed)
        for table, some in by_table.items():
            self.tables[table].write_many(deletes=some)


def _place_in_order(kind: StoredKind) -> tuple[bool, bool]:
    """Quotes follow what is drawn from lines, since a word stays while any of its sources holds it.

    Documents go last, since a retry needs their keys to find their quotes.
    """
    return DrawnFrom.AN_ATTACHMENT in kind.drawn_from, kind is kinds.QUOTE


def _room_of_target(quote: Item) -> int:
    return keys.room_of(Key(*quote["target"]))


def _loses_all_words(record: Item, hashes: Set[str]) -> bool:
    """Its owner's name says nothing by itself. A blank has no words to lose, and waits for new ones."""
    left = words_of(without(record["text"], hashes)) - words_of(record.get("name", ""))
    return bool(record["text"]) and not left


def _lost_from_summary(quote: Quote, hashes: Set[str]) -> set[str]:
    return set(quote.hashes) & set(hashes) if quote.is_from_summary else set()
