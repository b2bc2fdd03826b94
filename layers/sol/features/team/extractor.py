"""Draws records from a batch of one room's lines.

The model sees only lines and records of that room, so nothing that was recalled from elsewhere can enter a record.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, tzinfo
from functools import partial
from itertools import islice
from typing import Annotated

from pydantic import BaseModel

from sol.aws.table import Key
from sol.aws.telemetry import logger
from sol.budget.payer import charged_to
from sol.config.fields import AnyCase
from sol.conversation.directory import Directory
from sol.conversation.roster import Person, Roster, UnknownPerson, find_person, merged
from sol.conversation.transcript import Line, Transcript
from sol.conversation.wording import excerpt, in_pieces, one_line, own_words
from sol.domain.audience import Audience
from sol.domain.clock import Clock, Deadline
from sol.domain.messages import Speaker
from sol.features.team.dates import days_of, end_named_in, may_be_temporary, says_it_ends, who_is_away
from sol.features.team.known import KnownRecords
from sol.features.team.prompt import Batch, may_settle_something, records_prompt
from sol.features.team.records import (
    MAX_RECORD_CHARS,
    WORK,
    RecordKind,
    RecordStatus,
    TeamRecord,
    TeamRecords,
    record_key,
)
from sol.features.team.repair import earlier_readings, likeness_of, refill
from sol.memory.numbering import Numbers, RecordLabels
from sol.models.catalog import Catalog
from sol.models.chain import Models
from sol.models.errors import NoAnswer
from sol.models.json_replies import Unusable
from sol.models.messages import estimate_tokens
from sol.search.terms import content_terms

MAX_BATCH_LINES = 100
MAX_BATCH_TOKENS = 12_000
CONTEXT_LINES = 8
"""Shown before each conversation's first line, so that "leave it with me" has its "it"."""
MAX_NEW_RECORDS = 40
SAME_MATTER = 0.3
"""The likeness from which two records of one message are taken to be one."""
COMMON = 3
"""A word that more lines and records than this hold is traced only to the one nearest the source."""


class FoundRecord(BaseModel):
    # The order is that in which a model writes them: first where it stands, then what it is.
    sources: Numbers
    kind: Annotated[RecordKind, AnyCase]
    text: str
    owner: str | None = None
    due: str | None = None
    status: Annotated[RecordStatus | None, AnyCase] = None
    replaces: RecordLabels = []


class FoundRecords(BaseModel):
    records: list[FoundRecord]


class SourcesChanged(Exception):
    """A line was edited or erased while the model was reading it. The batch must be read again."""


@dataclass(frozen=True)
class RecordExtractor:
    transcript: Transcript
    directory: Directory
    roster: Roster
    records: TeamRecords
    known: KnownRecords
    models: Models
    catalog: Catalog
    zone: tzinfo
    clock: Clock

    def first_batch(self, lines: Iterable[Line]) -> list[Line]:
        """As many of the first lines as one call takes."""
        tokens, batch = self._batch_tokens(), list[Line]()
        for line in islice(lines, MAX_BATCH_LINES):
            if (tokens := tokens - line_tokens(line)) < 0 and batch:
                break
            batch.append(line)
        return batch

    async def extract(self, lines: Sequence[Line], deadline: Deadline, *, again: bool = False) -> list[Key]:
        """Store what a batch settles, and return the keys to index. Raises NoAnswer or SourcesChanged.

        With `again`, the lines have been read before, and what is stored of them is not stored twice.
        """
        if not may_settle_something(lines) or all(model.limits.tiny for model in self.catalog.chain("memory")):
            return []
        stored = []
        for part in self._parts(lines):
            batch = self._load(part, await self.known.for_lines(part, deadline))
            with charged_to(background=True):
                found = await self.models.extract(
                    "memory",
                    partial(records_prompt, batch, self.zone),
                    FoundRecords,
                    deadline=deadline,
                    check=partial(_check, batch),
                )
            stored += self._store(batch, found.records, lines, again=again)
        return stored

    async def extract_in_parts(self, lines: Sequence[Line], deadline: Deadline) -> tuple[list[Key], list[Line]]:
        """As `extract`, but a batch that gets no usable reply is tried in halves. Also returns the lines still unread.

        The reply may have been too long, or one line refused.
        """
        stored: list[Key] = []
        unread: list[Line] = []
        parts = [lines]
        for part in parts:
            try:
                stored += await self.extract(part, deadline)
            except NoAnswer as error:
                if error.reason not in ("rejected", "empty"):
                    raise
                logger.warning("no records drawn from a batch", reason=error.reason, detail=error.detail)
                if part is lines and len(lines) > 1:
                    parts += [lines[: len(lines) // 2], lines[len(lines) // 2 :]]
                else:
                    unread += part
        return stored, unread

    def _batch_tokens(self) -> int:
        room = min((model.limits.prompt_tokens // 2 for model in self.catalog.chain("memory")), default=0)
        return min(MAX_BATCH_TOKENS, room or MAX_BATCH_TOKENS) * 9 // 10

    def _parts(self, lines: Sequence[Line]) -> list[Sequence[Line]]:
        """The batch whole, unless it is one line that no call has room for."""
        if len(lines) > 1 or line_tokens(lines[0]) <= self._batch_tokens():
            return [lines]
        text = own_words(lines[0].text)
        chars = len(text) * self._batch_tokens() // (2 * line_tokens(lines[0]))
        return [[replace(lines[0], text=piece)] for piece in in_pieces(text, chars)]

    def _load(self, lines: Sequence[Line], known: Sequence[TeamRecord]) -> Batch:
        room = lines[0].conversation.room
        audience, firsts = Audience.within(room), {line.conversation: line for line in reversed(lines)}
        context = self.transcript.replied_to(lines)
        for conversation, first in firsts.items():
            before = self.transcript.newest_first(conversation, upto=first.seq - 1, page=CONTEXT_LINES)
            context += islice(before, CONTEXT_LINES)
        topics = self.directory.topic_names(firsts)
        for thread in (each for each in firsts if each.topic and not topics.get(each)):
            if (opening := self.transcript.with_message_id(thread, thread.topic)) and not opening.withheld:
                context.append(opening)
                topics[thread] = f'the thread of {opening.speaker.name}: "{excerpt(own_words(opening.text), "", 60)}"'
        shown = {line.key for line in lines}
        context = list({line.key: line for line in context if not (line.key in shown or line.withheld)}.values())
        speakers = [Person(each.speaker.id, each.speaker.name) for each in lines if each.speaker.id]
        people = merged([*self.roster.of_room(audience, room), *speakers])
        return Batch(lines, context, known, people, topics)

    def _store(self, batch: Batch, findings: Sequence[FoundRecord], whole: Sequence[Line], *, again: bool) -> list[Key]:
        stored: list[TeamRecord] = []
        repeated: list[TeamRecord] = []
        mistakes = (_waits_on_nobody, _is_unfounded_absence, _drops_nothing)
        findings = [found for found in findings if not any(each(batch, found) for each in mistakes)]
        read = [_record(batch, found, self.zone, int(self.clock())) for found in findings]
        earlier = earlier_readings(read, self._of_the_same_lines(read)) if again and read else {}
        for place, (found, record) in enumerate(zip(findings, read, strict=True)):
            if old := earlier.get(place):
                if old.outline is None:
                    repeated.append(old)
                else:
                    stored.append(refill(self.records, old, record))
                continue
            # Whoever stands in until a day leaves the standing owner in place.
            rivals = [e for e in _replaced(batch, found) if e.due or not (record.kind == "owner" and record.due)]
            same = [each for each in (*batch.known, *stored) if _repeats(record, each, self.zone)]
            same += [each for each in batch.known if _was_added_from(record, each, _cited(batch, found))]
            if same and all(each in same or each.at > record.at for each in rivals):
                repeated += same
                continue
            # Old history may be read after newer talk, and must not undo it.
            record = replace(record, replaced_by=frozenset(each.key for each in rivals if each.at > record.at))
            stored.append(self.records.put(record, [each for each in rivals if each.at <= record.at]))
        # An erasure or an edit changes lines first, and records after. If the lines still stand, it will find these.
        sources = {key for record in stored for key in record.sources}
        now = {line.key: line.text for line in self.transcript.get_many(sources)}
        then = {line.key: line.text for line in (*whole, *batch.context)}
        if any(key not in now or now[key] != then.get(key, now[key]) for key in sources):
            blanks = [old for old in earlier.values() if old.outline is not None]
            for blank in blanks:
                self.records.rewrite(blank)
            self.records.remove({record.key for record in stored} - {blank.key for blank in blanks})
            raise SourcesChanged
        # An earlier attempt may have stored a repeated one, and ended before it was indexed.
        return [record.key for record in (*stored, *repeated)]

    def _of_the_same_lines(self, read: Sequence[TeamRecord]) -> list[TeamRecord]:
        """The stored records that cite a line of these, or were settled by the same one."""
        room = read[0].room
        citing = self.records.drawn_from(room, {key for each in read for key in each.sources})
        settled = (e for seq in {each.seq for each in read} for e in self.records.settled_by(room, seq))
        return sorted({*citing, *settled}, key=lambda each: each.key, reverse=True)


def line_tokens(line: Line) -> int:
    return estimate_tokens(own_words(line.text)) + 20


def _check(batch: Batch, found: FoundRecords) -> None:
    """Raise Unusable if a record could not be stored as the model means it."""
    if len(found.records) > MAX_NEW_RECORDS:
        raise Unusable(f"give at most {MAX_NEW_RECORDS} records")
    for each in found.records:
        if not each.text.strip():
            raise Unusable("a record has no text")
        if not _cited(batch, each):
            raise Unusable(f"`sources` takes the numbers of the messages, from 1 to {len(batch.numbered)}")


def _cited(batch: Batch, found: FoundRecord) -> list[Line]:
    return [line for number, line in enumerate(batch.numbered, 1) if number in found.sources]


def _replaced(batch: Batch, found: FoundRecord) -> list[TeamRecord]:
    """The known records that a finding names by their labels, or else by quoting their text."""
    labelled = [each for number, each in enumerate(batch.known, 1) if str(number) in found.replaces]
    return labelled or [each for each in batch.known if any(each.text in quote for quote in found.replaces)]


def _is_unfounded_absence(batch: Batch, found: FoundRecord) -> bool:
    """Whether no source speaks of being away. A false absence would hold back that person's nudges."""
    is_new = found.kind == "absence" and not _replaced(batch, found)
    return is_new and not any(may_be_temporary(line.text) for line in _cited(batch, found))


def _drops_nothing(batch: Batch, found: FoundRecord) -> bool:
    """Whether it withdraws a promise that is not on the record. A model says that of what it should leave out."""
    return found.kind == "commitment" and found.status == "dropped" and not _replaced(batch, found)


def _waits_on_nobody(batch: Batch, found: FoundRecord) -> bool:
    """Whether it is a new question that has its answer already, or was one for Sol or for nobody by name."""
    if found.kind != "question" or _replaced(batch, found):
        return False
    asked, owner = _cited(batch, found)[0], _owner(batch.people, found.owner)
    sol_answered = any(line.persona and line.reply_key == asked.key for line in batch.lines)
    is_open = (found.status or "open") == "open"
    return not is_open or asked.conversation.private or sol_answered or owner in (None, asked.speaker)


def _record(batch: Batch, found: FoundRecord, zone: tzinfo, now: int) -> TeamRecord:
    cited, text = _cited(batch, found), one_line(found.text)[:MAX_RECORD_CHARS]
    kind, last, owner = found.kind, cited[-1], _owner(batch.people, found.owner)
    if kind != "question" and (away := _owner(batch.people, who_is_away(text))) and away.id:
        kind, owner = "absence", away
    starts, due = _days(kind, found, cited, zone)
    if not due and any(map(str.isdigit, words := one_line(found.due or "")[:40])) and words not in text:
        text = f"{text} ({words})"  # Such as "Q2", which names no day and must not be lost.
    earlier, asker = next((each for each in _replaced(batch, found) if each.kind == kind), None), None
    if kind in ("commitment", "absence"):
        owner, due = owner or (earlier.owner if earlier else last.speaker), due or (earlier.due if earlier else None)
        # One with no end would never be over.
        due = due or (datetime.fromtimestamp(last.sent_at, zone).date() if kind == "absence" else None)
    elif kind == "question":
        owner, asker = (owner or earlier.owner, earlier.asker) if earlier else (owner, cited[0].speaker)
    other_lines, other_records = _borrowed_from(batch, f"{text} {found.owner or ''}", cited)
    lines = [*cited, *other_lines]
    people = frozenset[int]().union(*(line.people for line in lines), *(each.people for each in other_records))
    return TeamRecord(
        record_key(last.conversation.room, last.seq, kind, text, *(line.text for line in lines)),
        kind,
        text,
        last.sent_at,
        last.place,
        last.address,
        frozenset([*people, *(each.id for each in (owner, asker) if each and each.id)]),
        tuple(dict.fromkeys([*(line.key for line in lines), *(key for each in other_records for key in each.sources)])),
        owner,
        due,
        found.status or "open",
        asker=asker,
        starts=starts,
        noted_at=now,
    )


def _borrowed_from(batch: Batch, text: str, cited: Sequence[Line]) -> tuple[list[Line], list[TeamRecord]]:
    """The lines and records whose words a text uses without citing them. Their erasure must remove it too."""
    names = " ".join(name for person in batch.people for name in person.names)
    unexplained = content_terms(text) - content_terms(" ".join([names, *(line.text for line in cited)]))
    shown: list[Line | TeamRecord] = [*batch.context, *batch.lines, *batch.known]
    terms = [content_terms(each.text) for each in shown]
    here, borrowed = shown.index(cited[0]), set[int]()
    for term in unexplained:
        holders = [index for index, held in enumerate(terms) if term in held]
        # Of a common word, one holder is enough: if only one person ever said it, that is theirs.
        borrowed.update(holders if len(holders) <= COMMON else [min(holders, key=lambda index: abs(index - here))])
    lenders = [shown[index] for index in sorted(borrowed)]
    return [e for e in lenders if isinstance(e, Line)], [e for e in lenders if isinstance(e, TeamRecord)]


def _owner(people: Sequence[Person], name: str | None) -> Speaker | None:
    if not (name := one_line(name or "")[:100]):
        return None
    with suppress(UnknownPerson):
        return find_person(people, name).speaker
    return Speaker(name)


def _days(kind: RecordKind, found: FoundRecord, cited: Sequence[Line], zone: tzinfo) -> tuple[date | None, date | None]:
    """Counted from when it was said. Models give any day that a decision names, so that needs a word for an end."""
    said = " ".join([found.text, cited[-1].text[:2000]])
    words = found.due or (None if kind in WORK else end_named_in(found.text))
    if words and (kind in (*WORK, "absence") or says_it_ends(said)):
        with suppress(ValueError):
            return days_of(kind, words, datetime.fromtimestamp(cited[-1].sent_at, zone), said)
    return None, None


def _was_added_from(record: TeamRecord, known: TeamRecord, cited: Sequence[Line]) -> bool:
    """Whether someone has had Sol put this on the record already, from one of the same messages."""
    is_added = not known.sources and any(line.address == known.address and line.sent_at <= known.at for line in cited)
    return is_added and record.status == "open" and likeness_of(record, known) >= SAME_MATTER


def _repeats(record: TeamRecord, known: TeamRecord, zone: tzinfo) -> bool:
    """A model that repeats a record may give its date as the due day. A day that is already past is no news."""
    is_past = record.due is not None and record.due < datetime.fromtimestamp(record.at, zone).date()
    return _gist(known) == _gist(replace(record, due=known.due) if is_past else record)


def _gist(record: TeamRecord) -> tuple[object, ...]:
    return record.kind, record.text.casefold().rstrip("."), record.status, record.due, record.owner
