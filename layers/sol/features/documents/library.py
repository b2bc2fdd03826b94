"""Keeps and removes documents, and sees to it that only the newest version of each is searched.

A document's item is written first and deleted last, so that whatever a crash leaves can be found. Erasure deletes a
person's lines, then their documents, passages and files. So each write here is followed by a check that what it came
from still exists.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise
from typing import Literal
from uuid import uuid4

from boto3.dynamodb.conditions import Attr

from sol.aws import keys, kinds
from sol.aws.errors import StorageError
from sol.aws.files import Files
from sol.aws.table import ArchiveTable, ConditionFailed, Item, Key
from sol.conversation.directory import Directory
from sol.conversation.transcript import Transcript
from sol.domain.audience import Audience
from sol.features.documents.convert.contents import Contents, Summary
from sol.features.documents.convert.parsed import Unreadable
from sol.features.documents.convert.scan import Scan
from sol.features.documents.converter import Converter
from sol.features.documents.document import (
    FIRST_NAMED_ID,
    Document,
    State,
    Upload,
    base_name_of,
    current,
    hex_id,
    id_prefix,
    new_edition,
    usable_name,
)
from sol.features.documents.recall import DocumentPassage
from sol.jobs.queue import Job, MemoryJobs
from sol.models.errors import NoAnswer
from sol.search.terms import STOP_TERMS, terms_of

INDEX_LANE = "passages"
"""A long document takes minutes to embed, and the chat's own lines must not wait for that."""
REMOVED = "that file has been removed"
"""Stays on the lines that it came with, so that no edit or reply brings it back."""
_MAY_HAVE_PASSAGES = ("indexing", "indexed")
Announce = Callable[[Document, Document], None]
"""Told of a new version, and of the document that it replaces."""
_PASSAGES = 500
"""So many from the start of each document are compared."""


class PassagesJob(Job):
    """Make a room's current documents the ones that are searched. An erasure may have uncovered an earlier version."""

    kind: Literal["passages"] = "passages"
    room: int


class ScanJob(Job):
    """Read the scanned pages that a document still lacks."""

    kind: Literal["scan"] = "scan"
    room: int
    person: int
    document: str
    persona: str | None = None


@dataclass(frozen=True)
class ScanReading:
    """How far the vision model has got with a PDF."""

    scan: Scan
    has_text: bool
    """Whether the PDF has any text of its own."""
    failure: NoAnswer | None
    """Set if a later attempt may read more."""
    persona: str | None
    """Whose vision model it was."""

    @property
    def refusal(self) -> str:
        """Set if there is nothing at all to keep as its text."""
        return "" if self.has_text or self.scan.texts else f"that PDF is a scan, and {self.scan.cause}"


ReadScans = Callable[[Document], Awaitable[ScanReading | None]]
"""`ScanReader.read`, with the caller's deadline. Only those who read new files need a model, so they bring it."""


@dataclass(frozen=True)
class Library:
    archive: ArchiveTable
    files: Files
    converter: Converter
    transcript: Transcript
    directory: Directory
    jobs: MemoryJobs

    async def keep(
        self,
        name: str,
        data: bytes,
        origin: Upload,
        announce: Announce = lambda *_: None,
        read_scans: ReadScans | None = None,
    ) -> Document:
        """Store a file, and queue it for indexing. One that cannot be read is only listed, with its `problem`."""
        document, earlier_id = Document.new(name, data, origin), hex_id(name, data, origin)
        if await asyncio.to_thread(self.archive.get, keys.document(origin.room, earlier_id)):
            document = replace(document, id=earlier_id)
        try:
            document = await self._stored(document, data, announce, read_scans if _is_pdf(data) else None)
        except ConditionFailed:  # The erasure of the person for whom a tool acts has begun.
            await asyncio.to_thread(self._delete, document)
            raise
        if await asyncio.to_thread(self._take_back_if_erased, document, origin):
            return replace(document, state="unreadable", problem=REMOVED)
        await asyncio.to_thread(self.update_passages, document.room, document.name)
        return document

    async def read_once(self, name: str, data: bytes, origin: Upload, read_scans: ReadScans) -> Summary:
        """Read a file without keeping it. Raises Unreadable."""
        passing = replace(Document.new(name, data, origin), id=uuid4().hex, is_passing=True)
        try:
            await asyncio.to_thread(self.files.put, passing.original_file, data)
            passing = await self.converted(passing, await read_scans(passing) if _is_pdf(data) else None)
            if not passing.is_readable:
                raise Unreadable(passing.problem)
            return (await asyncio.to_thread(self.contents, passing)).summary
        finally:
            self.files.delete_all(passing.folder)

    def list_as_unread(self, name: str, origin: Upload, problem: str) -> None:
        """Note a file that could not even be downloaded, so that /docs and the model can say why."""
        document = replace(Document.new(name, b"", origin), state="unreadable", problem=problem)
        self.archive.put(document.key, document.fields())
        self._take_back_if_erased(document, origin)

    def remove(self, room: int, documents: Iterable[Document]) -> None:
        for document in documents:
            self._delete(document)
        self.update_passages(room)

    def remove_posted_with(self, line: Key) -> None:
        """Remove the documents that came with this line, except for those that were posted again in another."""
        room, theirs = keys.room_of(line), []
        for document in (each for each in self._of_room(room) if line in each.sources):
            if not self.transcript.get_many(each for each in document.sources if each != line):
                theirs.append(document)
        self.remove(room, theirs)

    def made_for(self, line: Key) -> list[Document]:
        """The documents that Sol has made at this line's request."""
        return [each for each in self._of_room(keys.room_of(line)) if line in (each.made_for or ())]

    def update_passages(self, room: int, name: str | None = None) -> None:
        """Give each of a room's current documents its passages, and take them from every other version.

        With `name`, only the versions of that file are looked at.
        """
        while True:
            documents = self._of_room(room) if name is None else self.namesakes(room, name)
            wanted = current(documents)
            wanted_ids = {each.id for each in wanted}
            replaced = [each for each in documents if each.passages and each.id not in wanted_ids]
            # A restore can bring passages back without a change of state, also those of an earlier, longer edition.
            surplus = {each.id: keys.passage(room, each.id, each.passages) for each in wanted if each.edition}
            present = self.archive.get_many([*(keys.passage(room, e.id, 0) for e in replaced), *surplus.values()])
            stale = (e for e in replaced if e.state in _MAY_HAVE_PASSAGES or keys.passage(room, e.id, 0) in present)
            if missing := next((e for e in wanted if e.state != "indexed" or surplus.get(e.id) in present), None):
                self._add_passages(missing)
            elif old := next(stale, None):
                self._take_out_of_search(old)
                self._set_state(old, "stored" if old.is_readable else old.state)
            else:
                return

    def versions(self, audience: Audience, room: int) -> list[Document]:
        """All of a room's documents, newest first: also replaced and unreadable ones."""
        if room not in audience:
            raise PermissionError(f"room {room} is outside the audience")
        return self._of_room(room)

    def namesakes(self, room: int, name: str) -> list[Document]:
        """A room's documents with the base name of a file, newest first. Its versions are among them."""
        name, partition = usable_name(name), kinds.DOCUMENT.partition(room)
        with_hex_ids = self.archive.query(partition, end=FIRST_NAMED_ID, page=1000)
        items = chain(with_hex_ids, self.archive.query(partition, prefix=id_prefix(name)))
        return _newest_first(item for item in items if base_name_of(item["name"]) == base_name_of(name))

    def visible(self, audience: Audience, here: int) -> list[Document]:
        """The current documents that an audience may see. Those of the room `here` come first."""
        rooms = sorted(audience.rooms, key=lambda room: (room != here, room))
        return [document for room in rooms for document in current(self._of_room(room))]

    def place_of(self, document: Document) -> str:
        """The name of its chat, which tells it from a namesake in another."""
        return "private" if document.room > 0 else self.directory.title(document.room) or str(document.room)

    def contents(self, document: Document) -> Contents:
        return Contents(self._file(document.contents_file))

    def original(self, document: Document) -> bytes:
        return self._file(document.original_file)

    def url_of_contents(self, document: Document) -> str:
        return self.files.url(document.contents_file)

    async def converted(self, document: Document, scanned: ScanReading | None) -> Document:
        """Read its original into its `contents_file`, and return it with what was found.

        Raises Unreadable, except for a scan that no model has read: its original is worth keeping until one does.
        """
        document = replace(document, unfinished=bool(scanned and scanned.failure))
        if scanned and scanned.refusal:
            return replace(document, state="unreadable", problem=scanned.refusal)
        scan = scanned.scan if scanned else None
        await self.converter.convert(document.name, document.original_file, document.contents_file, scan)
        contents = await asyncio.to_thread(self.contents, document)
        summary = contents.summary
        return replace(
            document,
            state="stored",
            problem=summary.problem,
            unit=summary.unit,
            pages=summary.pages,
            files=tuple(summary.files),
            passages=sum(1 for _ in contents.passages(only_indexed=True)),
        )

    def finish_later(self, document: Document, persona: str | None) -> None:
        """Queue the reading of the scanned pages that are left."""
        job = ScanJob(room=document.room, person=document.by.id or 0, document=document.id, persona=persona)
        self.jobs.add(document.room, job)

    def drop_copies(self, document: Document, why: str = "") -> None:
        """Delete the copy of its text in the messages that it came with."""
        for line in self.transcript.get_many(document.sources):
            self.transcript.drop_contents(line, why)
        self._index(document.room, document.sources)

    async def _stored(self, new: Document, data: bytes, announce: Announce, read_scans: ReadScans | None) -> Document:
        item = await asyncio.to_thread(self.archive.get, new.key)
        known, scanned = Document.of(item) if item else None, None
        if known and known.is_readable:
            # Posting a file again makes it the newest version. Replying to its message or editing that does not.
            document = replace(known, sources=tuple(dict.fromkeys([*known.sources[-20:], *new.sources])))
            if new.made_for:
                document = replace(
                    document, made_for=tuple(dict.fromkeys([*(known.made_for or ())[-20:], *new.made_for]))
                )
            if new.seq > known.seq and not (new.sources and new.sources[0] in known.sources):
                document = replace(document, seq=new.seq, album=new.album)
        else:
            await asyncio.to_thread(self.archive.put, new.key, new.fields())
            document, scanned = await self._read(new, data, read_scans)
            document = await asyncio.to_thread(self.in_its_series, document)
        if old := await asyncio.to_thread(self._replaced_by, document):
            announce(document, old)
        if known and known.is_readable:
            document = await asyncio.to_thread(self._posted_again, document)
        else:
            await asyncio.to_thread(self.archive.put, document.key, document.fields())
        if document.unfinished:
            await asyncio.to_thread(self.finish_later, document, scanned.persona if scanned else None)
        return document

    def _posted_again(self, document: Document) -> Document:
        """Write only what a posting changes, since the document may be getting a new edition."""
        fields = document.fields()
        with suppress(ConditionFailed):
            posting = {name: fields[name] for name in ("sources", "seq", "album", "made_for")}
            return Document.of(self.archive.update(document.key, posting, when=Attr("pk").exists()))
        return replace(document, state="unreadable", problem=REMOVED)

    def in_its_series(self, new: Document) -> Document:
        """A file is a new version if its poster has used that very name, or if both name and text are alike."""
        if not new.is_readable:
            return new
        namesakes = [each for each in self.namesakes(new.room, new.name) if each.is_readable]
        # What Sol has made never takes the place of what a person has posted, nor the reverse.
        namesakes = [each for each in namesakes if each.is_made == new.is_made]
        own = (each for each in namesakes if (each.by.id, each.name.casefold()) == (new.by.id, new.name.casefold()))
        alike = (each for each in current(namesakes) if self._are_alike(each, new))
        earlier = next(chain(own, alike), None)
        return replace(new, series=earlier.title if earlier else f"{new.base_name} {new.id}")

    def _are_alike(self, old: Document, new: Document) -> bool:
        packed = self.files.get(old.contents_file)
        return packed is not None and are_alike(Contents(packed), self.contents(new))

    def _replaced_by(self, new: Document) -> Document | None:
        """The current document that storing `new` will replace."""
        versions = [each for each in self.namesakes(new.room, new.name) if each.title == new.title]
        after = {each.id for each in current([new, *(each for each in versions if each.id != new.id)])}
        return next((each for each in current(versions) if each.id not in after), None)

    async def _read(
        self, document: Document, data: bytes, read_scans: ReadScans | None
    ) -> tuple[Document, ScanReading | None]:
        await asyncio.to_thread(self.files.put, document.original_file, data)
        try:
            if scanned := await read_scans(document) if read_scans else None:
                document = replace(document, edition=new_edition())  # Two readers of it may get unequally far.
            return await self.converted(document, scanned), scanned
        except Unreadable as cause:
            await asyncio.to_thread(self.files.delete_all, document.folder)
            return replace(document, state="unreadable", problem=str(cause)), None

    def _add_passages(self, document: Document) -> None:
        if not (packed := self.files.get(document.contents_file)):
            self._set_state(replace(document, problem="its file is missing; post it again"), "unreadable")
            return
        if not self._set_state(document, "indexing"):
            return
        fields = {}
        for key, each in zip(document.passage_keys, Contents(packed).passages(only_indexed=True), strict=True):
            place = ", ".join(filter(None, [f"{document.unit} {each.page}", each.heading]))
            passage = DocumentPassage(key, document.name, place, each.text, document.at, document.address)
            fields[key] = passage.fields() | {"people": document.people}
        surplus = [key for key in self.stored_passages(document) if key not in fields] if document.edition else []
        self.archive.write_many(fields, deletes=surplus)
        self._index(document.room, [*fields, *surplus])
        if self._set_state(document, "indexed"):
            return
        if (item := self.archive.get(document.key)) and (newer := Document.of(item)).is_readable:
            self._set_state(newer, "indexing")  # Its passages may have been overwritten just now.
        else:
            self._take_out_of_search(document)

    def stored_passages(self, document: Document) -> list[Key]:
        """The keys of its passages in the table. An earlier edition may have had more than it has now."""
        first = keys.passage(document.room, document.id, 0)
        return list(map(Key.of, self.archive.query(first.pk, prefix=f"{document.id}#", page=1000)))

    def _take_out_of_search(self, document: Document, why: str = "") -> None:
        """Delete its passages, and the copy of its text in the messages that it came with."""
        passages = sorted({*document.passage_keys, *self.stored_passages(document)})
        self.archive.write_many(deletes=passages)
        self._index(document.room, passages)
        self.drop_copies(document, why)

    def _take_back_if_erased(self, document: Document, origin: Upload) -> bool:
        if erased := origin.line is not None and not self.transcript.get_all([origin.line]):
            self._delete(document)
        return erased

    def _delete(self, document: Document) -> None:
        self._take_out_of_search(document, REMOVED)
        self.files.delete_all(document.folder)
        self.archive.delete(document.key)

    def _set_state(self, document: Document, state: State) -> bool:
        """False if the document has been removed or read anew meanwhile."""
        same = Attr("edition").eq(document.edition) if document.edition else Attr("edition").not_exists()
        with suppress(ConditionFailed):
            self.archive.update(
                document.key, {"state": state, "problem": document.problem}, when=Attr("pk").exists() & same
            )
            return True
        return False

    def _index(self, room: int, changed: Sequence[Key]) -> None:
        self.jobs.index(room, changed, lane=INDEX_LANE)

    def _of_room(self, room: int) -> list[Document]:
        return _newest_first(self.archive.query(kinds.DOCUMENT.partition(room), page=1000))

    def _file(self, name: str) -> bytes:
        if (content := self.files.get(name)) is None:
            raise StorageError("NoSuchKey", "a document's file is missing")
        return content


def upload_paths(library: Library, documents: Sequence[Document]) -> dict[str, tuple[Document, int]]:
    """Each path, with its document and its place among that one's files. Namesakes go into folders named by chat."""
    holders: dict[str, list[Document]] = {}
    for document in documents:
        for name in document.paths:
            holders.setdefault(name, []).append(document)
    paths = {}
    for name, some in holders.items():
        folders = [f"{library.place_of(each)}/" for each in some] if len(some) > 1 else [""]
        for folder, each in zip(folders, some, strict=True):
            paths[folder + (f"{each.id}/" if folders.count(folder) > 1 else "") + name] = each, each.paths.index(name)
    return paths


def _newest_first(items: Iterable[Item]) -> list[Document]:
    return sorted(map(Document.of, items), key=lambda each: each.seq, reverse=True)


def _is_pdf(data: bytes) -> bool:
    return b"%PDF-" in data[:1024]


def are_alike(one: Contents, other: Contents) -> bool:
    """Whether at least half of the shorter one's pairs of words are in the other."""
    fewer, more = sorted(map(_word_pairs, (one, other)), key=len)
    return bool(fewer) and 2 * len(fewer & more) >= len(fewer)


def _word_pairs(contents: Contents) -> set[tuple[str, str]]:
    text = " ".join(each.text for each in islice(contents.passages(), _PASSAGES))
    return set(pairwise(term for term in terms_of(text) if term not in STOP_TERMS))
