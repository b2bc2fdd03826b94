"""Who has erased, and which items were deleted or edited. It is kept for good, and holds no words.

`sol import`, `sol restore` and a turn consult it, so that an older or a late copy does not bring the words back.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sol.aws import keys, kinds
from sol.aws.table import ArchiveTable, Key
from sol.domain.ids import Conversation
from sol.domain.messages import IncomingMessage


@dataclass(frozen=True)
class ChangedItems:
    """The items that were deleted or edited."""

    _tombstones: frozenset[Key]
    lines: Mapping[Key, bool]
    """The lines among them, each with whether it was removed, and not only edited."""

    def __contains__(self, key: Key) -> bool:
        return keys.tombstone(key) in self._tombstones

    def __bool__(self) -> bool:
        return bool(self._tombstones)


@dataclass(frozen=True)
class Tombstones:
    archive: ArchiveTable

    def note_person(self, person: int, through: float) -> None:
        """Note that all that a person said up to this time is erased."""
        key = keys.erased_person(person)
        if through > (self.archive.get(key) or {}).get("at", 0):
            self.archive.put(key, {"at": through})

    def note_items(self, changed: Iterable[Key], *, removed: bool) -> None:
        line = {key: list(key) if kinds.LINE.holds(key) else None for key in changed}
        self.archive.write_many({keys.tombstone(key): {"line": line[key], "removed": removed} for key in line})

    def people(self) -> dict[int, float]:
        """Each person who has erased, with the time up to which that holds."""
        items = self.archive.query(kinds.TOMBSTONE.partition(), prefix="person ")
        return {int(item["sk"].split()[1]): item["at"] for item in items}

    def items(self) -> ChangedItems:
        stored = list(self.archive.query(kinds.TOMBSTONE.partition(), prefix="item "))
        lines = {Key(*item["line"]): item["removed"] for item in stored if "line" in item}
        return ChangedItems(frozenset(map(Key.of, stored)), lines)

    def unremoved(self, conversation: Conversation, messages: Sequence[IncomingMessage]) -> list[IncomingMessage]:
        """These messages, less those that have been deleted or forgotten already."""
        marks = [keys.tombstone(Key(keys.message_identity(conversation, each.ref))) for each in messages]
        found = self.archive.get_many(marks)
        return [each for each, mark in zip(messages, marks, strict=True) if mark not in found]
