"""Puts something on the team's record because someone asked: the `add_record` tool, and what /todo add uses."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import Field

from sol.aws import kinds
from sol.config.fields import AnyCase
from sol.conversation.directory import Directory
from sol.conversation.roster import Roster, UnknownPerson, find_person
from sol.conversation.transcript import PER_SECOND, Line, Transcript
from sol.conversation.wording import excerpt, one_line, plain_name, plain_text
from sol.domain.audience import Audience
from sol.domain.ids import Conversation, MessageAddress
from sol.domain.messages import IncomingMessage, Speaker
from sol.features.team.changes import Editor
from sol.features.team.dates import days_of, says_it_ends, spans_in, split_deadline, who_is_away
from sol.features.team.kept import KeptMessages
from sol.features.team.records import MAX_RECORD_CHARS, WORK, RecordKind, TeamRecord, TeamRecords, record_key
from sol.features.team.wording import owner_and_day
from sol.jobs.queue import MemoryJobs
from sol.memory.quotes import Quotes, Shown, trace
from sol.memory.words import words_of
from sol.tools.offering import matches
from sol.tools.scope import LenientArguments
from sol.tools.tool import Context, Result, ToolError, asked_by_message, tool

_MYSELF = ("me", "i", "myself", "mine")
_NOBODY = ("nobody", "no one", "anyone", "everyone", "all", "us", "we", "team", "the team", "unknown", "n/a", "none")
_ADDS = matches(
    r"\b(add|put)\b.{0,200}\b(list|to-?dos?|record)\b"
    r"|^(please )?(record|log|write down|take down|track)\b(?!.*action (item|point))"
    r"|\bon the record\b|^to-?do\b|\b(auf die|a la|à la) list"
)
_MAY_ADD = matches(r"\b(add|track|to-?do|task|action|decided|owns?|promise|wait(ing|s)|away|holiday|vacation)\b")


class NewRecord(LenientArguments):
    kind: Annotated[RecordKind, AnyCase] = Field(description="A task is a commitment")
    text: str = Field(min_length=1, max_length=MAX_RECORD_CHARS)
    owner: str | None = Field(None, max_length=100, description="Who is to do or answer it, if they say")
    due: str | None = Field(None, description="Its deadline or last day in their own words, if they give one")


@dataclass(frozen=True)
class RecordAdder:
    records: TeamRecords
    roster: Roster
    directory: Directory
    jobs: MemoryJobs
    kept: KeptMessages
    quotes: Quotes

    def draft(
        self, new: NewRecord, by: Editor, here: Conversation, address: MessageAddress, now: datetime
    ) -> TeamRecord:
        """The record, not yet stored. Raises ValueError for a day that cannot be read, or UnknownPerson.

        It cites no line: an edit would have it drawn from that again, and a request to Sol settles nothing by itself.
        """
        text = one_line(new.text)
        kind, owner = new.kind, self._owner(new.owner, by, here.room)
        if kind != "question" and (away := self._owner(who_is_away(text), by, here.room)) and away.id:
            kind, owner = "absence", away
        starts, due = (
            None,
            split_deadline(text, now)[1] if kind not in ("decision", "owner") or says_it_ends(text) else None,
        )
        # A day that a decision is about, as in "the launch is on Friday", is not its end.
        is_subject = kind in ("decision", "owner") and words_of(new.due or "") <= words_of(text)
        if new.due and (says_it_ends(text) or not is_subject):
            starts, due = days_of(kind, new.due, now, text)
        elif kind == "absence":
            starts, due = days_of(kind, str(due), now, text) if due else next(spans_in(text, now), (None, None))
        if kind == "absence" and not due:
            raise ValueError("say until when they are away")
        if kind in ("commitment", "absence") and not (owner or new.owner):
            owner = self._named_first(text, here.room) or by.speaker
        return TeamRecord(
            record_key(here.room, by.at * PER_SECOND, by.call_id, text),
            kind,
            text,
            by.at,
            "" if here.private else self.directory.title(here.room),
            address,
            frozenset(each.id for each in (by.speaker, owner) if each and each.id),
            (),
            owner,
            due,
            signatures=(by.signature("added"),),
            asker=by.speaker if kind == "question" else None,
            starts=starts,
            noted_at=by.at,
        )

    def same_as(self, record: TeamRecord) -> TeamRecord | None:
        """Another open record that says all that this one does."""
        words = words_of(record.text)

        def covers(each: TeamRecord) -> bool:
            alike = (each.kind, each.status, each.owner) == (record.kind, "open", record.owner)
            return alike and record.due in (None, each.due) and bool(words) and words <= words_of(each.text)

        here, person = Audience.within(record.room), record.owner.id if record.owner else None
        current = self.records.open(here, record.kind, of=person) if record.kind in WORK else self.records.current(here)
        return next((each for each in current if each.key != record.key and covers(each)), None)

    def save(self, record: TeamRecord) -> None:
        self.jobs.index(record.room, [self.records.put(record).key])

    def save_typed(self, record: TeamRecord, here: Conversation, command: IncomingMessage) -> None:
        """Save a record whose words a command gave, so that they follow /forget and edits as a tool's do."""
        line = self.kept.keep(here, command)
        self.save(record)
        self.quotes.save(record.key, trace(words_of(record.text), Shown.of_line(line), ()), record.at)

    def _owner(self, name: str | None, by: Editor, room: int) -> Speaker | None:
        """Someone whom this chat does not know is kept by name, and so is not written to until it knows them."""
        if not name or name.lower() in _NOBODY:
            return None
        if name.lower() in _MYSELF:
            return by.speaker
        people = self.roster.of_room(Audience.within(room), room)
        try:
            return find_person(people, name).speaker
        except UnknownPerson:
            if sum(each.is_named_in(name) for each in people) > 1:
                raise
        return Speaker(one_line(name))

    def _named_first(self, text: str, room: int) -> Speaker | None:
        """Ben, in "Ben will call the bank"."""
        if subject := re.match(r"(.{1,60}?)(?: (?:will|to|is|has|must|should)\b|:)", text):
            with suppress(UnknownPerson):
                return find_person(self.roster.of_room(Audience.within(room), room), subject[1]).speaker
        stranger = re.match(r"(?!(?:Some|Every|Any|No) ?(?:one|body|thing))([^\W\d]+) will\b", text)
        return Speaker(stranger[1]) if stranger and stranger[1].istitle() and words_of(stranger[1]) else None


@tool(when=asked_by_message, optional=True, shown=_MAY_ADD, cue=_ADDS, author="sol")
async def add_record(context: Context, arguments: NewRecord, adder: RecordAdder, transcript: Transcript) -> Result:
    """Add a task to the to-do list, or put a decision, an owner, an open question or an absence on record."""

    def add() -> Result:
        asked = request_of(context, transcript)
        address = asked.address if asked else MessageAddress(context.chat_id, context.conversation.topic, 0)
        try:
            record = adder.draft(arguments, Editor.of(context), context.conversation, address, context.now)
        except ValueError as error:
            raise ToolError(f"due: {error}") from None
        except UnknownPerson as error:
            raise ToolError(f"owner: {error}") from None
        if same := adder.same_as(record):
            return Result(f"it is on the record already: [{same.id}] {same.text}", drawn_on=(same.key,))
        context.confirm(f'put the {record.kind} "{plain_text(record.text)}" on the record{in_brackets(record)}')
        adder.save(record)
        receipt = f"{record.kind} added{in_brackets(record)}: {excerpt(record.text, '', 80)}"
        caveat = f". {note}" if (note := who_is_not_asked([record])) else ""
        return Result(f"added as [{record.id}]{caveat}", f"added {record.kind} {record.id}", receipt=receipt + caveat)

    return await asyncio.to_thread(add)


def request_of(context: Context, transcript: Transcript) -> Line | None:
    """The last line that asked for this call."""
    lines = transcript.get_many(filter(kinds.LINE.holds, context.exposure.request))
    return max((each for each in lines if each.conversation == context.conversation), key=lambda e: e.seq, default=None)


def who_is_not_asked(records: Sequence[TeamRecord]) -> str:
    """Tells whoever has added these records of one chat which owners no nudge can reach. Empty if there are none."""
    owners = (each.owner for each in records if each.is_to_do and each.owner)
    strangers = (each for each in owners if not each.id or 0 < records[0].room != each.id)
    if not (names := ", ".join(dict.fromkeys(plain_name(each.name) for each in strangers))):
        return ""
    if records[0].room > 0:
        return f"this chat is private, so i won't tell or ask {names}. add it in a group for that"
    return f"i can ask {names} only once they have spoken here"


def in_brackets(record: TeamRecord) -> str:
    return f" ({details})" if (details := owner_and_day(record)) else ""
