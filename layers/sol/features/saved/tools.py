"""The tools for what Sol keeps: `remember`, `list_saved` and `forget`."""

import asyncio
from collections.abc import Sequence
from typing import Literal

from pydantic import AliasChoices, Field

from sol.aws.table import Key
from sol.channels.router import ChannelRouter
from sol.conversation.directory import Directory
from sol.conversation.roster import Roster
from sol.conversation.wording import excerpt, one_line, plain_text
from sol.features.schedules.store import Schedules
from sol.features.team.changes import Editor, tell_owners, whose
from sol.features.team.records import TeamRecord, TeamRecords
from sol.features.team.wording import format_record
from sol.inbox.inbox import Inbox
from sol.jobs.queue import MemoryJobs
from sol.memory.forgetting import bare_id, check_may_remove, find_held, held, remove_memory
from sol.memory.store import Memories, Memory, NoteRefused
from sol.memory.waiting import WaitingExchanges
from sol.tools.offering import matches, mentions, never
from sol.tools.scope import LenientArguments, item_named, person_named
from sol.tools.tool import Context, NeedsApproval, Result, ToolError, asked_by_message, tool

RECEIPT_CHARS = 80
SHOWN_CHARS = 400
"""Of what would be removed, in a request for approval."""
TRACED = 200
NOT_READ_YET = (
    "Their latest questions are only now being read for facts. If it came from one, they must ask again in a minute."
)
NOTHING_TO_REMOVE = "nothing that the asker may remove in this chat has that id"

_KEEPS = matches(r"^(?!.*\?).*\b(remember|(keep|make|take|save) a note|note that|merk dir|recuerda que|запомни)\b")
_MAY_KEEP = matches(r"\b(remember|note|in mind|don.t forget|from now on|save|memori[sz]e|merk|notier|retiens|запи)")
_REMOVES = matches(r"(?<!n't )\b(forget|delete|remove|cancel|scrap)\b")
_NAMES_A_LIST = matches(r"\b(notes|reminders|jobs|schedules|decisions|owners|promises|commitments|to-?dos?)\b")
_MAY_WANT_A_LIST = mentions("list promised scheduled")


def _asks_for_a_list(context: Context) -> bool:
    return _NAMES_A_LIST(context) and not _REMOVES(context)


class Note(LenientArguments):
    text: str
    replaces: str | None = Field(None, description="Only to change a note: its id")


class Listing(LenientArguments):
    kind: Literal["notes", "schedules", "decisions", "owners", "commitments", "questions"]
    person: str | None = Field(None, description="Only theirs")


class Saved(LenientArguments):
    which: str = Field(validation_alias=AliasChoices("which", "id"), description="One or two words from its text")


@tool(shown=_MAY_KEEP, cue=_KEEPS, seldom=("replaces",), author="sol")
async def remember(context: Context, arguments: Note, memories: Memories) -> Result:
    """Save a note, when asked to remember a fact."""
    room, at = context.conversation.room, int(context.now.timestamp())

    def save() -> Memory:
        old = _removable(context, memories, arguments.replaces) if arguments.replaces else None
        if arguments.replaces and not (old and old.kind == "note" and old.room == room):
            raise ToolError("this chat has no note with that id")
        instead = f' in place of "{plain_text(excerpt(old.text, "", SHOWN_CHARS))}"' if old else ""
        context.confirm(f"save this note for the chat{instead}")
        note = memories.add_note(room, context.asker, arguments.text, at, old.key if old else None)
        memories.remove([old.key] if old and old.key != note.key else [])
        return note

    try:
        note = await asyncio.to_thread(save)
    except NoteRefused as error:
        raise ToolError(str(error)) from None
    return Result("saved", f"saved note {note.id}", receipt=f"note saved: {excerpt(note.text, '', RECEIPT_CHARS)}")


@tool(personal=False, optional=True, shown=_MAY_WANT_A_LIST, cue=_asks_for_a_list, seldom=("person",), author="sol")
async def list_saved(
    context: Context,
    arguments: Listing,
    memories: Memories,
    records: TeamRecords,
    schedules: Schedules,
    roster: Roster,
    channels: ChannelRouter,
) -> Result:
    """List the saved notes, the reminders and jobs (schedules), or the team's decisions, owners or commitments."""
    audience, here, at = context.audience, context.conversation, context.now.timestamp()

    def rows() -> list[tuple[Key | None, str]]:
        person = person_named(audience, roster, arguments.person).id if arguments.person else None
        if arguments.kind == "notes":
            notes = memories.newest("note", audience, here.room)
            return [(each.key, f"- [{each.id}] {each.text}") for each in notes if not person or person in each.people]
        if arguments.kind == "schedules":
            visible = schedules.visible(context.principal, here, is_admin=context.by_admin).values()
            return [
                (None, f"- [{each.name}] {each.kind} of {each.creator.name}, {each.timing(at)}: {one_line(each.text)}")
                for each in visible
                if person in (None, each.creator.id, each.recipient)
            ]
        found = [
            each for each in records.current(audience) if f"{each.kind}s" == arguments.kind and _is_of(each, person)
        ]
        found.sort(key=lambda each: each.status != "open")
        return [(each.key, format_record(each, context.now.tzinfo, channels.link)) for each in found]

    listed = await asyncio.to_thread(rows)
    shown = tuple(key for key, _ in listed[:TRACED] if key)
    return Result("\n".join(text for _, text in listed) or "none", drawn_on=shown)


@tool(when=asked_by_message, optional=True, shown=never, cue=_REMOVES, author="sol")
async def forget(
    context: Context,
    arguments: Saved,
    memories: Memories,
    records: TeamRecords,
    schedules: Schedules,
    directory: Directory,
    jobs: MemoryJobs,
    inbox: Inbox,
    waiting: WaitingExchanges,
) -> Result:
    """Delete a note, a fact or a mistaken record, or cancel a reminder or a job."""
    here, audience, person = context.conversation, context.audience, context.person
    visible = await asyncio.to_thread(schedules.visible, person, here, is_admin=context.by_admin)

    def id_by_words() -> str:
        # The team's record takes an id, so that no entry of it is hit by chance.
        texts = {name: f"{each.kind} (schedule): {each.text}" for name, each in visible.items()}
        texts |= {each.id: f"note: {each.text}" for each in held(memories, audience, here.room, person, "note")}
        texts |= {each.id: f"fact: {each.text}" for each in held(memories, audience, here.room, person, "fact")}
        try:
            return item_named(arguments.which, {id_: (text, id_) for id_, text in texts.items()}, NOTHING_TO_REMOVE)
        except ToolError as error:
            # The fact that they want gone may be about to be drawn.
            raise ToolError(f"{error}\n{NOT_READ_YET}" if waiting.hurry(audience.rooms) else str(error)) from None

    def remove(wanted: str) -> str | None:
        def action(what: str, text: str) -> str:
            return f'remove {what} "{plain_text(excerpt(text, "", SHOWN_CHARS))}"'

        if schedule := visible.get(wanted):
            if not schedule.creator.id:
                raise ToolError("that one is declared in the config; the operator can remove it there")
            context.confirm(action(f"the {schedule.kind}", schedule.text), {"which": wanted})
            schedules.remove(schedule.id)
            return f"removed {schedule.kind} {wanted}"
        if memory := _removable(context, memories, wanted):
            context.confirm(action(f"the {memory.kind}", memory.text), {"which": wanted})
            remove_memory(memory, memories, directory, jobs)
            return f"removed {memory.kind} {wanted}"
        if unwanted := _with_what_it_corrects(records.newest(context.audience, here.room), wanted):
            record, theirs = unwanted[0], whose(unwanted[-1])
            removing = action(f"from the team's record the {record.kind}", record.text)
            if person not in theirs and not context.approved:
                raise NeedsApproval("it is someone else's, and they will be told.", removing, {"which": wanted})
            context.confirm(removing, {"which": wanted})
            for each in reversed(unwanted):
                records.sign(each, Editor.of(context).signature("removed"), removed=True)
            jobs.index(here.room, [each.key for each in unwanted])
            tell_owners(Editor.of(context), inbox, record, theirs)
            return f"removed record {wanted}"
        return None

    if deed := await asyncio.to_thread(remove, bare_id(arguments.which)):
        return Result(deed, deed)
    if not (deed := await asyncio.to_thread(lambda: remove(id_by_words()))):
        raise ToolError(NOTHING_TO_REMOVE)
    # The receipt does not repeat all of what someone wanted gone.
    return Result(deed, deed, receipt=f'{deed} ("{excerpt(arguments.which, "", RECEIPT_CHARS)}")')


def _removable(context: Context, memories: Memories, id_: str) -> Memory | None:
    if memory := find_held(memories, context.audience, context.conversation.room, context.person, id_):
        try:
            check_may_remove(memory, context.person, is_admin=context.by_admin)
        except NoteRefused as error:
            raise ToolError(str(error)) from None
    return memory


def _with_what_it_corrects(records: Sequence[TeamRecord], id_: str) -> list[TeamRecord]:
    """The record with this id, and its earlier wordings, which would otherwise hold again."""
    known, found = {each.key: each for each in records}, list[TeamRecord]()
    record = next((each for each in records if each.id == id_), None)
    while record:
        found.append(record)
        record = known.get(record.replaces[0]) if record.corrected else None
    return found


def _is_of(record: TeamRecord, person: int | None) -> bool:
    return person is None or (record.owner.id == person if record.owner else person in record.people)
