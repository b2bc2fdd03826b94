"""What Sol needs to know about a group to decide whether to speak in it."""

from dataclasses import dataclass

from boto3.dynamodb.conditions import Attr

from sol.aws import keys
from sol.aws.table import ConditionFailed, Item, WorkTable
from sol.domain.clock import DAY, Clock
from sol.domain.ids import Conversation

KEEP_SECONDS = 90 * DAY


@dataclass(frozen=True)
class GroupState:
    quiet_until: float = 0
    personas: frozenset[str] = frozenset()
    """The personas that are known to be in the group."""
    judged_through: int = 0
    """The last line that the judge has seen, so that another persona's copy of it is not judged again."""
    waiting: tuple[int, ...] = ()
    """The lines that wait for the judge, until the time below."""
    waiting_until: float = 0


@dataclass(frozen=True)
class GroupStates:
    work: WorkTable
    clock: Clock

    def get(self, conversation: Conversation) -> GroupState:
        wanted = keys.group_state(conversation.room), keys.last_judged(conversation)
        found = self.work.get_many(wanted)
        room, topic = (found.get(key, {}) for key in wanted)
        return GroupState(
            room.get("quiet_until", 0),
            frozenset(room.get("personas", ())),
            topic.get("judged_through", 0),
            tuple(topic.get("waiting", ())),
            topic.get("waiting_until", 0),
        )

    def note_persona(self, room: int, persona: str) -> None:
        self.work.update(keys.group_state(room), self._expiring({}), add={"personas": {persona}})

    def note_judged(self, conversation: Conversation, seq: int) -> None:
        self.work.update(keys.last_judged(conversation), self._expiring({"judged_through": seq}))

    def set_waiting(self, conversation: Conversation, lines: list[int], until: float) -> None:
        self.work.update(keys.last_judged(conversation), self._expiring({"waiting": lines, "waiting_until": until}))

    def set_quiet(self, room: int, until: float) -> None:
        self.work.update(keys.group_state(room), self._expiring({"quiet_until": until}))

    def claim_unasked_answer(self, room: int, gap: float) -> bool:
        """Whether Sol may speak unasked now. True starts a new `gap`, which all of the group's topics share."""
        now = self.clock()
        free = Attr("spoke_at").not_exists() | Attr("spoke_at").lte(now - gap)
        try:
            self.work.update(keys.group_state(room), self._expiring({"spoke_at": now}), when=free)
        except ConditionFailed:
            return False
        return True

    def _expiring(self, fields: Item) -> Item:
        return {**fields, "expires": int(self.clock() + KEEP_SECONDS)}
