"""Traces the words that code stores to the documents and lines that it read, so that they go with their source.

The model never sees what code copies, so the tracing of a tool's arguments cannot cover it.
"""

from collections.abc import Collection, Iterator, Mapping, Set
from dataclasses import dataclass

from sol.aws.table import ArchiveTable, Key
from sol.features.documents.document import Document
from sol.features.documents.library import Library
from sol.features.sandbox.storage import RoomStorage
from sol.memory.quotes import Quote, Quotes, trace
from sol.memory.words import hashed, words_of
from sol.tools.tool import Context


@dataclass(frozen=True)
class CopyTracer:
    archive: ArchiveTable
    library: Library
    quotes: Quotes

    def keep(self, storage: RoomStorage, read: Set[Document], lines: Collection[Key], context: Context) -> None:
        """Store what code has written, after it has `read` these documents and found these lines."""
        added = storage.new_words()
        # A copy of a copy holds the document's words too. One that has gone has taken its words along.
        behind = map(Document.of, self.archive.get_many(storage.documents_behind).values())
        documents = {each.key: each for each in (*behind, *read) if each.is_readable}
        found = [each for document in documents.values() for each in self._copied(document, added)]
        copied_from = {key: {quote.sources[0] for entry, [quote] in found if entry == key} for key in added}
        shown = self.quotes.shown(list(lines))
        found += [(entry, quotes) for entry, words in added.items() if (quotes := trace(words, (), shown))]

        def save() -> None:
            for entry, quotes in found:
                name = f"{context.call_id} {quotes[0].sources[0]}"
                self.quotes.save(entry, quotes, context.now.timestamp(), borrowed=True, name=name)

        # Before, since a retry would find no new words. And after, in case a source has gone in between.
        save()
        storage.keep(copied_from)
        save()

    def _copied(self, document: Document, added: Mapping[Key, Set[str]]) -> Iterator[tuple[Key, list[Quote]]]:
        """Yield each entry that has gained words of the document, with a quote of those."""
        if not any(added.values()):
            return
        contents = self.library.contents(document)
        held = set[str]().union(*(words_of(contents.text(number)) for number in range(len(document.files))))
        for entry, words in added.items():
            if shared := held & words:
                yield entry, [Quote((document.key,), tuple(document.people), tuple(sorted(hashed(shared))))]
