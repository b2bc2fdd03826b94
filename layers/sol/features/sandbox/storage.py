"""The values and files that code keeps. They belong to one room, and no other room's code can name them."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Literal, get_args

from sol.aws import keys, kinds
from sol.aws.table import ArchiveTable, Item, Key
from sol.features.sandbox.retraction import parts_by_writer
from sol.memory.words import words_of
from sol.tools.tool import ToolError

EntryKind = Literal["memory", "file"]

Drafts = dict[str, dict[str, str | None]]
"""By kind and name: what earlier runs of the same turn have written, and was not kept. None stands for a removal."""
MAX_NAME = 200
MAX_ENTRY_BYTES = 100_000
MAX_ENTRIES = 200
MAX_ROOM_BYTES = 1_000_000


@dataclass(frozen=True)
class SandboxStorage:
    archive: ArchiveTable

    def open(self, room: int, writer: int | None, drafts: Drafts) -> "RoomStorage":
        return RoomStorage(self.archive, room, writer, drafts)


class RoomStorage:
    """One room's entries, for one run of code. What the code writes is held back until `keep` or `keep_as_drafts`."""

    def __init__(self, archive: ArchiveTable, room: int, writer: int | None, drafts: Drafts) -> None:
        self._drafts = drafts
        self._written: dict[tuple[EntryKind, str], str | None] = {}
        self._replaced: dict[Key, str] = {}
        self._archive = archive
        self._room = room
        self._writer = writer
        self.documents_behind: set[Key] = set()
        """The documents from which words were copied into the entries that the code has read."""

    @cached_property
    def _entries(self) -> dict[Key, Item]:
        entries = {Key.of(item): item for item in self._archive.query(kinds.SANDBOX.partition(self._room))}
        for kind in get_args(EntryKind):
            for name, text in self._drafts.get(kind, {}).items():
                _set(entries, self._key(kind, name), text)
        return entries

    @property
    def changed(self) -> list[str]:
        return sorted(f"{kind} {name}" for kind, name in self._written)

    def read(self, kind: EntryKind, name: str) -> str | None:
        entry = self._entries.get(self._key(kind, name), {})
        self.documents_behind.update(Key(*each) for each in entry.get("documents", ()))
        return entry.get("text")

    def new_words(self) -> dict[Key, set[str]]:
        """For each entry that the code has written, the words that it did not hold before."""
        texts = {self._key(kind, name): text for (kind, name), text in self._written.items() if text}
        return {key: words_of(text) - words_of(self._replaced[key]) for key, text in texts.items()}

    def names(self, kind: EntryKind) -> list[str]:
        return sorted(key.sk.removeprefix(f"{kind}#") for key in self._entries if key.sk.startswith(f"{kind}#"))

    def write(self, kind: EntryKind, name: str, text: str | None) -> None:
        """None removes the entry."""
        key = self._key(kind, name)
        if text is not None:
            self._refuse_excess(key, len(text.encode()))
        self._replaced.setdefault(key, self._entries.get(key, {}).get("text", ""))
        _set(self._entries, key, text)
        self._written[kind, name] = text

    def keep(self, copied_from: Mapping[Key, Set[Key]] = MappingProxyType({})) -> None:
        """Store what the code has written. `copied_from` has the documents whose words an entry has gained."""
        assert self._writer
        for (kind, name), text in self._written.items():
            key = self._key(kind, name)
            self._drafts.get(kind, {}).pop(name, None)
            if text is None:
                self._archive.delete(key)
            else:
                stored = self._archive.get(key) or {}
                people = sorted({self._writer, *stored.get("people", ())})
                added = parts_by_writer(stored, text, self._writer) if len(people) > 1 else None
                documents = {*(Key(*each) for each in stored.get("documents", ())), *copied_from.get(key, ())}
                fields = {"text": text, "people": people, "added": added}
                self._archive.put(key, fields | {"documents": list(map(list, sorted(documents))) or None})

    def keep_as_drafts(self) -> None:
        """Let the rest of the turn see what the code has written, and store nothing."""
        for (kind, name), text in self._written.items():
            self._drafts.setdefault(kind, {})[name] = text

    def _refuse_excess(self, key: Key, size: int) -> None:
        if size > MAX_ENTRY_BYTES:
            raise ToolError(f"a value or file takes at most {MAX_ENTRY_BYTES:,} bytes")
        others = [len(item["text"].encode()) for other, item in self._entries.items() if other != key]
        if len(others) >= MAX_ENTRIES or size + sum(others) > MAX_ROOM_BYTES:
            raise ToolError(f"this chat's quota of {MAX_ENTRIES} entries or {MAX_ROOM_BYTES:,} bytes is used up")

    def _key(self, kind: EntryKind, name: str) -> Key:
        if not (0 < len(name) <= MAX_NAME and name.isprintable()):
            raise ToolError(f"a key or path takes 1 to {MAX_NAME} printable characters")
        return keys.sandbox_entry(self._room, kind, name)


def _set(entries: dict[Key, Item], key: Key, text: str | None) -> None:
    if text is None:
        entries.pop(key, None)
    else:
        entries[key] = entries.get(key, {}) | {"text": text}
