"""Finds a room's records by label, such as "open, and Bo's" or "drawn from this line", without reading the others.

An entry is stored before the record that it points at, and is only a hint: whoever reads it checks the record, and
removes an entry that no longer holds. So no crash can hide a record. Entries hold ids alone.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from boto3.dynamodb.conditions import Attr

from sol.aws import keys, kinds
from sol.aws.table import ArchiveTable, ConditionFailed, Item, Key, batched
from sol.domain.clock import MINUTE, Clock

WRITING_SECONDS = 20 * MINUTE
"""A younger entry is never removed as stale, since its record may be about to be written. No function runs longer."""
_RECORDS_A_STEP = 500

Labels = Mapping[Key, Sequence[str]]
"""By the keys of records."""


@dataclass(frozen=True)
class LookupEntry:
    key: Key
    label: str
    record: Key
    at: float

    @classmethod
    def of(cls, item: Item) -> "LookupEntry":
        label, _, record = item["sk"].partition("#")
        return cls(Key.of(item), label, Key(kinds.RECORD.partition(keys.room_of(Key.of(item))), record), item["at"])


@dataclass(frozen=True)
class RecordLookup:
    archive: ArchiveTable
    clock: Clock

    def add(self, labels: Labels) -> None:
        self.archive.write_many({key: {"at": int(self.clock())} for key in _keys(labels)})

    def remove(self, labels: Labels) -> None:
        self.archive.write_many(deletes=_keys(labels))

    def entries(self, room: int, prefix: str, start: str, page: int, *, last_first: bool) -> Iterator[LookupEntry]:
        """Those whose labels begin with `prefix`, in the order of the rest, and from `start` in that."""
        partition = kinds.RECORD_LOOKUP.partition(room)
        items = self.archive.query(partition, prefix=prefix, start=prefix + start, newest_first=last_first, page=page)
        return map(LookupEntry.of, items)

    def drop_stale(self, entry: LookupEntry) -> None:
        if self.clock() - entry.at > WRITING_SECONDS:
            with suppress(ConditionFailed):
                self.archive.delete(entry.key, when=Attr("at").eq(entry.at))

    def complete(self, room: int, labels_of: Callable[[Sequence[Item]], Labels]) -> None:
        """Add the entries of records that came without any, from an earlier release or a backup. It can be resumed."""
        state = self.archive.get(key := keys.record_lookup_state(room)) or {}
        if state.get("complete"):
            return
        records = self.archive.query(kinds.RECORD.partition(room), start=state.get("from", ""), page=_RECORDS_A_STEP)
        for some in batched(records, _RECORDS_A_STEP):
            self.add(labels_of(some))
            self.archive.update(key, state := {"from": some[-1]["sk"]})
        if state:
            self.archive.update(key, {"complete": True, "from": None})


def _keys(labels: Labels) -> Iterable[Key]:
    return [keys.record_lookup(record, label) for record, some in labels.items() for label in some]
