"""/allow and /disallow."""

import re

from sol.agent.audit import AuditEntry, AuditLog
from sol.commands.call import CommandCall, CommandReply
from sol.commands.offboarding import refusal_marker
from sol.commands.target import target_of, target_usage
from sol.conversation.access import Access
from sol.domain.events import Invited
from sol.domain.ids import Conversation
from sol.inbox.inbox import Inbox, InboxRef
from sol.inbox.once import OnceMarkers

ADMINS_ONLY = "only an admin can allow or disallow a group or a person."


async def allow(
    call: CommandCall, access: Access, audit: AuditLog, inbox: Inbox, once: OnceMarkers
) -> str | CommandReply:
    """Let me work in this group, or for the person that you reply to (admins)"""
    if not (call.person and access.is_admin(call.person)):
        return ADMINS_ONLY
    if not (target := _target(call, access)):
        return _usage(call, access, "allow")
    who = call.written_id(target)
    if target in await access.removed():
        return f"{who} has been removed. `/readmit {who}` lets them back."
    if _is_in_config(access, target):
        return CommandReply(f"the config already lists {_named(call, target)}.", {}, used_the_button=True)
    _note(call, audit, "allow", target)
    access.allowances.add(target, call.person, call.now)
    once.clear(refusal_marker(target))
    if target > 0:
        return f"{who} may now write to me in private. `/disallow {who}` ends that."
    if target == call.conversation.room:
        ref = InboxRef(Conversation(target), call.ref.entry.replace("#", ".allowed#"))
        inbox.accept(ref, Invited(call.message.persona, call.message.chat_id, call.person))
    return CommandReply(f"i now work in {_named(call, target)}. /disallow ends that.", {}, used_the_button=True)


async def disallow(call: CommandCall, access: Access, audit: AuditLog) -> str:
    """Take back an /allow (admins)"""
    if not (call.person and access.is_admin(call.person)):
        return ADMINS_ONLY
    if not (target := _target(call, access)):
        return _usage(call, access, "disallow")
    who = call.written_id(target)
    if access.allowances.has(target):
        _note(call, audit, "disallow", target)
        access.allowances.withdraw(target)
    remove = f"`/remove {who}` shuts them out everywhere."
    if _is_in_config(access, target):
        advice = remove if target > 0 else "i go on until it is taken out there."
        return f"the config lists {_named(call, target)}. {advice}"
    if target < 0:
        return f"i no longer work in {_named(call, target)}, nor draw on it. its archive stays, in case of an /allow."
    if await access.may_dm(target):
        return f"{who} may still write to me, as a member of one of my groups. {remove}"
    return f"{who} may no longer write to me."


def _target(call: CommandCall, access: Access) -> int | None:
    """A person, or a group's room: the one that is named, or else this one."""
    word, command = call.argument.strip("`'\" ").replace("\N{MINUS SIGN}", "-"), call.message.command
    if re.fullmatch(r"-[1-9][0-9]{0,17}", word):
        return access.aliases.room(int(word))
    if command and command.chat:
        return command.chat
    person, _ = target_of(call)
    # An anonymous message names nobody, and a reply to it must not be taken to mean the group.
    means_here = not (word or call.conversation.private) and (
        not call.message.quote or call.message.quote.speaker.is_bot
    )
    return person or (call.conversation.room if means_here else None)


def _is_in_config(access: Access, target: int) -> bool:
    return access.config_lists(target) if target < 0 else target in (*access.settings.admins, *access.settings.users)


def _named(call: CommandCall, target: int) -> str:
    name = call.written_id(target)
    return "this group" if target == call.conversation.room else f"the group {name}" if target < 0 else name


def _note(call: CommandCall, audit: AuditLog, action: str, target: int) -> None:
    persona, where = call.message.persona, call.conversation.key
    audit.write(AuditEntry(call.received, action, call.person, persona, f"{action} {target}", where, "done"))


def _usage(call: CommandCall, access: Access, name: str) -> str:
    usage = f"for a group, send `/{name}` in it, or with its id. for a person, {target_usage(call, name)}"
    allowed = sorted(access.allowances.all()) if call.conversation.private else []
    return f"{usage} allowed so far: {', '.join(map(call.written_id, allowed))}." if allowed else usage
