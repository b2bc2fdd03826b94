"""/docs."""

from zoneinfo import ZoneInfo

from sol.commands.call import CommandCall
from sol.config.settings import Settings
from sol.features.documents.document import Document, current
from sol.features.documents.library import Library
from sol.features.documents.wording import describe, named, shown_name

REMOVE = ("remove", "delete", "rm")
SHOWN = 100


async def docs(call: CommandCall, library: Library, settings: Settings) -> str:
    """List or remove this chat's documents"""
    room, zone = call.conversation.room, ZoneInfo(settings.timezone)
    verb, _, wanted = call.argument.strip().partition(" ")
    audience = await call.audience()
    here = library.versions(audience, room)
    if verb.lower() not in REMOVE:
        newest = set(current(here))
        listed = [each for each in here if each in newest or not each.is_readable]
        listed = named(here, call.argument) if verb.lower() not in ("", "list") else listed
        rows = [
            f"- `{each.id}` {describe(each, zone)}{' (replaced)' if each.is_readable and each not in newest else ''}"
            for each in listed[:SHOWN]
        ]
        more = [f"and {len(listed) - SHOWN:,} more; `/docs PART` lists by name."] if len(listed) > SHOWN else []
        footer = "`/docs remove NAME` removes one, with its earlier versions. with an id, only that version goes."
        return (
            "\n".join([*rows, *more, "", footer]) if rows else "no such documents here. post a file, and i'll keep it."
        )
    found = named(here, wanted)
    found = [each for each in found if each.is_readable] or found
    if len({each.title for each in found}) != 1:
        return "say which: `/docs remove NAME`, with a name or an id that /docs lists."
    by_id = found[0].id in wanted.casefold()
    versions = found if by_id else [each for each in here if _goes_with(found[0], each)]
    is_admin = call.person in settings.access.admins or call.conversation.private
    if not (theirs := [each for each in versions if is_admin or call.person in each.people]):
        return "only whoever posted it or an admin can remove that document."
    library.remove(room, theirs)
    earlier = f", in {len(theirs)} versions" if len(theirs) > 1 else ""
    return f"removed {shown_name(found[0].name)}{earlier}." + (
        "" if theirs == versions else " others' versions of it stay."
    )


def _goes_with(document: Document, other: Document) -> bool:
    """Whether `other` is a version of it, or a file of its name that could not be read."""
    return other.title == document.title or (not other.is_readable and other.base_name == document.base_name)
