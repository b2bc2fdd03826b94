"""Makes the index match the archive."""

import asyncio
from abc import ABC, abstractmethod
from array import array
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice, takewhile

from sol.aws import kinds
from sol.aws.keys import conversation_of, room_of
from sol.aws.keys import line as line_key
from sol.aws.table import ArchiveTable, Item, Key, batched
from sol.budget.payer import charged_to
from sol.conversation.directory import Directory
from sol.conversation.transcript import Line, Transcript
from sol.domain.clock import Deadline
from sol.domain.ids import Conversation
from sol.models.catalog import Catalog
from sol.models.chain import Models
from sol.models.dialect import EMBEDDING_BATCH_TEXTS
from sol.models.errors import NoAnswer
from sol.search.embedder import Embedder
from sol.search.engine import Embedding, Engine, IndexEntry, Vector, kind_of
from sol.search.entries import BEFORE, REACH, PendingEntry, draft_line, draft_memory

Progress = Callable[[int], None]
"""Told how many more items are done."""

_BATCH = 256
_SYNCED_AT_ONCE = 15_000
"""So many changed entries share one write. The embedded engine rewrites each segment that a write touches."""
_A_TURN = 4
"""A turn seldom stores more lines than this."""
_MEMORY_KINDS = [kind for kind in kinds.ALL if kind.indexed and kind is not kinds.LINE]
_EMBEDDING_SHARE = 2 / 3
"""Of the time left. The rest is for writing."""


class IndexListener(ABC):
    @abstractmethod
    async def indexing(self, entries: Sequence[IndexEntry]) -> None:
        """Hear of new and changed items, with their terms and vectors. It may be called again for the same ones."""


@dataclass
class _Pass:
    """One call's state. After the embedder's first failure it writes keywords alone, and raises at its end."""

    deadline: Deadline | None = None
    space: str | None = None
    """If known, stored vectors of any other are made anew."""
    failure: NoAnswer | None = None
    listeners: Sequence[IndexListener] = ()

    def finish(self) -> None:
        if self.failure:
            raise self.failure


class Indexer:
    """Each method may be repeated at will. It raises EngineFailed, or NoAnswer if only vectors are missing."""

    def __init__(self, engine: Engine, archive: ArchiveTable, models: Models, catalog: Catalog) -> None:
        self._engine = engine
        self._archive = archive
        self._transcript = Transcript(archive)
        self._embedder = Embedder.configured(models, catalog)

    async def sync(self, keys: Sequence[Key], deadline: Deadline, listeners: Sequence[IndexListener] = ()) -> None:
        """Index the lines and memories that were written, edited or deleted, and the lines that borrow from them."""
        work = _Pass(deadline, listeners=listeners)
        await self._sync(keys, work)
        work.finish()

    async def sync_conversation(self, conversation: Conversation, progress: Progress) -> None:
        await self.sync_conversations([conversation], progress)

    async def sync_conversations(self, conversations: Iterable[Conversation], progress: Progress) -> None:
        """Short conversations, such as threads, share their writes and their requests for vectors."""
        work = _Pass()
        await self._write_all(chain.from_iterable(map(self._lines, conversations)), work, progress)
        work.finish()

    async def rebuild(self, progress: Progress) -> None:
        """Works in place, so search goes on meanwhile and a failure takes no keywords away."""
        work = _Pass()
        if self._embedder:
            # A model may keep its name and change its size.
            work.space = next((each.space for each in await self._embed(self._embedder, ["size"], work)), None)
        await asyncio.to_thread(self._drop_stale)
        await self._write_all(self._everything(), work, progress)
        work.finish()

    def repair(self, room: int) -> list[Key]:
        """Drop what is damaged in a room's index. Returns the keys of all that the index now lacks."""
        indexed = self._engine.repair(room)
        partitions = [kind.partition(room) for kind in _MEMORY_KINDS]
        partitions += [line_key(entry.conversation, 0).pk for entry in Directory(self._archive).entries(room)]
        stored = (Key.of(item) for pk in partitions for item in self._archive.query(pk, page=1000))
        return [key for key in stored if key not in indexed]

    async def orphans(self, room: int, deadline: Deadline, *, lines: bool) -> list[Key]:
        """The keys in a room's index whose item is gone, as after a crash between a deletion and its index job."""

        def find() -> list[Key]:
            indexed = (key for key in self._engine.keys(room) if lines or not kinds.LINE.holds(key))
            batches = takewhile(lambda _: deadline.remaining, batched(indexed, _BATCH))
            return [key for keys in batches for key in set(keys) - set(self._archive.get_many(keys))]

        return await asyncio.to_thread(find)

    async def _sync(self, keys: Collection[Key], work: _Pass) -> None:
        # A line that stands is read with its neighbours, and its entry then keeps it from being removed.
        stored = await asyncio.to_thread(self._archive.get_many, [key for key in keys if kind_of(key) != "line"])
        present = {key: item for key, item in stored.items() if _is_searched(item)}
        memories = [draft_memory(item) for item in present.values()]
        lines = self._lines_around(sorted({key for key in keys if kind_of(key) == "line"}))
        batches, gone = batched(chain(memories, lines), _SYNCED_AT_ONCE), set(keys) - set(present)
        while (batch := await asyncio.to_thread(lambda: next(batches, []))) or gone:
            await self._write(batch, work, gone)
            gone = set()

    async def _write_all(self, drafts: Iterator[PendingEntry], work: _Pass, progress: Progress) -> None:
        batches = batched(drafts, _BATCH)
        while batch := await asyncio.to_thread(lambda: next(batches, None)):
            await self._write(batch, work)
            progress(len(batch))

    async def _write(self, drafts: Sequence[PendingEntry], work: _Pass, gone: Set[Key] = frozenset()) -> None:
        """Write these entries and remove those that are `gone`, in one call to the engine."""
        documents = [each for some in batched(drafts, _BATCH) for each in await self._finished(some, work)]
        await asyncio.to_thread(self._engine.write, documents, sorted(gone - {each.key for each in documents}))
        # Words that were edited or erased since we read them have just been written back.
        if changed := await asyncio.to_thread(self._changed_sources, drafts):
            await self._sync(changed, work)

    async def _finished(self, drafts: Sequence[PendingEntry], work: _Pass) -> list[IndexEntry]:
        """The entries with their vectors, once the listeners have heard of them."""
        embeddings = {key: _packed(each) for key, each in (await self._embeddings(drafts, work)).items()}
        documents = [replace(draft.entry, embedding=embeddings.get(draft.entry.key)) for draft in drafts]
        for listener in work.listeners:
            await listener.indexing(documents)
        return documents

    async def _embeddings(self, drafts: Sequence[PendingEntry], work: _Pass) -> dict[Key, Embedding]:
        if not (embedder := self._embedder):
            return {}
        texts = {draft.entry.key: draft.text for draft in drafts}
        stored = await asyncio.to_thread(self._engine.embeddings, list(texts))
        embeddings = {
            key: each
            for key, each in stored.items()
            if each.digest == embedder.digest(texts[key]) and work.space in (None, each.vector.space)
        }
        # Batch by batch, so that a failure keeps what was paid for. Texts of like length need the least padding.
        missing = sorted((key for key in texts if key not in embeddings), key=lambda k: (room_of(k), len(texts[k])))
        # No request to any model mixes rooms, not even one whose texts are embedded apart.
        for keys in (each for _, some in groupby(missing, room_of) for each in batched(some, EMBEDDING_BATCH_TEXTS)):
            vectors = await self._embed(embedder, [texts[key] for key in keys], work)
            for key, vector in zip(keys, vectors, strict=False):
                embeddings[key] = Embedding(vector, embedder.digest(texts[key]))
        return embeddings

    async def _embed(self, embedder: Embedder, texts: Sequence[str], work: _Pass) -> list[Vector]:
        if not work.failure:
            try:
                with charged_to(background=True):
                    if work.deadline is None:
                        return await embedder.embed_with_retries(texts)
                    return await embedder.embed(texts, Deadline.after(work.deadline.remaining * _EMBEDDING_SHARE))
            except NoAnswer as failure:
                work.failure = failure
        return []

    def _changed_sources(self, drafts: Sequence[PendingEntry]) -> list[Key]:
        sources = {source for draft in drafts for source in draft.sources.items()}
        current = self._archive.get_many(key for key, _ in sources)
        return [key for key, text in sources if current.get(key, {}).get("text") != text]

    def _drop_stale(self) -> None:
        for room in {entry.conversation.room for entry in Directory(self._archive).entries()}:
            self._engine.repair(room)
        for keys in batched(self._engine.keys(), _BATCH):
            if stale := set(keys) - set(self._archive.get_many(keys)):
                self._engine.write([], sorted(stale))

    def _everything(self) -> Iterator[PendingEntry]:
        conversations = [entry.conversation for entry in Directory(self._archive).entries()]
        for room in {conversation.room for conversation in conversations}:
            for kind in _MEMORY_KINDS:
                yield from map(draft_memory, filter(_is_searched, self._archive.query(kind.partition(room))))
        for conversation in conversations:
            yield from self._lines(conversation)

    def _lines(self, conversation: Conversation) -> Iterator[PendingEntry]:
        earlier: deque[Line] = deque(maxlen=REACH)
        for line in self._transcript.oldest_first(conversation):
            yield draft_line(line, earlier)
            earlier.appendleft(line)

    def _lines_around(self, keys: Sequence[Key]) -> Iterator[PendingEntry]:
        for pk, group in groupby(keys, lambda key: key.pk):
            conversation = conversation_of(Key(pk))
            pending = deque(int(key.sk) for key in group)
            changed = set(pending)
            while pending:
                yield from self._stretch(conversation, pending, changed)

    def _stretch(
        self, conversation: Conversation, pending: deque[int], changed: Collection[int]
    ) -> Iterator[PendingEntry]:
        """Yield entries for changed lines, and for later lines that use them as context, up to REACH lines on."""
        before, onward = self._split_at(conversation, pending[0], len(changed))
        earlier, distance = deque(before, maxlen=REACH), 0
        for line in onward:
            distance += 1
            while pending and pending[0] <= line.seq:
                distance = 0 if pending.popleft() == line.seq else 1
            if distance > REACH:
                return
            if distance <= BEFORE or line.reply_to in changed:
                if line.reply_to and earlier and line.reply_to < earlier[-1].seq and len(earlier) < REACH:
                    earlier += self._before(conversation, earlier[-1].seq, REACH - len(earlier))
                yield draft_line(line, earlier)
            earlier.appendleft(line)
        pending.clear()

    def _split_at(self, conversation: Conversation, seq: int, changed: int) -> tuple[Iterable[Line], Iterable[Line]]:
        """The BEFORE lines before a number, nearest first, and all lines from it on."""
        if changed <= _A_TURN:  # These are most likely the conversation's last, and one read then has both parts.
            count = changed + BEFORE
            last = list(islice(self._transcript.newest_first(conversation, page=count), count))
            before = [line for line in last if line.seq < seq]
            if len(before) >= BEFORE or len(last) < count:
                return before[:BEFORE], [line for line in reversed(last) if line.seq >= seq]
        return self._before(conversation, seq, BEFORE), self._transcript.oldest_first(conversation, after=seq - 1)

    def _before(self, conversation: Conversation, seq: int, count: int) -> Iterator[Line]:
        return islice(self._transcript.newest_first(conversation, upto=seq - 1, page=count), count)


def _packed(embedding: Embedding) -> Embedding:
    """In an eighth of a tuple's memory, since thousands may wait for one write."""
    return replace(embedding, vector=Vector(embedding.vector.space, array("f", embedding.vector.values)))


def _is_searched(item: Item) -> bool:
    """A record that was removed, or has lost its words, keeps its item."""
    return not (item.get("removed") or "outline" in item)
