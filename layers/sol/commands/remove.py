"""/remove and /readmit."""

from collections.abc import Sequence

from sol.aws.telemetry import logger
from sol.commands.call import CommandCall
from sol.commands.offboarding import LinkedAccount, Offboarding
from sol.commands.target import target_of, target_usage
from sol.conversation.access import Access
from sol.conversation.removals import Removals
from sol.tools.tool import ToolError

ADMINS_ONLY = "only an admin can remove or readmit someone."


async def remove(call: CommandCall, access: Access, offboarding: Offboarding, accounts: Sequence[LinkedAccount]) -> str:
    """End someone's access, schedules and tasks (admins)"""
    if not (call.person and access.is_admin(call.person)):
        return ADMINS_ONLY
    person, _ = target_of(call)
    if not person:
        return await _usage(call, access, "remove")
    who = call.written_id(person)
    if access.is_admin(person):
        return f"{who} is an admin. take them out of `access.admins` first."
    ended = offboarding.remove(person, call.person, call.now)
    revoked = [await _revoke(each, person, who) for each in accounts]
    logger.info("removed a person", person=person, admin=call.person)
    counts = ", ".join(f"{number} {name if number == 1 else f'{name}s'}" for name, number in ended.items() if number)
    may_be_a_typo = call.argument and not counts and not offboarding.is_known(person)
    sentences = [
        f"removed {who}: i no longer answer them anywhere.",
        "that id is not in the config and has never sent me a DM, so check it." if may_be_a_typo else "",
        f"ended {counts}." if counts else "",
        *revoked,
        f"what they said stays, and they can still read the groups they are in. `/readmit {who}` lets them back.",
    ]
    return " ".join(filter(None, sentences))


async def readmit(call: CommandCall, access: Access, removals: Removals) -> str:
    """Let someone back in after /remove (admins)"""
    if not access.is_admin(call.person):
        return ADMINS_ONLY
    person, _ = target_of(call)
    if not person:
        return await _usage(call, access, "readmit")
    who = call.written_id(person)
    if person not in removals.people():
        return f"{who} is not among the removed; check the id."
    removals.lift(person)
    logger.info("readmitted a person", person=person, admin=call.person)
    return f"readmitted {who}: the config and their groups decide their access again."


async def _revoke(account: LinkedAccount, person: int, who: str) -> str:
    try:
        return f"revoked their {account.credential}." if await account.revoke(person) else ""
    except ToolError as error:
        again = f"send `/remove {who}` again once that is mended."
        return f"their {account.credential} may still be valid: {error}. {again}"


async def _usage(call: CommandCall, access: Access, name: str) -> str:
    usage = target_usage(call, name)
    removed = sorted(await access.removed()) if call.conversation.private else []
    return f"{usage} removed so far: {', '.join(map(call.written_id, removed))}." if removed else usage
