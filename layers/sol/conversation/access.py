"""Who may talk to Sol, and what they may see. The ingress has already turned away unlisted groups."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

from sol.config.settings import AccessSettings, Settings
from sol.conversation.aliases import Aliases
from sol.conversation.allowances import Allowances
from sol.conversation.members import Members
from sol.conversation.removals import Removals
from sol.conversation.snapshots import AccessSnapshot, AccessSnapshots
from sol.domain.audience import AccountStatus, Audience
from sol.domain.clock import Clock
from sol.domain.errors import Defer, Unreachable
from sol.domain.ids import Conversation

MEMBERSHIP_SECONDS = 3
GUESTS_SECONDS = 10
"""Finding a group's guests can take several calls."""

T = TypeVar("T")


class ChatServices(Protocol):
    """Asks whichever channel a person or a chat is on. Each raises Defer or Unreachable if it cannot find out now."""

    async def is_member(self, person: int, chat_id: int) -> bool: ...

    async def account_status(self, person: int) -> AccountStatus: ...

    async def has_guests(self, chat_id: int) -> bool: ...


class Outsiders(ABC):
    """The programs outside the team that the config lets ask. Each method returns None for any other id."""

    @abstractmethod
    def chats_of(self, number: int) -> Sequence[int] | None:
        """The groups that it is granted."""

    @abstractmethod
    def budget_share_of(self, number: int) -> float | None: ...

    @abstractmethod
    def name_of(self, number: int) -> str | None: ...


@dataclass(frozen=True)
class Visibility:
    """What one conversation may draw on right now."""

    audience: Audience
    unknown: frozenset[int] = frozenset()
    """Groups that are left out of the audience only because the channel could not be asked."""
    admitted: bool = True
    groups: frozenset[int] = frozenset()
    """For a person's private chat: all listed groups, whether they are in them or not."""

    def may_talk(self) -> bool:
        """Raises Unreachable if that is unknown, since calling a teammate a stranger would lose their message."""
        if not self.admitted and self.unknown:
            raise Unreachable
        return self.admitted


def why_unable_to_post(settings: Settings, aliases: Aliases, place: Conversation, persona: str) -> str | None:
    """What the operator must mend before a job or a hook of the config can speak in this place."""
    if persona not in settings.personas:
        return f"there is no persona {persona}"
    if not place.private and place.room not in aliases.current_ids(settings.access.chats):
        return "add its chat to access.chats"
    return None


@dataclass(frozen=True)
class Access:
    settings: AccessSettings
    removals: Removals
    allowances: Allowances
    members: Members
    snapshots: AccessSnapshots
    aliases: Aliases
    services: ChatServices
    outsiders: Outsiders
    clock: Clock

    async def removed(self) -> frozenset[int]:
        """The people whom Sol ignores everywhere. Admins never count, so that the config can undo a lock-out."""
        return await asyncio.to_thread(self.removals.people) - set(self.settings.admins)

    async def snapshot(self, conversation: Conversation, people: Collection[int] = ()) -> AccessSnapshot:
        """One that covers every listed group."""
        if not conversation.private:
            return await asyncio.to_thread(self.snapshots.take, conversation, people, ())
        snapshot, allowed = await asyncio.gather(
            asyncio.to_thread(self.snapshots.take, conversation, people, self.settings.chats),
            asyncio.to_thread(self.allowances.all),
        )
        if not snapshot.memberships.keys() >= {*self._listed(allowed)}:
            snapshot = replace(snapshot, memberships=await asyncio.to_thread(self.members.known, conversation.room))
        return replace(snapshot, allowed=allowed)

    async def may_dm(self, person: int) -> bool:
        """Raises Unreachable if it cannot be found out now."""
        if self._is_listed(person):
            return person not in await self.removed() and not await self._is_closed(person)
        return (await self.visibility(Conversation(person))).may_talk()

    async def visibility(self, conversation: Conversation, snapshot: AccessSnapshot | None = None) -> Visibility:
        """A DM draws on that person's DMs and the groups that they are in now, a group on itself and the open chats.

        A group with guests draws on itself alone. An outside agent draws on its own room and the groups that it is
        granted. Without a `snapshot`, one is taken if need be.
        """
        room = conversation.room
        if not conversation.private:
            open_rooms, unknown = await self._open_to(room)
            return Visibility(Audience(frozenset([room, *open_rooms])), unknown)
        snapshot = snapshot or await self.snapshot(conversation)
        is_removed = room in snapshot.removed
        if (granted := self.outsiders.chats_of(room)) is not None:
            own, listed = await asyncio.gather(self._rooms(granted), self._rooms(self.settings.chats))
            return Visibility(Audience(frozenset([room, *own.keys() & listed])), admitted=not is_removed)
        memberships, status = await self._memberships(room, snapshot)
        groups = [group for group, member in memberships.items() if member]
        unknown = frozenset(group for group, member in memberships.items() if member is None)
        if status is None and not is_removed:
            return Visibility(Audience.within(room), unknown | {room}, admitted=False)
        is_named, is_member = self._is_listed(room) or room in snapshot.allowed, status is AccountStatus.MEMBER
        admitted = not is_removed and status is not AccountStatus.CLOSED and (is_named or (is_member and bool(groups)))
        return Visibility(Audience(frozenset([room, *groups])), unknown, admitted, frozenset(memberships))

    async def audience(self, conversation: Conversation) -> Audience:
        return (await self.visibility(conversation)).audience

    async def belongs(self, person: int, room: int) -> bool:
        """Whether a person is in a listed group now. Raises Unreachable if it cannot be found out."""
        memberships, _ = await self._memberships(person)
        if (member := memberships.get(room, False)) is None:
            raise Unreachable
        return member

    async def shared_groups(self, one: int, other: int) -> list[int]:
        """The listed groups that both are in now. Raises Unreachable if there is none, but some are unknown."""
        (ours, _), (theirs, _) = await asyncio.gather(self._memberships(one), self._memberships(other))
        shared = [room for room, member in ours.items() if member and theirs.get(room)]
        if not shared and None in (*ours.values(), *theirs.values()):
            raise Unreachable
        return shared

    async def left(self, conversation: Conversation, people: Collection[int], since: float) -> bool:
        """Whether one of these people has left this group after `since`, or has had their account closed.

        The channel is asked about the group only after a report.
        """
        for person in () if conversation.private else people:
            if await self._is_closed(person):
                return True
            changed = await asyncio.to_thread(self.members.changed_since, person, conversation.room, since)
            if changed and not await self.belongs(person, conversation.room):
                return True
        return False

    def is_admin(self, person: int | None) -> bool:
        return person in self.settings.admins

    def lists(self, chat_id: int) -> bool:
        """Whether Sol works in a group: the config lists it, or an admin has allowed it."""
        return self.config_lists(chat_id) or self.allowances.has(self.aliases.room(chat_id))

    def config_lists(self, chat_id: int) -> bool:
        """Whether the config lists a group, under its first id or its current one."""
        return chat_id in self.settings.chats or not set(self.aliases.ids(chat_id)).isdisjoint(self.settings.chats)

    def _is_listed(self, person: int) -> bool:
        return person in (*self.settings.admins, *self.settings.users)

    def _listed(self, allowed: Collection[int]) -> list[int]:
        return [*self.settings.chats, *(each for each in allowed if each < 0)]

    async def _rooms(self, chat_ids: Sequence[int]) -> dict[int, int]:
        """The current id of each of these groups, by its room."""
        return await asyncio.to_thread(self.aliases.current_ids, chat_ids) if chat_ids else {}

    async def _open_to(self, room: int) -> tuple[frozenset[int], frozenset[int]]:
        """The open chats that a group may draw on, and those that it may not only because its guests are unknown."""
        if not self.settings.open_chats:
            return frozenset(), frozenset()
        current_ids = await self._rooms([*{*self.settings.open_chats, room}])
        others = frozenset(current_ids) - {room}
        guests = (
            await _if_known(self.services.has_guests(current_ids.get(room, room)), GUESTS_SECONDS) if others else False
        )
        return others if guests is False else frozenset(), others if guests is None else frozenset()

    async def _is_closed(self, person: int) -> bool:
        """Raises Unreachable if it cannot be found out now."""
        if (status := await _if_known(self.services.account_status(person))) is None:
            raise Unreachable
        return status is AccountStatus.CLOSED

    async def _memberships(
        self, person: int, snapshot: AccessSnapshot | None = None
    ) -> tuple[dict[int, bool | None], AccountStatus | None]:
        """Whether the person is in each listed group, and what their account is. None stands for what is unknown."""
        snapshot = snapshot or await self.snapshot(Conversation(person))
        status = await _if_known(self.services.account_status(person))
        known, listed = snapshot.memberships, self._listed(snapshot.allowed)
        # An id with a known membership is a room, and the current id is needed only to ask the channel.
        rooms = {each: each for each in listed} if known.keys() >= {*listed} else await self._rooms(listed)
        if person in snapshot.removed or status is AccountStatus.CLOSED:
            return dict.fromkeys(rooms, False), status
        if status is None:
            return dict.fromkeys(rooms), status

        async def check(room: int) -> bool | None:
            return known[room] if room in known else await self._ask_channel(person, room, rooms[room])

        return dict(zip(rooms, await asyncio.gather(*map(check, rooms)), strict=True)), status

    async def _ask_channel(self, person: int, room: int, chat_id: int) -> bool | None:
        asked_at = self.clock()
        if (member := await _if_known(self.services.is_member(person, chat_id))) is not None:
            self.members.note(person, room, member=member, asked_at=asked_at)
        return member


async def _if_known(asking: Awaitable[T], seconds: float = MEMBERSHIP_SECONDS) -> T | None:
    """A channel's answer, or None if it gives none in time."""
    try:
        async with asyncio.timeout(seconds):
            return await asking
    except (Unreachable, Defer, TimeoutError):
        return None
