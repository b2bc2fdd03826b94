"""The inbox entries that one worker has taken for one attempt, and the steps that have been recorded for them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

from boto3.dynamodb.conditions import Attr, ConditionBase

from sol.aws import keys
from sol.aws.errors import StorageError
from sol.aws.table import Item, Key, Table, WorkTable, Write, batched
from sol.conversation.erasures import Moment
from sol.domain.clock import Clock
from sol.domain.events import Event
from sol.domain.messages import IncomingMessage, Speaker
from sol.inbox.batch import (
    MAX_BATCH,
    InboxEntry,
    choose_batch,
    continues,
    pending_behind,
    pending_items,
    readable_entries,
)
from sol.inbox.inbox import DONE, FAILED, KEEP_DONE, KEEP_UNFINISHED, PENDING, InboxRef
from sol.inbox.lease import Lease
from sol.inbox.steps import ASIDE, StepLog, is_underway

MAX_ATTEMPTS = 3
FORGIVEN_DEATHS = 2
"""So many attempts that died are not counted, since a worker's death seldom has to do with its message."""


class UnreadableEntry(Exception):
    """An entry cannot be parsed. Most likely a newer Sol stored it."""


class Claim:
    """Its writes are conditional on the lease, so a worker that was taken over changes no entry and no step."""

    def __init__(
        self,
        work: WorkTable,
        lease: Lease,
        clock: Clock,
        ref: InboxRef,
        pending: Sequence[InboxEntry],
        steps: dict[str, str],
    ) -> None:
        self.ref = ref
        self.conversation = ref.conversation
        batch = choose_batch(pending, resuming=is_underway(steps))
        self.entries = batch
        first = batch[0]
        failed = first.attempts > 0 and first.steps_seen is not None
        made_progress = failed and len(steps) > (first.steps_seen or 0)
        died = failed and not (first.raised or made_progress)
        self._deaths = first.deaths + 1 if died else first.deaths
        forgiven = made_progress or (died and self._deaths <= FORGIVEN_DEATHS)
        self.attempts = first.attempts if forgiven else first.attempts + 1
        """The attempts so far, with this one. An attempt that stored a new step does not count."""
        name = f"{ref.conversation.key}#{ref.entry}"
        self.steps = StepLog(name, steps, self._save_steps, last_attempt=self.attempts >= MAX_ATTEMPTS)
        self._work = work
        self._lease = lease
        self._clock = clock
        self._last_puts: dict[Key, Item] = {}

    @classmethod
    def take_new(cls, work: Table, lease: Lease, clock: Clock, ref: InboxRef, items: Sequence[Item]) -> "Claim | None":
        """Take the lease and the entries in one round trip. None unless no worker has touched them yet."""
        pending = readable_entries(items)
        if not pending or any("attempts" in item for item in items):
            return None
        claim = cls(work, lease, clock, ref, pending, {})
        untouched = Attr("state").eq(PENDING) & Attr("attempts").not_exists()
        return claim if lease.acquire_with(claim._counting_attempt(untouched)) else None

    @classmethod
    def take(cls, work: Table, lease: Lease, clock: Clock, ref: InboxRef) -> "Claim | None":
        """Take an entry and its batch under a lease that is held already. None if the entry is finished."""
        if not (items := pending_items(work, ref)):
            return None
        if not (pending := readable_entries(items)):
            raise UnreadableEntry
        start = keys.step(ref.conversation, ref.entry)
        recorded = work.query(start.pk, prefix=start.sk) if pending[0].batch else ()
        steps = {item["sk"].removeprefix(start.sk): item["value"] for item in recorded}
        claim = cls(work, lease, clock, ref, pending, steps)
        lease.write(claim._counting_attempt())
        return claim

    @property
    def event(self) -> Event:
        """The first entry's event. The others, if any, are of the same class."""
        return self.entries[0].event

    @property
    def received(self) -> float:
        """When the first entry entered the inbox."""
        return self.entries[0].received

    @property
    def moment(self) -> Moment:
        return self.entries[0].moment

    @property
    def underway(self) -> bool:
        """Whether any part of an answer has been paid for or shown."""
        return is_underway(self.steps.names)

    @property
    def messages(self) -> list[IncomingMessage]:
        return [entry.event for entry in self.entries if isinstance(entry.event, IncomingMessage)]

    def queued_behind(self, account_id: int) -> list[IncomingMessage]:
        """The latest messages to an account that wait for this claim to end."""
        ours = {keys.message_identity(self.conversation, message.ref) for message in self.messages}
        items = self._work.query(self.ref.key.pk, prefix=f"{account_id}#", newest_first=True, page=10)
        pending = (item for item in islice(items, 10) if item["state"] == PENDING)
        events = [entry.event for item in pending for entry in readable_entries([item])]
        messages = [event for event in reversed(events) if isinstance(event, IncomingMessage)]
        return [each for each in messages if keys.message_identity(self.conversation, each.ref) not in ours]

    def continuation(self, sender: Speaker) -> InboxEntry | None:
        """The latest entry that has arrived as more of the sender's message, if a new attempt could take it in."""

        def sent(entries: Iterable[InboxEntry]) -> list[InboxEntry]:
            # An entry that has not been claimed may lack its speaker's name.
            said = ((each, each.event.speaker) for each in entries if isinstance(each.event, IncomingMessage))
            return [each for each, speaker in said if (speaker.id or speaker) == (sender.id or sender)]

        if self.attempts > 1 or not (known := sent(self.entries)):
            return None
        ours, last = {entry.id for entry in self.entries}, known[-1]
        pending = [self.entries[0], *pending_behind(self._work, self.ref)]
        released = [replace(entry, attempts=0) if entry.id in ours else entry for entry in pending]
        for entry in sent(choose_batch(released, resuming=False)):
            if entry.id > last.id and continues(entry, last):
                last = entry
        return None if last is known[-1] else last

    def leave_for_later(self, is_left: Callable[[IncomingMessage], bool]) -> None:
        """Put some messages back in the inbox. Their own queue messages, which follow, start their turns."""
        first, *rest = self.entries
        later = [r for r in rest if isinstance(r.event, IncomingMessage) and is_left(r.event)]
        kept = [entry for entry in self.entries if entry not in later]
        leading = self._updating(first, {"burst": [entry.id for entry in kept]})
        self._lease.write([leading, *(self._updating(entry, {"attempts": None}) for entry in later)])
        self.entries = kept

    def drop_steps(self, names: Sequence[str]) -> None:
        for some in batched([name for name in names if name in self.steps.names], MAX_BATCH):
            self._lease.write([self._work.deleting(keys.step(self.conversation, self.ref.entry, n)) for n in some])
            self.steps.forget(some)
        self.steps.forget(names)  # Some may still wait for the next write.

    def postpone(self) -> None:
        """Release the entries without counting this attempt."""
        self._lease.release(self._setting_attempts(self.attempts - 1, {"steps_seen": None}))

    def split(self) -> None:
        """Release the entries so that each gets a turn of its own, without counting this attempt."""
        self.drop_steps([name for name in self.steps.names if not name.startswith(ASIDE)])
        self._lease.release([self._updating(entry, {"attempts": 0, "alone": True}) for entry in self.entries])

    def retry(self) -> None:
        """Release the entries after a failed attempt."""
        self._lease.release([self._updating(self.entries[0], {"raised": True})])

    def put_on_finishing(self, key: Key, fields: Item) -> None:
        """Store an item of the work table in the same write that marks the entries as done."""
        self._last_puts[key] = fields

    def finish(self) -> None:
        """Mark the entries as done. Their text is dropped, since only their keys are needed to spot a redelivery."""
        done = {"state": DONE, "event": None, "burst": None, "expires": int(self._clock() + KEEP_DONE)}
        puts = [self._work.putting(*each) for each in self._last_puts.items()]
        self._lease.release([*(self._updating(entry, done) for entry in self.entries), *puts])
        with suppress(StorageError):  # Steps that are left behind expire.
            self._work.write_many(deletes=self._step_keys())

    def fail(self) -> None:
        """Mark the entries as failed. Events and steps are kept, so that `sol redrive` repeats no tool call."""
        failed = {"state": FAILED, "expires": int(self._clock() + KEEP_UNFINISHED)}
        self._lease.release([self._updating(entry, failed) for entry in self.entries])

    def _save_steps(self, steps: Mapping[str, str]) -> None:
        expires, key = int(self._clock() + KEEP_UNFINISHED), partial(keys.step, self.conversation, self.ref.entry)
        self._lease.write([self._work.putting(key(name), {"value": steps[name], "expires": expires}) for name in steps])

    def _step_keys(self) -> list[Key]:
        return [keys.step(self.conversation, self.ref.entry, name) for name in self.steps.names]

    def _counting_attempt(self, when: ConditionBase | None = None) -> list[Write]:
        leading: Item = {"burst": [entry.id for entry in self.entries], "steps_seen": len(self.steps.names)}
        leading |= {"raised": None, "deaths": self._deaths or None}
        return self._setting_attempts(self.attempts, leading, when)

    def _setting_attempts(self, attempts: int, leading: Item, when: ConditionBase | None = None) -> list[Write]:
        """The first entry carries the count. The others are only marked as tried, and keep attempts of their own."""
        first, *rest = self.entries
        others = (self._updating(entry, {"attempts": min(attempts, 1)}, when) for entry in rest)
        return [self._updating(first, {"attempts": attempts, **leading}, when), *others]

    def _updating(self, entry: InboxEntry, fields: Item, when: ConditionBase | None = None) -> Write:
        return self._work.updating(keys.inbox_entry(self.conversation, entry.id), fields, when=when)
