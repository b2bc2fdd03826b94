"""What happens when Sol is added to a group, and when someone joins or leaves one."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from sol.commands.offboarding import REFUSAL_SECONDS, refusal_marker
from sol.conversation.access import Access
from sol.conversation.directory import Directory
from sol.conversation.roster import Roster
from sol.dispatch.events import EventHandler
from sol.domain.clock import DAY, MINUTE
from sol.domain.events import Invited
from sol.domain.ids import Destination
from sol.domain.messages import MemberChanged
from sol.inbox.once import OnceMarkers
from sol.inbox.steps import Step
from sol.turn.types import Turn

INTRODUCTION = (
    "hello, i'm {name}. i keep an archive of what is said here from now on, and this group's members can ask me about "
    "it. mention me to ask something. /help lists my commands, and /erase removes what you have said."
)
INTRODUCED_SECONDS = 3650 * DAY
OFFER_SECONDS = 10 * MINUTE
"""One addition to a group is reported several times. Within this time they get one offer."""
MEMBERSHIP = Step("membership", str)


class GroupListener:
    """Lets a feature take part when a group gets to know Sol, or its members change. A retry may call it again."""

    def offer(self) -> tuple[str, dict[str, str]]:
        """A sentence and buttons for Sol's introduction."""
        return "", {}

    async def joined(self, turn: Turn, change: MemberChanged) -> None:
        """Someone has joined whom the group's roster did not have."""

    async def left(self, turn: Turn, change: MemberChanged) -> None: ...


@dataclass(frozen=True)
class InvitationHandler(EventHandler[Invited]):
    access: Access
    once: OnceMarkers
    listeners: Sequence[GroupListener]

    async def run(self, turn: Turn, event: Invited) -> None:
        room, ref = turn.conversation.room, turn.claim.ref
        to = Destination(event.persona, event.chat_id, turn.conversation.topic)
        chat, allow = turn.channel.written_id(event.chat_id), f"{turn.channel.command_prefix(event.persona)}allow"
        if self.access.lists(event.chat_id):
            if self.once.is_first(f"introduced#{room}", ref, INTRODUCED_SECONDS):
                offers, name = [each.offer() for each in self.listeners], (await turn.account(event.persona)).name
                text = "\n\n".join(filter(None, [INTRODUCTION.format(name=name), *(words for words, _ in offers)]))
                await turn.outbox.send("hello", to, text, {k: v for _, some in offers for k, v in some.items()})
        elif self.access.is_admin(event.by):
            if self.once.is_first(f"offer#{room}", ref, OFFER_SECONDS):
                text = "shall i work in this group? i would keep an archive of it, and its members could DM me."
                text += f" an admin can send {allow}. its id is `{chat}`."
                await turn.outbox.send("offer", to, text, {"Allow Sol here": "/allow"})
        elif self.once.is_first(refusal_marker(room), ref, REFUSAL_SECONDS):
            notice = f"i only work in listed groups. this one's id is `{chat}`; an admin can send {allow} here"
            await turn.outbox.send("refusal", to, f"{notice}, or put it under `{turn.channel.groups_key}`.")


@dataclass(frozen=True)
class MemberHandler(EventHandler[MemberChanged]):
    access: Access
    roster: Roster
    directory: Directory
    listeners: Sequence[GroupListener]

    async def run(self, turn: Turn, event: MemberChanged) -> None:
        """Bring the roster in line with what the channel says now, since reports repeat and overtake each other."""
        room, person = turn.conversation.room, event.speaker.id or 0
        if event.speaker.is_bot or person in await self.access.removed() or not self.access.lists(room):
            return
        change = await turn.steps.once(MEMBERSHIP, lambda: self._change(room, person))
        if change == "left":
            self.roster.set_left(room, person, left=True)
        elif change == "returned":
            self.roster.set_left(room, person, left=False)
        elif change == "joined":
            self.directory.register(turn.conversation, event.chat_title)
            self.roster.note_speaker(room, event.speaker, event.handle, int(turn.claim.received))
        for each in self.listeners if change in ("joined", "left") else ():
            await (each.joined if change == "joined" else each.left)(turn, event)

    async def _change(self, room: int, person: int) -> str:
        is_member = await self.access.belongs(person, room)
        known = await asyncio.to_thread(self.roster.person, room, person)
        if not known:
            return "joined" if is_member else ""
        return "" if known.left != is_member else "returned" if is_member else "left"
