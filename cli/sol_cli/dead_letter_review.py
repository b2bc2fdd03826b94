"""Lists the work that was given up, and discards it. An entry holds ids and times, never what anyone wrote."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from boto3.dynamodb.conditions import Attr
from botocore.exceptions import ClientError

from sol.aws import keys, kinds
from sol.aws.runtime import Runtime
from sol.aws.table import ConditionFailed, Item, Key, Table
from sol.inbox.inbox import DONE, KEEP_DONE, InboxRef
from sol.jobs.queue import is_erasure
from sol_cli.dead_letters import Letter, dead_letter_queues, failed, item_key, receive_letters

ERASURE = "erasure"
INDEXING = "indexing"

_EVENT_KINDS = {
    "due": "schedule",
    "task": "research",
    "notice": "notice",
    "invited": "invitation",
    "hook": "hook",
    "deleted": "redaction",
}
_JOB_LANES = {
    "index": INDEXING,
    "embed": INDEXING,
    "repair": INDEXING,
    "rebuild": INDEXING,
    "sweep": INDEXING,
    "authors": INDEXING,
    "file-threads": INDEXING,
    "erase": ERASURE,
    "delete": "redaction",
    "learn": "records",
    "relearn": "records",
    "digest": "digest",
}


@dataclass
class Entry:
    """One piece of work that `sol redrive` would take up. Messages that failed in one turn are one entry."""

    id: str
    kind: str
    room: int | None
    at: float
    attempts: int | None = None
    """None where the count is not kept."""
    items: list[Item] = field(default_factory=list, repr=False)
    letters: set[str] = field(default_factory=set)
    """The SQS ids of its dead letters."""


def waiting(runtime: Runtime, wait_seconds: int) -> list[Entry]:
    """All entries, oldest first. Nothing is changed."""
    work = runtime.table("work")
    entries = _failed_entries(failed(runtime))
    by_key: dict[Key | None, Entry] = {Key.of(item): entry for entry in entries for item in entry.items}
    for letter in _read_letters(runtime, wait_seconds, delete=lambda _: False):
        key = item_key(letter["Body"])
        entry = by_key.get(key)
        if not entry:
            # SQS itself gave this one up, so nothing is marked as failed.
            entry = _letter_entry(letter, key, work.get(key) if key else None)
            entries.append(entry)
            if key:
                by_key[key] = entry
        entry.letters.add(letter["MessageId"])
    return sorted(entries, key=lambda entry: entry.at)


def discard(runtime: Runtime, entries: Collection[Entry], wait_seconds: int) -> None:
    """Delete the entries' stored work, and then their dead letters. Safe to interrupt and run again."""
    for entry in entries:
        # The first item goes last, because it is what groups the others into one entry.
        for item in reversed(entry.items):
            _discard_item(runtime.table("work"), item, runtime.clock())
    letter_ids = {letter for entry in entries for letter in entry.letters}
    item_keys = {Key.of(item) for entry in entries for item in entry.items}
    _read_letters(
        runtime,
        wait_seconds,
        delete=lambda each: each["MessageId"] in letter_ids or item_key(each["Body"]) in item_keys,
    )


def _read_letters(runtime: Runtime, wait_seconds: int, delete: Callable[[Letter], bool]) -> list[Letter]:
    """Delete some dead letters, and return the others, which stay in their queues.

    SQS shows at most ten letters of a conversation until those are deleted, so more may be waiting behind them.
    """
    sqs = runtime.client("sqs")
    kept: list[Letter] = []
    for url in dead_letter_queues(runtime):
        hidden: dict[str, Letter] = {}
        try:
            while letters := [
                each for each in receive_letters(sqs, url, wait_seconds) if each["MessageId"] not in hidden
            ]:
                for letter in letters:
                    if delete(letter):
                        sqs.delete_message(QueueUrl=url, ReceiptHandle=letter["ReceiptHandle"])
                    else:
                        hidden[letter["MessageId"]] = letter
        finally:
            for letter in hidden.values():
                with suppress(ClientError):  # It has become visible again by itself.
                    sqs.change_message_visibility(
                        QueueUrl=url, ReceiptHandle=letter["ReceiptHandle"], VisibilityTimeout=0
                    )
        kept += hidden.values()
    return kept


def _failed_entries(items: Iterable[Item]) -> list[Entry]:
    remaining = {Key.of(item): item for item in items}
    entries = []
    for key in sorted(remaining):
        if first := remaining.pop(key, None):
            # They share the first one's steps. Replaying the others without those could repeat a tool call.
            batch = [Key(key.pk, each) for each in first.get("burst", ())]
            entries.append(_entry(key, [first, *(remaining.pop(each) for each in batch if each in remaining)]))
    return entries


def _entry(key: Key, items: list[Item]) -> Entry:
    if not kinds.INBOX.holds(key):
        kind = _JOB_LANES.get(keys.lane_of_job(key), "facts")
        return Entry(_short_id(*key), kind, keys.room_of_job(key), keys.time_of_job(key), items=items)
    first, kind = items[0], "message" if len(items) == 1 else f"{len(items)} messages"
    with suppress(ValueError, LookupError, TypeError):  # The entry may have failed because it is unreadable.
        kind = _EVENT_KINDS.get(json.loads(first["event"])["kind"], kind)
    return Entry(_short_id(*key), kind, keys.room_of(key), first["received"], first.get("attempts"), items)


def _letter_entry(letter: Letter, key: Key | None, item: Item | None) -> Entry:
    if key and item and item.get("state") != DONE:
        return _entry(key, [item])
    if key and is_erasure(key):
        return _entry(key, [])
    sent_at = int(letter["Attributes"]["SentTimestamp"]) / 1000
    return Entry(_short_id(letter["MessageId"]), "other", None, sent_at)


def _short_id(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:8]


def _discard_item(work: Table, item: Item, now: float) -> None:
    """An item that has been replayed or erased since it was listed is left alone."""
    key = Key.of(item)
    with suppress(ConditionFailed):
        if not kinds.INBOX.holds(key):
            work.delete(key, when=Attr("failed").exists() if "failed" in item else None)
            return
        # The entry stays, without its text, so that a redelivery of the same update is still recognised.
        done = {"state": DONE, "event": None, "burst": None, "expires": int(now + KEEP_DONE)}
        work.update(key, done, when=Attr("state").eq(item["state"]))
        steps = keys.step(InboxRef.at(key).conversation, key.sk)
        work.write_many(deletes=[Key.of(step) for step in work.query(steps.pk, prefix=steps.sk)])
