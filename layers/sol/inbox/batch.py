"""Reads the entries that wait in an inbox, and chooses those that one turn answers together."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice, takewhile

from pydantic import TypeAdapter

from sol.aws.table import Item, Table
from sol.conversation.erasures import Moment
from sol.domain.events import EVENTS, Event
from sol.domain.messages import IncomingMessage
from sol.inbox.inbox import PENDING, InboxRef, moment_of

MAX_BATCH = 60
"""Entries in one turn. They are claimed in one transaction, which takes 100 writes."""

CONTINUATION_SECONDS = 1.5
"""A message that arrives this soon after its sender's last was sent with it, as the parts of a long paste are."""


@dataclass(frozen=True)
class InboxEntry:
    id: str
    event: Event
    moment: Moment
    attempts: int = 0
    batch: tuple[str, ...] = ()
    """On the first entry of a turn: the ids of all its entries."""
    alone: bool = False
    """It must get a turn of its own."""
    steps_seen: int | None = None
    """How many steps were stored when its last attempt began."""
    raised: bool = False
    """Whether its last attempt ended with an error, and not by dying."""
    deaths: int = 0
    """How many of its attempts died."""

    @property
    def received(self) -> float:
        return self.moment.at

    @classmethod
    def of(cls, item: Item) -> "InboxEntry":
        return cls(
            item["sk"],
            _parse_event(item["event"]),
            moment_of(item),
            attempts=item.get("attempts", 0),
            batch=tuple(item.get("burst", ())),
            alone="alone" in item,
            steps_seen=item.get("steps_seen"),
            raised="raised" in item,
            deaths=item.get("deaths", 0),
        )


def pending_items(work: Table, ref: InboxRef) -> list[Item]:
    """The entry that `ref` points at and the pending ones behind it. Empty if that entry is finished."""
    found = {item["sk"]: item for item in _items_from(work, ref, ref.entry)}
    if found.get(ref.entry, {}).get("state") != PENDING:
        return []
    # An entry that was stored late, in the middle of a full batch, must not push out one that has been begun.
    pushed_out = [replace(ref, entry=each).key for each in found[ref.entry].get("burst", ()) if each not in found]
    found |= {key.sk: item for key, item in work.get_many(pushed_out).items()}
    return [item for _, item in sorted(found.items()) if item["state"] == PENDING]


def pending_behind(work: Table, ref: InboxRef) -> list[InboxEntry]:
    """The pending entries behind the one that `ref` points at."""
    return readable_entries(item for item in _items_from(work, ref, f"{ref.entry} ") if item["state"] == PENDING)


def readable_entries(items: Iterable[Item]) -> list[InboxEntry]:
    """The entries up to the first that cannot be parsed. That one fails when its own queue message arrives."""
    entries: list[InboxEntry] = []
    with suppress(ValueError):
        entries += map(InboxEntry.of, items)
    return entries


def choose_batch(pending: Sequence[InboxEntry], *, resuming: bool) -> list[InboxEntry]:
    """The first entry and those that share its turn.

    A batch stays whole through one failed attempt. After that its entries go alone, so that one cannot spoil the rest.
    """
    first, *rest = pending
    if resuming or (first.attempts == 1 and not first.alone):
        return [first, *(entry for entry in rest if entry.id in first.batch)]
    return [first, *takewhile(_can_share_a_turn, rest[: MAX_BATCH - 1])] if _can_share_a_turn(first) else [first]


def continues(entry: InboxEntry, previous: InboxEntry) -> bool:
    """Whether a message is one more part of the sender's previous one, and no question of its own."""
    message, before = entry.event, previous.event
    assert isinstance(message, IncomingMessage) and isinstance(before, IncomingMessage)  # noqa: PT018
    at_once = entry.received - previous.received <= CONTINUATION_SECONDS and message.sent_at - before.sent_at <= 2
    is_new = not message.edited_at and (message.attachment is not None or message.text != before.text)
    return at_once and is_new and not message.mentions


def _items_from(work: Table, ref: InboxRef, start: str) -> Iterable[Item]:
    source = ref.entry.rpartition("#")[0] + "#"
    return islice(work.query(ref.key.pk, prefix=source, start=start, page=MAX_BATCH), MAX_BATCH)


def _can_share_a_turn(entry: InboxEntry) -> bool:
    return entry.event.shares_a_turn and not (entry.attempts or entry.alone)


def _parse_event(text: str) -> Event:
    if (kind := json.loads(text).get("kind")) not in EVENTS:
        raise ValueError("an event of unknown kind")
    return _parser(kind).validate_json(text)


@cache
def _parser(kind: str) -> TypeAdapter[Event]:
    return TypeAdapter(EVENTS[kind])
