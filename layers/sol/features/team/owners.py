"""Gives a record to its owner once the group's roster has them. Until then it holds only a name."""

from contextlib import suppress
from dataclasses import dataclass

from sol.conversation.roster import Roster, UnknownPerson, find_person
from sol.dispatch.groups import GroupListener
from sol.domain.audience import Audience
from sol.domain.messages import MemberChanged
from sol.features.team.records import TeamRecords
from sol.turn.types import Turn

NEWEST = 100
"""So many are tried again before each extraction and list. All are tried when someone joins."""


@dataclass(frozen=True)
class LateOwners(GroupListener):
    records: TeamRecords
    roster: Roster

    async def joined(self, turn: Turn, change: MemberChanged) -> None:
        self.match(turn.conversation.room, limit=None)

    def match(self, room: int, limit: int | None = NEWEST) -> None:
        """Match each open record's bare name to the one member who has it. A DM's records are nobody else's."""
        audience = Audience.within(room)
        unmatched = [(e, e.owner.name) for e in self.records.unmatched(audience, limit) if e.owner] if room < 0 else []
        people = self.roster.of_room(audience, room) if unmatched else []
        for record, name in unmatched:
            with suppress(UnknownPerson):
                if not (person := find_person(people, name)).left:
                    self.records.set_owner(record, person.speaker)
