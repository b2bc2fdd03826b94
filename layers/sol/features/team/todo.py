"""/todo: lists the open commitments and questions, adds one, and closes, moves or drops one."""

import heapq
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime

from sol.agent.audit import AuditEntry, AuditLog
from sol.aws.table import batched
from sol.commands.call import ANONYMOUS, CommandCall, CommandReply
from sol.conversation.periods import due_date
from sol.conversation.roster import Roster, UnknownPerson, find_person
from sol.conversation.wording import plain_text
from sol.domain.audience import Audience
from sol.domain.ids import Conversation, MessageAddress
from sol.features.team.adding import NewRecord, RecordAdder, who_is_not_asked
from sol.features.team.changes import Corrections, Editor, corrected
from sol.features.team.dates import has_passed
from sol.features.team.lists import ONLY, USAGE, ListView, cut_short, most_urgent_first
from sol.features.team.owners import LateOwners
from sol.features.team.records import MAX_RECORD_CHARS, WORK, RecordStatus, TeamRecord, TeamRecords
from sol.features.team.views import ListViews, UnreadTalk
from sol.memory.forgetting import bare_id
from sol.memory.words import words_of

SHOWN = 15
COUNTED = 100
"""A list counts this many items of a kind, and beyond that says only that there are more."""
_ID = re.compile(r"[0-9a-f]{6}")
STATUSES: dict[str, RecordStatus] = {"done": "done", "drop": "dropped", "reopen": "open"}
NEW_DAYS = ("Tomorrow", "In 3 days", "Next week")
EVERYTHING = ("all", "list", "list all", "show", "show all", "open", "everyone", "everything")
NOT_FOUND = "nothing that can be changed from here fits that. /todo lists what is open."


@dataclass(frozen=True)
class WorkChanges:
    """Changes to a commitment or a question that take no model."""

    records: TeamRecords
    corrections: Corrections
    audit: AuditLog

    def find(self, audience: Audience, here: Conversation, name: str) -> list[TeamRecord]:
        """The record that has replaced the one with this id, or else the open ones that have all of these words."""
        audience = audience if here.private else Audience.within(here.room)
        candidates = self._likeliest_first(audience) if _ID.fullmatch(wanted := bare_id(name)) else ()
        if named := next((each for each in candidates if each.id == wanted and each.kind in WORK), None):
            return self.records.up_to_date([named])[-1:]
        work = (each for kind in WORK for each in self.records.open(audience, kind))
        return [each for each in work if words <= words_of(each.text)] if (words := words_of(name)) else []

    def _likeliest_first(self, audience: Audience) -> Iterator[TeamRecord]:
        """Yield what a list would show, and then all records that stand, newest first."""
        for kind in WORK:
            yield from self.records.open(audience, kind, limit=SHOWN)
        yield from (each for each in _newest_first(self.records, audience) if each.stands)

    def change(
        self, old: TeamRecord, by: Editor, here: Conversation, status: RecordStatus, due: date | None = None
    ) -> TeamRecord:
        """Returns the record as it is now. A second press of a button changes nothing."""
        if (wanted := replace(old, status=status, due=due or old.due)) == old:
            return old
        self.corrections.save(old, new := corrected(old, wanted, by), by)
        self.audit.write(AuditEntry(by.at, by.call_id, by.speaker.id, by.persona, "change record", here.key, "done"))
        return new


def confirmation(record: TeamRecord, view: ListView) -> CommandReply:
    way_back = {} if record.is_to_do or not view.has_buttons else {"Reopen": f"/todo reopen {record.id} {ONLY}"}
    return CommandReply(f"{'open' if record.is_to_do else 'closed'}: {view.item(record)}", way_back)


async def todo(
    call: CommandCall,
    records: TeamRecords,
    roster: Roster,
    views: ListViews,
    unread: UnreadTalk,
    adder: RecordAdder,
    changes: WorkChanges,
    owners: LateOwners,
) -> str | CommandReply:
    """List what is open; also "me", "overdue", "done" or "add" and a task"""
    audience = await call.audience()
    view = views.of(call.conversation.room, audience)
    verb, rest = [*call.argument.split(maxsplit=1), "", ""][:2]
    if (verb := verb.lower().rstrip(":")) in ("add", "move", "drop", "reopen") or (verb == "done" and rest):
        if not call.person:
            return ANONYMOUS
        by = Editor.of_message(call.message, call.ref, call.received)
        with call.permit.guarding_writes(call.person):
            if verb == "add":
                return _add(call, rest, by, adder, changes.audit, view)
            return _change(call, verb, rest, by, audience, changes, view)
    for room in audience.rooms:
        owners.match(room)
    if verb == "done":
        closed = _closed(records, audience)
        rows = [f"- {view.item(each)}" for each in closed[:SHOWN]]
        listed = f"**closed**\n{_cut(rows, len(closed), '/export has them all')}" if rows else "nothing is closed."
        return f"{listed}\n\n{unread.footer(audience)}"
    person, only_late = None, verb in ("overdue", "late")
    if verb and not only_late and call.argument.lower() not in EVERYTHING:
        try:
            mine = call.argument.lower() in ("me", "mine", "my")
            person = call.person if mine else find_person(roster.everyone(audience), call.argument).id
        except UnknownPerson as error:
            return f"{plain_text(str(error))}."
        if not person:
            return ANONYMOUS
    found = [each for kind in WORK for each in records.open(audience, kind, of=person, limit=COUNTED + 1)]
    nothing = "no open commitments on record."
    if only_late:
        found, nothing = [each for each in found if each.due and each.due < view.now.date()], "nothing is overdue."
    listed, buttons = _listing(found, view) if found else (nothing, {})
    return CommandReply(f"{listed}\n\n{unread.footer(audience)}", buttons)


def _newest_first(records: TeamRecords, audience: Audience) -> Iterator[TeamRecord]:
    rooms = (records.history(audience, room, COUNTED) for room in audience.rooms)
    return heapq.merge(*rooms, key=lambda each: each.key.sk, reverse=True)


def _closed(records: TeamRecords, audience: Audience) -> list[TeamRecord]:
    """The latest commitments and questions that are done or dropped, and have not been reopened."""
    found: list[TeamRecord] = []
    closed = (each for each in _newest_first(records, audience) if each.kind in WORK and each.status != "open")
    for some in batched(closed, COUNTED + 1):
        current = set(records.up_to_date(some))
        if len(found := found + [each for each in some if each in current]) > COUNTED:
            break
    return found


def _cut(rows: Sequence[str], total: int, hint: str) -> str:
    return cut_short(rows, min(total, COUNTED), hint, or_more=total > COUNTED)


def _listing(found: Sequence[TeamRecord], view: ListView) -> tuple[str, dict[str, str]]:
    sections, shown = [], list[TeamRecord]()
    for kind, heading in {"commitment": "to do", "question": "open questions"}.items():
        if some := most_urgent_first([each for each in found if each.kind == kind]):
            rows = view.work(some[:SHOWN], start=len(shown) + 1)
            sections.append(f"**{heading}**\n\n{_cut(rows, len(some), '`/todo me` lists yours, and /export all')}")
            shown += some[:SHOWN]
    return "\n\n".join([*sections, *([] if view.has_buttons else [USAGE])]), view.buttons(shown)


def _add(
    call: CommandCall, text: str, by: Editor, adder: RecordAdder, audit: AuditLog, view: ListView
) -> str | CommandReply:
    if not text:
        return "say what: `/todo add send the offer by friday`"
    if len(text) > MAX_RECORD_CHARS:
        return f"that is over {MAX_RECORD_CHARS} characters, so i haven't added it. make it shorter, or split it."
    here, message = call.conversation, call.message
    adder.directory.register(here, message.chat_title)
    address = MessageAddress(message.chat_id, here.topic, message.ref.message_id)
    try:
        record = adder.draft(NewRecord(kind="commitment", text=text), by, here, address, view.now)
    except (ValueError, UnknownPerson) as error:
        return f"{plain_text(str(error))}."
    if record.kind == "absence":
        return "that reads as an absence, which is no task. just tell me of it."
    if same := adder.same_as(record):
        return CommandReply(f"that is on the list already: {view.item(same)}", view.buttons([same]))
    adder.save_typed(record, here, message)
    audit.write(AuditEntry(by.at, by.call_id, call.person, by.persona, "add_record", here.key, "done"))
    undated = "" if record.due else "\n\nit has no date, so i won't ask about it."
    caveat = f"\n\n{note}." if (note := who_is_not_asked([record])) else undated
    with_id = "" if view.has_buttons else f" `{record.id}`"
    return CommandReply(f"added{with_id}: {view.item(record)}{caveat}", view.buttons([record]))


def _change(
    call: CommandCall, verb: str, rest: str, by: Editor, audience: Audience, changes: WorkChanges, view: ListView
) -> str | CommandReply:
    is_only = bool(call.message.press) and rest.endswith(f" {ONLY}")
    rest = rest.removesuffix(f" {ONLY}") if is_only else rest
    name, _, day = rest.partition(" ") if verb == "move" else (rest, "", "")
    found = changes.find(audience, call.conversation, name)
    if len(found) > 1:
        listed, buttons = _listing(found, view)
        return CommandReply(f"several fit, so i changed none.\n\n{listed}", buttons)
    if not found:
        return NOT_FOUND
    if verb == "move" and not day:
        commands = {label: f"/todo move {found[0].id} {label.lower()} {ONLY}" for label in NEW_DAYS}
        question = f"until when? {view.item(found[0])}\n\nfor any day, send `/todo move {found[0].id} friday`."
        return CommandReply(question, commands if view.has_buttons else {})
    try:
        due = new_day(day, view.now) if day else None
    except ValueError as error:
        return f"until when? {error}."
    record = changes.change(found[0], by, call.conversation, STATUSES.get(verb, "open"), due)
    return replace(confirmation(record, view), used_the_button=is_only)


def new_day(words: str, now: datetime) -> date:
    """Raises ValueError."""
    if (day := due_date(words.removeprefix("to "), now)) < now.date() or has_passed(words, day, now):
        raise ValueError("that day is past")
    return day
