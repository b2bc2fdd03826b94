"""A short-lived cache of who belongs to which group."""

from collections.abc import Iterable
from contextlib import suppress

from boto3.dynamodb.conditions import Attr

from sol.aws import keys, kinds
from sol.aws.table import ConditionFailed, Item, WorkTable
from sol.domain.clock import DAY, MINUTE, Clock

TRUST_SECONDS = 5 * MINUTE
"""How long a check is trusted. Not every leave is reported, so someone who left can draw on a group for this long."""


class Members:
    def __init__(self, work: WorkTable, clock: Clock) -> None:
        self._work = work
        self._clock = clock

    def known(self, person: int) -> dict[int, bool]:
        """Whether `person` is a member, for each room that was checked lately."""
        return self.trusted(self._work.query(kinds.MEMBERSHIP.partition(person)))

    def trusted(self, items: Iterable[Item]) -> dict[int, bool]:
        """What these items of one person say, by room, unless it is too old."""
        now = self._clock()
        return {
            int(item["sk"]): item["member"] for item in items if "member" in item and now < item["at"] + TRUST_SECONDS
        }

    def changed_since(self, person: int, room: int, since: float) -> bool:
        """Whether a join or a leave was reported after `since`, or a check since then found the person gone."""
        item = self._work.get(keys.membership(person, room))
        return item is not None and item["at"] > since and not item.get("member")

    def note(self, person: int, room: int, *, member: bool, asked_at: float) -> None:
        """Store the channel's answer, unless a join or a leave was reported while we were asking."""
        current = Attr("at").not_exists() | Attr("at").lt(asked_at)
        with suppress(ConditionFailed):
            self._work.put(keys.membership(person, room), {"member": member, **_stamp(asked_at)}, when=current)

    def invalidate(self, person: int, room: int) -> None:
        """Forget the last check, because the person has joined or left."""
        self._work.put(keys.membership(person, room), _stamp(self._clock()))


def _stamp(at: float) -> dict[str, float]:
    return {"at": at, "expires": int(at + DAY)}
