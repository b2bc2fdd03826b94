"""Reads stored documents anew from their originals, so that they gain from a better converter.

A stored file never changes, so the new text goes into a file of its own, and one conditional write then points the
document at it. Until that write the old text stands, and after it `Library.update_passages` can finish the work.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace

from boto3.dynamodb.conditions import Attr

from sol.aws import keys
from sol.aws.files import Files
from sol.aws.table import ArchiveTable, ConditionFailed
from sol.features.documents.convert.contents import Contents
from sol.features.documents.convert.parsed import Unreadable
from sol.features.documents.document import Document, is_contents_file, new_edition
from sol.features.documents.library import Library, ReadScans

_CLAIM = "next_edition"
"""Names the one reading that may replace a document's text. A later reading takes it over."""
_READ_FIELDS = ("edition", "state", "problem", "unit", "pages", "files", "passages", "series", "unfinished")


@dataclass(frozen=True)
class Rereader:
    library: Library
    archive: ArchiveTable
    files: Files

    async def reread(self, document: Document, read_scans: ReadScans) -> bool:
        """Returns whether its text has changed. Raises Unreadable if it keeps the old text for lack of a better one."""
        edition = new_edition()
        if not (old := await asyncio.to_thread(self._claim, document, edition)):
            return False
        new = replace(old, edition=edition)
        try:
            scanned = await read_scans(old) if old.unit == "page" or not old.is_readable else None
            new = await self.library.converted(new, scanned)
            changed = await asyncio.to_thread(self._differs, old, new) and await asyncio.to_thread(self._swap, old, new)
        finally:
            self._release(old, new)
        await asyncio.to_thread(self.library.update_passages, old.room, old.name)
        if changed and new.unfinished and not old.unfinished:
            await asyncio.to_thread(self.library.finish_later, new, None)
        if not new.is_readable:
            raise Unreadable(new.problem)
        return changed

    def drop_leftovers(self, room: int) -> None:
        """Delete the new texts of removed documents. One is left if its reading was killed during an erasure."""
        for name in self.files.names(keys.documents_folder(room)):
            *_, document_id, file = name.split("/")
            if file.startswith("contents-") and not self.archive.get(keys.document(room, document_id)):
                self.files.delete(name)

    def _claim(self, document: Document, edition: str) -> Document | None:
        """Shut out earlier readings and delete what they left. Returns the document as it is now, if it can be read."""
        names = self.files.names(document.folder)
        if document.original_file not in names:
            if document.is_readable and self.archive.get(document.key):
                raise Unreadable("its original is missing")
            return None
        try:
            now = Document.of(self.archive.update(document.key, {_CLAIM: edition}, when=Attr("state").exists()))
        except ConditionFailed:
            return None
        for name in names:
            if is_contents_file(name) and name != now.contents_file:
                self.files.delete(name)
        return now

    def _differs(self, old: Document, new: Document) -> bool:
        """Raises Unreadable if the new reading stopped part way, and has less than the old one."""
        if not new.is_readable:
            return not old.is_readable and new.problem != old.problem
        if not (old.is_readable and (packed := self.files.get(old.contents_file))):
            return True
        before, after = Contents(packed), self.library.contents(new)
        if new.problem not in ("", old.problem) and _length(after) < _length(before):
            raise Unreadable(new.problem)
        return before.checksums() != after.checksums()

    def _swap(self, old: Document, new: Document) -> bool:
        """False if the document has been removed meanwhile, or another reading has begun."""
        if not old.is_readable:
            new = self.library.in_its_series(new)
        if not old.unfinished:  # The pages that were read before still stand.
            self.library.drop_copies(old)
        fields = new.fields()
        with suppress(ConditionFailed):
            changes = {name: fields[name] for name in _READ_FIELDS}
            self.archive.update(new.key, changes, when=Attr(_CLAIM).eq(new.edition))
            return True
        return False

    def _release(self, old: Document, new: Document) -> None:
        """Give up the claim, and delete whichever text is not the document's."""
        with suppress(ConditionFailed):
            self.archive.update(new.key, {_CLAIM: None}, when=Attr(_CLAIM).eq(new.edition))
        item = self.archive.get(new.key)
        for name in {old.contents_file, new.contents_file} - {Document.of(item).contents_file if item else ""}:
            self.files.delete(name)


def _length(contents: Contents) -> int:
    return sum(len(each.text) for each in contents.passages())
