"""The team's record: decisions, owners, commitments, questions and absences. Each lives in the room of its words.

A record that has been replaced stays, as history. It lists every later record of its chain, and is current again if
all of those are erased or removed. A removed record stays too, so that its removal can be taken back.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from itertools import islice
from typing import Literal, NamedTuple

from boto3.dynamodb.conditions import Attr

from sol.aws import keys, kinds
from sol.aws.table import ArchiveTable, ConditionFailed, Item, Key, batched
from sol.conversation.transcript import LIVE_OFFSET, PER_SECOND
from sol.domain.audience import Audience
from sol.domain.ids import MessageAddress
from sol.domain.messages import Speaker
from sol.features.team.jobs import ReviewJob
from sol.features.team.lookup import Labels, RecordLookup
from sol.jobs.agenda import Agenda
from sol.memory.store import short_id
from sol.search.terms import content_terms

RecordKind = Literal["decision", "owner", "commitment", "question", "absence"]
RecordStatus = Literal["open", "done", "dropped"]

WORK: tuple[RecordKind, ...] = ("commitment", "question")
"""The kinds that someone must act on. The `due` of any other kind is its last day."""

MAX_RECORD_CHARS = 400
RULES, OTHER_DECISIONS = 25, 5
_LONGEST_CHAIN = 20
_PAGE = 200
_NO_DAY = "never"
"""Sorts after every date."""
_A_RULE = re.compile(
    r"n['’]t\b|\b(no|not|none|never|nobody|nothing|always|must|only|until|without|freez\w*|frozen|ban(ned)?|forbid\w*"
    r"|requir\w*|needs?|waits?|paused?|rule|policy|kein\w*|nicht|nie|muss|nunca|pas|jamais|doit|n[aã]o|не|нельзя)\b",
    re.IGNORECASE,
)


class Signature(NamedTuple):
    """A change that someone had Sol make to a record."""

    did: str
    """Such as "closed" or "removed"."""
    at: int
    person: int
    name: str
    """Empty, like `person`, once they have erased."""

    @property
    def who(self) -> str:
        return self.name or "someone"


@dataclass(frozen=True)
class TeamRecord:
    key: Key
    kind: RecordKind
    text: str
    at: int
    place: str
    """The title of its chat."""
    address: MessageAddress
    """Of the message that settled it."""
    people: frozenset[int]
    """Everyone whose words it was drawn from, and its owner."""
    sources: tuple[Key, ...]
    owner: Speaker | None = None
    """Who owns the matter, has made the commitment, must answer the question, or is away."""
    due: date | None = None
    status: RecordStatus = "open"
    replaces: tuple[Key, ...] = ()
    """The earlier records of its chain, newest first."""
    replaced_by: frozenset[Key] = frozenset()
    corrected: bool = False
    """Someone had Sol make it, as a correction of the record that it replaces."""
    signatures: tuple[Signature, ...] = ()
    removed: bool = False
    outline: frozenset[int] | None = None
    """Set while it is blank, because words that it rested on have changed. See `record_repair`."""
    amends: bool = False
    """Set on a blank whose status and due day still hold, for whatever wording its predecessor gets."""
    asker: Speaker | None = None
    """Who waits for the answer to a question."""
    starts: date | None = None
    """The first day of an absence that had not begun when it was told."""
    noted_at: int = 0
    """When it was drawn from its lines, which for imported ones is long after `at`."""

    @property
    def stands(self) -> bool:
        return not self.removed and self.outline is None

    @property
    def seq(self) -> int:
        """That of the line which settled it."""
        return int(self.key.sk.partition("#")[0])

    @property
    def room(self) -> int:
        return keys.room_of(self.key)

    @property
    def id(self) -> str:
        return short_id(self.key)

    @property
    def is_to_do(self) -> bool:
        return self.kind in WORK and self.status == "open"

    @property
    def is_a_rule(self) -> bool:
        return self.kind == "decision" and _A_RULE.search(self.text) is not None

    @property
    def is_imported(self) -> bool:
        return bool(self.sources) and not self.corrected and self.seq % PER_SECOND < LIVE_OFFSET

    def has_ended(self, today: date) -> bool:
        return self.kind not in WORK and self.due is not None and self.due < today

    @property
    def source_labels(self) -> list[str]:
        """What it is looked up by when a message changes."""
        return list(map(_line_label, self.sources)) or [f"message {self.address.message_id} "]

    @property
    def open_labels(self) -> list[str]:
        """What it is looked up by while it is open, and nothing has replaced it."""
        if not self.stands or self.status != "open":
            return []
        person, day = self.owner and self.owner.id, self.due or _NO_DAY
        labels = {
            f"open {self.kind} {day}": self.kind in (*WORK, "owner"),
            f"of {person} {self.kind} {day}": self.kind in WORK and person,
            f"due {self.due or datetime.fromtimestamp(self.at, UTC).date()}": (
                self.kind in WORK and person and (self.due or self.kind == "question")
            ),
            "unmatched ": self.owner and not person,
        }
        return [label for label, applies in labels.items() if applies]

    @property
    def labels(self) -> list[str]:
        return [*self.source_labels, *self.open_labels]

    @classmethod
    def of(cls, item: Item) -> "TeamRecord":
        return cls(
            Key.of(item),
            item["category"],
            item["text"],
            item["at"],
            item["place"],
            MessageAddress(*item["address"]),
            frozenset(item["people"]),
            tuple(Key(*source) for source in item["sources"]),
            Speaker(item["name"], item.get("person")) if "name" in item else None,
            date.fromisoformat(item["due"]) if "due" in item else None,
            item["status"],
            tuple(Key(item["pk"], sk) for sk in item["replaces"]),
            frozenset(Key(item["pk"], sk) for sk in item.get("replaced_by", ())),
            item.get("corrected", False),
            tuple(Signature(*each) for each in item.get("signatures", ())),
            item.get("removed", False),
            frozenset(item["outline"]) if "outline" in item else None,
            item.get("amends", False),
            Speaker(item["asker_name"], item.get("asker")) if "asker_name" in item else None,
            date.fromisoformat(item["starts"]) if "starts" in item else None,
            item.get("noted", 0),
        )

    def fields(self) -> Item:
        """The names are those of a `Memory`, so that search, erasure and /why treat the two alike."""
        return {
            "category": self.kind,
            "text": self.text,
            "at": self.at,
            "place": self.place,
            "address": list(self.address),
            "people": sorted(self.people),
            "sources": [list(source) for source in self.sources],
            "name": self.owner and self.owner.name,
            "person": self.owner and self.owner.id,
            "due": self.due and self.due.isoformat(),
            "status": self.status,
            "replaces": [key.sk for key in self.replaces],
            "replaced_by": {key.sk for key in self.replaced_by} or None,
            "corrected": self.corrected or None,
            "signatures": list(map(list, self.signatures)) or None,
            "removed": self.removed or None,
            "outline": None if self.outline is None else sorted(self.outline),
            "amends": self.amends or None,
            "asker_name": self.asker and self.asker.name,
            "asker": self.asker and self.asker.id,
            "starts": self.starts and self.starts.isoformat(),
            "noted": self.noted_at or None,
        }


def record_key(room: int, seq: int, *content: str) -> Key:
    """The same content gets the same key, so that a retry stores nothing twice."""
    return keys.record(room, seq, hashlib.sha256("\n".join(content).encode()).hexdigest()[:12])


def _line_label(line: Key) -> str:
    return f"line {line.sk} "


def unsigned(record: TeamRecord, people: Collection[int]) -> TeamRecord:
    signatures = (each._replace(person=0, name="") if each.person in people else each for each in record.signatures)
    return replace(record, signatures=tuple(signatures))


def bearing_on(records: Sequence[TeamRecord], text: str, people: Collection[int | None]) -> list[TeamRecord]:
    """The records that share words with a text or belong to one of `people`. Rare words count most, then newness."""
    wanted = content_terms(text)
    shared = {record.key: wanted & content_terms(record.text) for record in records}
    uses = Counter(term for terms in shared.values() for term in terms)

    def weight(record: TeamRecord) -> float:
        theirs = bool(record.owner and record.owner.id and record.owner.id in people)
        return sum(1 / uses[term] for term in shared[record.key]) + theirs * (0.5 if record.status == "open" else 0.25)

    return sorted(filter(weight, records), key=lambda record: (weight(record), record.at), reverse=True)


def in_force(records: Sequence[TeamRecord], here: int, today: date) -> list[TeamRecord]:
    """The decisions that forbid or demand something, and then the newest few others, which may do so in other words."""
    known = {each.key for each in records}
    current = (each for each in records if known.isdisjoint(each.replaced_by) and not each.has_ended(today))
    holding = [each for each in current if (each.kind, each.status) == ("decision", "open")]
    holding.sort(key=lambda each: (each.room == here, each.at), reverse=True)
    rules = [each for each in holding if each.is_a_rule][:RULES]
    return [*rules, *[each for each in holding if each not in rules][:OTHER_DECISIONS]]


@dataclass(frozen=True)
class TeamRecords:
    archive: ArchiveTable
    lookup: RecordLookup

    def newest(self, audience: Audience, room: int, limit: int | None = None, since: int = 0) -> list[TeamRecord]:
        """A room's records that stand, whether they are current or have been replaced."""
        return list(islice((each for each in self.history(audience, room, limit, since) if each.stands), limit))

    def history(self, audience: Audience, room: int, page: int | None = None, since: int = 0) -> Iterator[TeamRecord]:
        """All of a room's records, newest first: the removed and the blank ones too."""
        _check(audience, room)
        start, size = keys.record(room, since * PER_SECOND).sk, min(page or 1000, 1000)
        return map(
            TeamRecord.of, self.archive.query(kinds.RECORD.partition(room), start=start, newest_first=True, page=size)
        )

    def before(self, audience: Audience, room: int, seq: int, limit: int) -> list[TeamRecord]:
        """The last records that were settled up to this line, whether they stand or not."""
        _check(audience, room)
        end = keys.record(room, seq + 1)
        return list(
            map(TeamRecord.of, islice(self.archive.query(end.pk, end=end.sk, newest_first=True, page=limit), limit))
        )

    def open(
        self,
        audience: Audience,
        kind: RecordKind,
        *,
        of: int | None = None,
        limit: int | None = None,
        last: bool = False,
    ) -> list[TeamRecord]:
        """Each room's open commitments, questions or owners, most urgent first. `last` begins at the other end.

        `of` narrows commitments and questions to one person's.
        """
        label = f"of {of} {kind} " if of else f"open {kind} "
        return [e for room in sorted(audience.rooms) for e in self._find(room, [label], limit=limit, last_first=last)]

    def due_since(self, audience: Audience, day: date) -> list[TeamRecord]:
        """People's open work that is due on this day or later. A question with no day counts from when it was asked."""
        return [each for room in sorted(audience.rooms) for each in self._find(room, ["due "], start=str(day))]

    def unmatched(self, audience: Audience, limit: int | None = None) -> list[TeamRecord]:
        """Each room's open records whose owner is only a name, newest first."""
        return [e for room in audience.rooms for e in self._find(room, ["unmatched "], limit=limit, last_first=True)]

    def drawn_from(self, room: int, lines: Iterable[Key]) -> list[TeamRecord]:
        """The records that cite any of these lines of a room: the replaced, removed and blank ones too."""
        wanted = set(filter(kinds.LINE.holds, lines))
        found = self._find(room, sorted(set(map(_line_label, wanted)))) if wanted else []
        return [each for each in found if not wanted.isdisjoint(each.sources)]

    def settled_by(self, room: int, seq: int) -> list[TeamRecord]:
        start = keys.record(room, seq)
        return list(map(TeamRecord.of, self.archive.query(start.pk, prefix=start.sk)))

    def added_by(self, room: int, address: MessageAddress) -> list[TeamRecord]:
        """The records that cite no line, and link to this message."""
        return [each for each in self._find(room, [f"message {address.message_id} "]) if each.address == address]

    def get_many(self, wanted: Iterable[Key]) -> dict[Key, TeamRecord]:
        return {key: TeamRecord.of(item) for key, item in self.archive.get_many(wanted).items()}

    def current(self, audience: Audience, since: int = 0) -> list[TeamRecord]:
        """The records that hold now, newest first."""
        found = [record for room in audience.rooms for record in self.newest(audience, room, since=since)]
        return sorted(self.up_to_date(found), key=lambda record: (record.at, record.key.sk), reverse=True)

    def up_to_date(self, records: Sequence[TeamRecord]) -> list[TeamRecord]:
        """The same list, with whatever holds now in the place of each record that has been replaced."""
        read = {record.key: record for record in records}
        asked = set(read)
        # A record lists only its nearest successors, so a long chain takes several reads.
        while later := {key for each in read.values() for key in each.replaced_by} - asked:
            read |= self.get_many(later)
            asked |= later
        current: dict[Key, TeamRecord] = {}
        pending, seen = [record.key for record in reversed(records)], set[Key]()
        while pending:
            if (key := pending.pop()) in seen or key not in read:
                continue
            seen.add(key)
            successors = sorted(each for each in read[key].replaced_by if each in read and read[each].stands)
            if read[key].stands and not successors:
                current[key] = read[key]
            pending += successors
        return list(current.values())

    def predecessors(self, records: Iterable[TeamRecord]) -> dict[Key, TeamRecord]:
        """The record that each of these replaced last, if it still stands."""
        found = self.get_many({key for record in records for key in record.replaces[:1]})
        return {key: each for key, each in found.items() if each.stands}

    def put(self, record: TeamRecord, replacing: Sequence[TeamRecord] = ()) -> TeamRecord:
        chain = [key for old in replacing for key in (old.key, *old.replaces) if key != record.key]
        record = replace(record, replaces=tuple(dict.fromkeys(chain))[:_LONGEST_CHAIN])
        # The old ones are marked first. A mark counts only once the record that it names exists.
        for key in record.replaces:
            with suppress(ConditionFailed):
                self.archive.update(key, add={"replaced_by": {record.key.sk}}, when=Attr("pk").exists())
        self.lookup.add({record.key: record.labels})
        with self._reviewing(record, *replacing):
            self.archive.put(record.key, record.fields())
        return record

    def rewrite(self, record: TeamRecord) -> None:
        """Store a record that exists, and leave alone which later ones have replaced it."""
        fields = {name: value for name, value in record.fields().items() if name != "replaced_by"}
        self._list(record)
        with self._reviewing(record), suppress(ConditionFailed):
            self.archive.update(record.key, fields, when=Attr("pk").exists())

    def set_owner(self, record: TeamRecord, owner: Speaker) -> None:
        """Say who the owner is of a record that has only their name, unless it has changed since it was read."""
        assert owner.id
        fields = {"name": owner.name, "person": owner.id, "people": sorted({*record.people, owner.id})}
        self._list(replace(record, owner=owner))
        with self._reviewing(record), suppress(ConditionFailed):
            self.archive.update(record.key, fields, when=Attr("text").eq(record.text) & Attr("person").not_exists())

    def sign(self, record: TeamRecord, signature: Signature, *, removed: bool) -> None:
        """Remove a record or put it back, and note who did."""
        fields = {"removed": removed or None, "signatures": [*map(list, record.signatures), list(signature)]}
        self._list(replace(record, removed=removed))
        with self._reviewing(record), suppress(ConditionFailed):
            self.archive.update(record.key, fields, when=Attr("pk").exists())

    def remove_signatures(self, room: int, person: int) -> bool:
        """Take a person's name off the changes that they made, which stand. Returns whether there were any."""
        signed = [e for e in self.history(Audience.within(room), room) if any(s.person == person for s in e.signatures)]
        for record in signed:
            self.rewrite(unsigned(record, [person]))
        return bool(signed)

    def remove(self, unwanted: Iterable[Key]) -> None:
        going = self.get_many(unwanted)
        self.revive_predecessors(going.values())
        self.archive.write_many(deletes=going)
        self.lookup.remove({key: each.labels for key, each in going.items()})

    def revive_predecessors(self, going: Iterable[TeamRecord]) -> None:
        """Call before records cease to stand, so that those which they have replaced can be found again."""
        earlier = self.get_many({key for each in going for key in each.replaces})
        self.lookup.add({key: each.open_labels for key, each in earlier.items()})

    def _list(self, changed: TeamRecord) -> None:
        """Call before a record is changed, with what it will be."""
        self.lookup.add({changed.key: changed.labels})
        self.revive_predecessors([] if changed.stands else [changed])

    def _find(
        self, room: int, prefixes: Sequence[str], *, start: str = "", limit: int | None = None, last_first: bool = False
    ) -> list[TeamRecord]:
        """The records whose labels begin in one of these ways."""
        self.lookup.complete(room, lambda items: self._labels_to_keep(list(map(TeamRecord.of, items))))
        page = min(limit or _PAGE, _PAGE)
        entries = (e for each in prefixes for e in self.lookup.entries(room, each, start, page, last_first=last_first))
        found: dict[Key, TeamRecord] = {}
        for some in batched(entries, page):
            records = self.get_many(each.record for each in some)
            later = self._standing_successors(records.values())
            for entry in some:
                record = records.get(entry.record)
                if not record or entry.label not in _labels_given(record, later):
                    self.lookup.drop_stale(entry)
                elif entry.label in record.source_labels or record.replaced_by.isdisjoint(later):
                    found[record.key] = record
            if limit and len(found) >= limit:
                break
        return list(found.values())[:limit]

    def _labels_to_keep(self, records: Sequence[TeamRecord]) -> Labels:
        later = self._standing_successors(records)
        return {each.key: _labels_given(each, later) for each in records}

    def _standing_successors(self, records: Iterable[TeamRecord]) -> dict[Key, TeamRecord]:
        found = self.get_many(key for each in records for key in each.replaced_by)
        return {key: each for key, each in found.items() if each.stands}

    @contextmanager
    def _reviewing(self, *changed: TeamRecord) -> Iterator[None]:
        """Have the room's open work reviewed. That is asked before the write in case of a crash, and again after it."""
        review = ReviewJob(room=changed[0].room) if any(each.kind in WORK for each in changed) else None
        if review:
            Agenda(self.archive).set(review, 0)
        yield
        if review:
            Agenda(self.archive).set(review, 0)


def _check(audience: Audience, room: int) -> None:
    if room not in audience:
        raise PermissionError(f"room {room} is outside the audience")


def _labels_given(record: TeamRecord, later: Mapping[Key, TeamRecord]) -> list[str]:
    """A record loses its open labels only to a successor that lists it, since no other would give them back."""
    is_replaced = any(record.key in later[key].replaces for key in record.replaced_by if key in later)
    return record.source_labels if is_replaced else record.labels
