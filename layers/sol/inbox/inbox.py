"""Stores each event as an entry in the work table, and queues a pointer to it.

The entry is the source of truth. The queue only wakes a worker, and keeps a conversation's turns in order.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from boto3.dynamodb.conditions import Attr

from sol.aws import keys
from sol.aws.queue import Queue, read_message
from sol.aws.table import ConditionFailed, Item, Key, WorkTable
from sol.conversation.erasures import Erasures, Moment, RecentErasures
from sol.domain.clock import DAY, Clock
from sol.domain.events import Event, to_json
from sol.domain.ids import Conversation
from sol.domain.messages import IncomingMessage

PENDING, DONE, FAILED = "pending", "done", "failed"

KEEP_UNFINISHED = 14 * DAY
"""As long as SQS can keep a message or a dead letter."""
KEEP_DONE = 2 * DAY
"""A finished entry is kept to recognise redeliveries, which channels make for up to a day."""


@dataclass(frozen=True)
class InboxRef:
    """Points at one inbox entry. This is all that a queue message holds."""

    conversation: Conversation
    entry: str
    """`<source>#<number>`. Entries of one source sort in the order in which they happened."""

    @property
    def key(self) -> Key:
        return keys.inbox_entry(self.conversation, self.entry)

    @classmethod
    def at(cls, key: Key) -> "InboxRef":
        return cls(keys.conversation_of(key), key.sk)

    @classmethod
    def read(cls, body: str) -> "InboxRef":
        message = read_message(body)
        return cls(Conversation.from_key(message["conversation"]), message["record"])

    def enqueue(self, queue: Queue) -> None:
        queue.send(self.conversation.key, {"conversation": self.conversation.key, "record": self.entry})


def entry_id(source: str, number: int) -> str:
    """`source` starts with the id of the account that received the event, if one did."""
    return f"{source}#{keys.padded(number)}"


def moment_of(entry: Item) -> Moment:
    """When a stored entry entered the inbox."""
    return Moment(entry["received"], entry.get("erasure_mark", entry["received"]) or 0)


def _was_sent_before_erasure(event: Event, erased: RecentErasures, now: float) -> bool:
    """Whether a channel is only now delivering what someone said before they asked to be erased.

    A message's time is in whole seconds. An erasure that lies ahead is from before the clock was set back.
    """
    if not isinstance(event, IncomingMessage) or event.press or not event.speaker.id:
        return False
    return (event.edited_at or event.sent_at) + 1 <= erased.asked_at(event.speaker.id) <= now


class Inbox:
    def __init__(self, work: WorkTable, turns: Annotated[Queue, "turns"], clock: Clock) -> None:
        self._work = work
        self._turns = turns
        self._clock = clock

    def accept(self, ref: InboxRef, event: Event) -> bool:
        """Store an event and queue its pointer. False if it has been dealt with before."""
        # An entry that is stored but unfinished is queued again, because the first send may have failed.
        if unfinished := self.store(ref, event):
            ref.enqueue(self._turns)
        return unfinished

    def accept_all(self, events: Mapping[InboxRef, Event]) -> None:
        """As `accept`, but all are stored before the first is queued, so that one turn can take them together."""
        for ref in [ref for ref, event in events.items() if self.store(ref, event)]:
            ref.enqueue(self._turns)

    def store(self, ref: InboxRef, event: Event) -> bool:
        """Store an event whose queue message exists already. False if it has been dealt with before."""
        now, erased = self._clock(), Erasures(self._work, self._clock).recent()
        if _was_sent_before_erasure(event, erased, now):
            return False
        entry = {"state": PENDING, "event": to_json(event), "received": now, "erasure_mark": erased.latest}
        entry["expires"] = int(now + KEEP_UNFINISHED)
        try:
            self._work.put(ref.key, entry, when=Attr("pk").not_exists())
        except ConditionFailed as known:
            return bool(known.item["state"] == PENDING)
        return True

    def withdraw(self, ref: InboxRef) -> bool:
        """Count an event as dealt with, whether it is waiting or has yet to arrive. False if its turn has begun."""
        done = {"state": DONE, "received": self._clock(), "expires": int(self._clock() + KEEP_DONE)}
        is_untouched = Attr("pk").not_exists() | (Attr("state").eq(PENDING) & Attr("attempts").not_exists())
        try:
            self._work.put(ref.key, done, when=is_untouched)
        except ConditionFailed as known:
            return bool(known.item["state"] != PENDING)
        return True

    def is_pending(self, ref: InboxRef) -> bool:
        return (self._work.get(ref.key) or {}).get("state") == PENDING
