"""Finds what an audience may see, in the time that it has."""

import asyncio
import math
import operator
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from statistics import fmean

from sol.aws import kinds
from sol.aws.errors import StorageError
from sol.aws.keys import conversation_of, room_of
from sol.aws.kinds import StoredKind
from sol.aws.table import Item, Key, Table
from sol.aws.telemetry import describe, logger
from sol.aws.threads import in_background, in_parallel
from sol.conversation.directory import Directory
from sol.conversation.transcript import Line, Transcript
from sol.domain.audience import Audience
from sol.domain.clock import Deadline
from sol.models.catalog import Catalog
from sol.models.chain import Models
from sol.models.errors import NoAnswer
from sol.search.embedder import Embedder
from sol.search.engine import Engine, EngineFailed, Hit, Incomplete, IndexDamaged, Kind, Probe, Vector, Words
from sol.search.query import Found, NotReached, Query
from sol.search.question import ParsedQuery
from sol.search.ranking import LineScores, Signal, rank_document_passages, rank_memories, score_lines
from sol.search.surroundings import LINES_AFTER, LINES_BEFORE, WITH_CONTEXT, rank_in_context, window_centres

_DEPTH = 200
"""Hits in each list, at least."""
_FILTERED_DEPTH = 1000
"""The same, when only some conversations are wanted. An engine filters by room alone."""
_CENTRES = 100
"""So many of the best hits may get a window, though fewer are read themselves."""
_SPARE = 10
"""Read besides, to stand in for hits that the archive no longer holds, or that the audience may not see."""
_EMBEDDING_SHARE = 1 / 2
_EMBEDDING_SECONDS = 10

_MEMORY_SIGNALS: tuple[Signal, ...] = ("own", "meaning")
_UNRELATED = ("Basalt forms when lava cools.", "The oboe has a double reed.", "Tariffs on wool doubled in 1828.")
"""Some models put any two texts at a cosine of 0.1, others at 0.7. These show what the one in use does."""


RoomsOf = Callable[[Item], frozenset[int]]


@dataclass(frozen=True)
class Meaning:
    vector: Vector | None = None
    background: float = 0
    """Its cosine with texts that have nothing to do with the question."""


@dataclass(frozen=True)
class Ranking:
    """Keys that the audience may see, best first."""

    lines: LineScores = field(default_factory=LineScores)
    memories: Mapping[Kind, Sequence[Key]] = field(default_factory=dict)
    whole: bool = True
    rooms: frozenset[int] = frozenset()
    """The audience's."""


class Searcher:
    """`find` is the three steps in a row. A turn takes them apart, to overlap them with its other reads."""

    def __init__(
        self, engine: Engine, archive: Table, models: Models, catalog: Catalog, rooms_of: Mapping[StoredKind, RoomsOf]
    ) -> None:
        """A query may ask for the kinds in `rooms_of`, which says for each who may see an item."""
        self._rooms_of = rooms_of
        self._engine = engine
        self._archive = archive
        self._transcript, self._directory = Transcript(archive), Directory(archive)
        self._embedder = Embedder.configured(models, catalog)
        self._searched: set[int] = set()
        self._unrelated: Sequence[Vector] = ()
        """The vectors of `_UNRELATED`, once a search has needed them."""

    def patience(self, rooms: Collection[int] = ()) -> int:
        """By how much to lengthen a deadline: this process must first connect, and download each new room's index."""
        return 1 if self._searched and self._searched.issuperset(rooms) else self._engine.cold_start_factor

    async def find(self, audience: Audience, query: Query, deadline: Deadline) -> Found:
        """Raises NotReached, as each step does."""
        ranking = await self.rank(audience, query, await self.meaning(query, deadline), deadline)
        return await self.fetch(ranking, query, deadline)

    async def meaning(self, query: Query, deadline: Deadline) -> Meaning:
        """Without the embedder there is none, and the search goes by keywords alone."""
        if not (self._embedder and (text := ParsedQuery.of(query).text)):
            return Meaning()
        share = deadline.within(min(deadline.remaining * _EMBEDDING_SHARE, _EMBEDDING_SECONDS))
        compared = any(query.items.values())
        unrelated = _UNRELATED if compared and not self._unrelated else ()
        try:
            async with _in_time(deadline):
                vector, *others = await self._embedder.embed([text, *unrelated], share)
        except NoAnswer as failure:
            logger.warning("searching by keywords alone", cause=str(failure))
            return Meaning()
        self._unrelated = [each for each in others or self._unrelated if each.space == vector.space]
        return Meaning(vector, fmean([_cosine(vector, other) for other in self._unrelated if compared] or [0]))

    async def rank(self, audience: Audience, query: Query, meaning: Meaning, deadline: Deadline) -> Ranking:
        question = ParsedQuery.of(query)
        if not (question.text and audience.rooms):
            return Ranking()
        self._searched |= audience.rooms
        async with _in_time(deadline):
            return await asyncio.to_thread(self._rank, audience, query, question, meaning, deadline)

    async def fetch(self, ranking: Ranking, query: Query, deadline: Deadline) -> Found:
        async with _in_time(deadline):
            return await asyncio.to_thread(self._fetch, ranking, query)

    def _fetch(self, ranking: Ranking, query: Query) -> Found:
        scores = ranking.lines
        order = sorted(scores.order, key=scores.scores.__getitem__, reverse=True) if query.passages else scores.order
        unseen = [key for key in order if key not in query.skip]
        hits = unseen[: query.limit + (0 if query.passages else _SPARE)]
        if query.passages:
            hits += [key for key in scores.exact[:_SPARE] if key not in hits and key not in query.skip]
        wanted = {kind: ranking.memories.get(kind.prefix, ())[: n + _SPARE] for kind, n in query.items.items()}
        centres = window_centres(scores, [*hits, *unseen[:_CENTRES]], query.windows) if query.passages else []
        conversations = {conversation_of(key) for key in (*hits, *centres)} if query.passages else set()
        with (
            in_background(partial(self._windows, centres)) as windows,
            in_background(partial(self._directory.topic_names, conversations)) as topics,
        ):
            stored = self._archive.get_many(chain((key for key in hits if key not in centres), *wanted.values()))

        def visible(kind: StoredKind) -> tuple[Item, ...]:
            items = (stored[key] for key in wanted[kind] if key in stored)
            return tuple(item for item in items if self._rooms_of[kind](item) <= ranking.rooms)[: query.items[kind]]

        read = {line.key: line for line in chain(*windows.result()) if line.key in centres}
        read |= {key: Line.of(stored[key]) for key in hits if key in stored}
        lines = [read[key] for key in hits if key in read]
        lines = self._in_context(scores, lines, windows.result(), query) if query.passages else lines[: query.limit]
        return Found(tuple(lines), {kind: visible(kind) for kind in wanted}, topics.result(), ranking.whole)

    def _windows(self, centres: Sequence[Key]) -> list[list[Line]]:
        """The lines around each centre, oldest first."""

        def before(key: Key) -> list[Line]:
            lines = self._transcript.newest_first(conversation_of(key), upto=int(key.sk), page=LINES_BEFORE + 1)
            return list(islice(lines, LINES_BEFORE + 1))[::-1]

        def after(key: Key) -> list[Line]:
            lines = self._transcript.oldest_first(conversation_of(key), after=int(key.sk), page=LINES_AFTER)
            return list(islice(lines, LINES_AFTER))

        halves = [each.result() for each in in_parallel([partial(h, key) for key in centres for h in (before, after)])]
        return [first + second for first, second in zip(halves[::2], halves[1::2], strict=True)]

    def _in_context(
        self, scores: LineScores, hits: Sequence[Line], windows: Sequence[Sequence[Line]], query: Query
    ) -> list[Line]:
        def usable(lines: Sequence[Line]) -> list[Line]:
            since, until = query.since or 0, query.until or math.inf
            return [each for each in lines if since <= each.sent_at < until and not each.withheld]

        hits, windows = usable(hits), list(map(usable, windows))
        bearing_on = ParsedQuery.of(query) if query.strict else None
        ranked = rank_in_context(scores, hits, windows, query.person, bearing_on)
        unread = {line.reply_key for line in ranked[:WITH_CONTEXT]} - {line.key for line in chain(hits, *windows)}
        if replied_to := usable(self._transcript.get_many(filter(None, unread))):
            ranked = rank_in_context(scores, [*hits, *replied_to], windows, query.person, bearing_on)
        return [line for line in ranked if line.key not in query.skip]

    def _rank(
        self, audience: Audience, query: Query, question: ParsedQuery, meaning: Meaning, deadline: Deadline
    ) -> Ranking:
        vector, whole = meaning.vector, True
        probes = _probes(query, question, vector)
        try:
            answers = self._engine.search(audience, list(probes.values()), deadline.remaining) if probes else []
        except Incomplete as part:
            if not any(part.answers):
                raise
            logger.warning("searched only the newest messages", cause=str(part))
            answers, whole = part.answers, False
        if vector and any(hit.space not in (None, vector.space) for hits in answers for hit in hits):
            logger.warning("the index holds vectors of another embedding model; run `sol reindex`")
        lists: dict[Kind, dict[Signal, Sequence[Hit]]] = {kind.prefix: {} for kind in (kinds.LINE, *query.items)}
        for (kind, signal), hits in zip(probes, answers, strict=True):
            lists[kind][signal] = [hit for hit in hits if room_of(hit.key) in audience]
            if kind == "line" and query.conversations is not None:
                lists[kind][signal] = [h for h in lists[kind][signal] if conversation_of(h.key) in query.conversations]
            if kind == "passage" and query.only is not None:
                lists[kind][signal] = [hit for hit in lists[kind][signal] if hit.key in query.only]
        memories = {
            kind: (rank_document_passages if kind == "passage" else rank_memories)(hits, meaning.background)
            for kind, hits in lists.items()
            if kind != "line"
        }
        return Ranking(score_lines(question, lists["line"], meaning.background), memories, whole, audience.rooms)


@asynccontextmanager
async def _in_time(deadline: Deadline) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(deadline.remaining):
            yield
    except (TimeoutError, EngineFailed, StorageError) as error:
        cause = str(error) if isinstance(error, EngineFailed) else describe(error)
        logger.warning("search did not answer", cause=cause)
        raise NotReached(cause, error.rooms if isinstance(error, IndexDamaged) else ()) from error


def _probes(query: Query, question: ParsedQuery, vector: Vector | None) -> Mapping[tuple[Kind, Signal], Probe]:
    matches: dict[Signal, Words | Vector | None] = {
        "own": Words("own", question.terms) if question.terms else None,
        "context": Words("context", question.terms) if question.terms else None,
        "exact": Words("own", question.identifiers) if question.identifiers else None,
        "meaning": vector,
    }
    wanted: list[tuple[Kind, Signal, int]] = []
    if query.limit:
        depth = _DEPTH if query.conversations is None else _FILTERED_DEPTH
        wanted += [("line", signal, max(depth, query.limit)) for signal in matches]
    for kind, count in query.items.items():
        depth = _FILTERED_DEPTH if kind is kinds.PASSAGE and query.only is not None else count + _SPARE
        wanted += [(kind.prefix, signal, depth) for signal in _MEMORY_SIGNALS if count]
    return {
        (kind, signal): Probe(kind, match, limit, query.person, query.since, query.until)
        for kind, signal, limit in wanted
        if (match := matches[signal])
    }


def _cosine(one: Vector, other: Vector) -> float:
    return float(sum(map(operator.mul, one.values, other.values)))
