"""The permission of one turn or research agent, which is checked again whenever it is used.

Such work runs for minutes. Meanwhile its asker may be removed, leave a group or erase their data, and anyone else may
erase theirs. So every model call, tool call and send goes through `Permit.check` first.
"""

import asyncio
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from sol.aws.table import guarded_by
from sol.conversation.access import Access, Visibility
from sol.conversation.erasures import Erasures, Moment, RecentErasures
from sol.conversation.snapshots import AccessSnapshot
from sol.domain.audience import Audience
from sol.domain.errors import OutOfDate, Revoked, Unreachable
from sol.domain.ids import Conversation


@dataclass(frozen=True)
class Standing:
    """What the work may do at this moment."""

    audience: Audience
    may_act: bool
    """False if the asker has left this group. The group still gets its answer, but no tool acts for them."""


class Permit:
    def __init__(
        self,
        access: Access,
        erasures: Erasures,
        conversation: Conversation,
        *,
        asked_at: Moment,
        read_at: float,
        rooms: Collection[int] = (),
        save_rooms: Callable[[list[int]], None] = lambda _: None,
    ) -> None:
        """`read_at` is the erasures' mark from before the work read anything, and `rooms` is where it has read."""
        self._access = access
        self._erasures = erasures
        self._conversation = conversation
        self._asked_at = asked_at
        self._asked_anew: dict[int, Moment] = {}
        self.read_at = read_at
        self._rooms = set(rooms)
        self._save_rooms = save_rooms
        self._people: set[int] = set()
        self._groups: frozenset[int] | None = None
        """The listed groups, as the first check found them. Later checks then need only one read."""

    def act_for(self, people: Iterable[int | None]) -> None:
        """Note whom the work is for. It ends if one of them loses access or asks to be erased."""
        self._people.update(filter(None, people))

    def note_asked_anew(self, person: int, at: Moment) -> None:
        """Note that the work holds nothing that this person said before `at`, so an earlier erasure does not end it."""
        self._asked_anew.setdefault(person, at)

    def draw_on(self, rooms: Iterable[int]) -> None:
        """Note that the work holds text from these rooms. Other rooms than its own are saved, for a retry."""
        new = set(rooms) - self._rooms
        if new - {self._conversation.room}:
            self._save_rooms(sorted(self._rooms | new))
        self._rooms |= new

    async def visibility(self) -> Visibility:
        """What the conversation may draw on right now."""
        _, visibility = await self._read()
        return visibility

    async def check(self) -> Standing:
        """Raises Revoked, OutOfDate, or Unreachable if it cannot be found out now."""
        (snapshot, visibility), left = await asyncio.gather(
            self._read(), self._access.left(self._conversation, self._people, self._asked_at.at)
        )
        erased = snapshot.erased
        if self._is_revoked_by(erased) or self._people & snapshot.removed:
            raise Revoked
        if self._people and not visibility.may_talk():
            raise Revoked
        if erased.touched(self._rooms | self._people, self.read_at):
            raise OutOfDate
        if lost := self._rooms - visibility.audience.rooms:
            raise Unreachable if lost <= visibility.unknown else OutOfDate
        return Standing(visibility.audience, may_act=not left)

    async def check_erasures(self, rooms: Collection[int]) -> None:
        """As `check`, for text that was read from `rooms` a moment ago. It takes one read."""
        erased = await asyncio.to_thread(self._erasures.recent)
        if self._is_revoked_by(erased):
            raise Revoked
        if erased.touched({*rooms, *self._rooms, *self._people}, self.read_at):
            raise OutOfDate

    async def check_before_sending(self) -> None:
        """As `check`, but free for a notice that is for nobody in particular and quotes nothing."""
        if self._people or self._rooms:
            await self.check()

    def erased_meanwhile(self) -> bool:
        """Whether the erasure of someone whom the work is for has begun. Call it after a write, to take that back."""
        erased = self._erasures.recent()
        return self._is_revoked_by(erased) or erased.touched(self._people, self.read_at)

    def guarding_writes(self, person: int | None) -> AbstractContextManager[None]:
        """Inside this block, a table refuses new items once the person's erasure has begun."""
        return guarded_by(self._erasures.not_begun(person, self.read_at)) if person else nullcontext()

    async def _read(self) -> tuple[AccessSnapshot, Visibility]:
        conversation, people = self._conversation, [*self._people]
        if self._groups is not None:
            snapshot = await asyncio.to_thread(self._access.snapshots.take, conversation, people, self._groups)
            # Nobody is turned away on this one, since it lacks any group that was allowed a moment ago.
            if (visibility := await self._access.visibility(conversation, snapshot)).admitted:
                return snapshot, visibility
        snapshot = await self._access.snapshot(conversation, people)
        visibility = await self._access.visibility(conversation, snapshot)
        self._groups = visibility.groups if visibility.admitted else None
        return snapshot, visibility

    def _is_revoked_by(self, erased: RecentErasures) -> bool:
        return any(erased.asked_by([person], self._asked_anew.get(person, self._asked_at)) for person in self._people)
