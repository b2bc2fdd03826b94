"""/remember, /memory and /forget."""

from sol.agent.audit import AuditEntry, AuditLog
from sol.channels.router import ChannelRouter
from sol.commands.call import ANONYMOUS, CommandCall
from sol.conversation.access import Access
from sol.conversation.directory import Directory
from sol.conversation.history import History, find_line, message_named
from sol.conversation.threads import Threads
from sol.conversation.transcript import Line, Transcript
from sol.conversation.wording import excerpt
from sol.jobs.queue import MemoryJobs
from sol.memory.forgetting import bare_id, check_may_remove, find_held, held, remove_memory
from sol.memory.store import Memories, MemoryKind, NoteRefused
from sol.memory.waiting import STILL_READING, WaitingExchanges
from sol.privacy.message_changes import DeleteJob

SHOWN: dict[MemoryKind, int] = {"note": 100, "fact": 100, "episode": 5}


async def remember(call: CommandCall, directory: Directory, memories: Memories) -> str:
    """Keep a note for this chat"""
    if not call.argument:
        return "say what: `/remember we deploy on Tuesdays`"
    directory.register(call.conversation, call.message.chat_title)
    try:
        with call.permit.guarding_writes(call.person):
            note = memories.add_note(call.conversation.room, call.message.speaker, call.argument, call.message.sent_at)
    except NoteRefused as error:
        return str(error)
    return f"noted. `/forget {note.id}` removes it."


async def show(call: CommandCall, memories: Memories, waiting: WaitingExchanges) -> str:
    """See what is held about you"""
    if not call.person:
        return ANONYMOUS
    audience = await call.audience()
    sections = []
    for kind, limit in SHOWN.items():
        found = held(memories, audience, call.conversation.room, call.person, kind)
        items = sorted(found, key=lambda memory: memory.at, reverse=True)
        rows = [
            f"`{each.id}` {excerpt(each.text, '', 200) if kind == 'episode' else each.text}" for each in items[:limit]
        ]
        more = [f"and {len(items) - limit} or more older ones"] if len(items) > limit else []
        if rows:
            sections.append("\n".join([f"**{kind}s**", *rows, *more]))
    where = (
        "" if call.conversation.private else " this is only what this group may see; ask me in private for the rest."
    )
    footer = f"your messages are archived too. `/forget <id>` removes an item, /erase everything.{where}"
    behind = [STILL_READING] if waiting.hurry(audience.rooms) else []
    return "\n\n".join([*(sections or ["no notes, facts or episodes."]), *behind, footer])


async def forget(
    call: CommandCall,
    access: Access,
    memories: Memories,
    directory: Directory,
    transcript: Transcript,
    channels: ChannelRouter,
    jobs: MemoryJobs,
    audit: AuditLog,
) -> str | None:
    """Remove the message that you reply to, or an item that /memory lists"""
    audience, here, quote = await access.audience(call.conversation), call.conversation, call.message.quote
    if (link := message_named(call.argument)) and link["link"]:
        readable = History(transcript, directory).conversations(audience)
        line = find_line(link, readable, transcript, channels.link)
        return _forget_line(call, line, access, transcript, channels, jobs, audit)
    if quote and not call.argument:
        return _forget_line(
            call, Threads(transcript).quoted(here, quote.ref), access, transcript, channels, jobs, audit
        )
    if not bare_id(call.argument):
        return "say which: send /forget as a reply to a message, or with its link, or with an id from /memory."
    if not (memory := find_held(memories, audience, call.conversation.room, call.person, call.argument)):
        return "nothing of yours here has that id. /memory lists them."
    try:
        check_may_remove(memory, call.person, is_admin=access.is_admin(call.person))
    except NoteRefused as error:
        return str(error)
    remove_memory(memory, memories, directory, jobs)
    return "forgotten." if memory.kind == "note" else "forgotten. the messages it came from are still in the archive."


def _forget_line(
    call: CommandCall,
    line: Line | None,
    access: Access,
    transcript: Transcript,
    channels: ChannelRouter,
    jobs: MemoryJobs,
    audit: AuditLog,
) -> str | None:
    """The memory worker removes it, and reports."""
    if not line:
        return "i hold no such message that can be seen from here."
    if not (call.person in line.people or call.person == line.conversation.room or access.is_admin(call.person)):
        return "only its author or an admin can have me forget that message."
    where = line.conversation
    audit.write(
        AuditEntry(call.received, "forget", call.person, call.message.persona, "forget message", where.key, "done")
    )
    for number in channels.of(where.room).further_ids(line.message_id):
        if further := transcript.with_message_id(where, number):
            jobs.add(where.room, DeleteJob(conversation=where.key, line=further.key))
    jobs.add(where.room, DeleteJob(conversation=where.key, line=line.key, ticket=call.later))
    return None
