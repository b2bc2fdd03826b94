"""Gathers memory for a turn from every source of recall, whether or not the model would have asked."""

import asyncio
import sys
from collections.abc import Awaitable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, zip_longest

from sol.aws.concurrency import cancel_all
from sol.aws.errors import StorageError
from sol.aws.keys import room_of
from sol.aws.table import Key
from sol.aws.telemetry import logger
from sol.config.settings import MemorySettings
from sol.conversation.roster import Person, Roster, merged
from sol.conversation.running import with_answers_cut
from sol.conversation.transcript import Line
from sol.domain.audience import Audience
from sol.domain.clock import Deadline
from sol.domain.ids import Conversation
from sol.domain.messages import Speaker
from sol.jobs.queue import MemoryJobs
from sol.memory.packing import PromptSection, Row
from sol.memory.source import PromptView, RecallRequest, RecallSource, Recollection, by_room
from sol.search.passages import PassageWriter
from sol.search.query import Found, NotReached, Query
from sol.search.question import ParsedQuery, is_small_talk
from sol.search.searcher import Searcher

NOT_REACHED = (
    "The archive could not be read in time, so older messages may be missing here. "
    "Do not claim that it holds nothing; search it if you can and it matters."
)
FAR_GROUPS = "People and rules in force are shown for only some of the asker's groups. Search finds the rest."
PEOPLE = "People:"
ARCHIVE = "A sample of the archive, with lines left out:"

HITS, WINDOWS = 20, 2
"""Every turn reads these, so they are few. The `search` tool reads more."""
NEAR_GROUPS = 8
HIT_CHARS = 500
BEST_HITS = 10
ROSTER_ENTRIES = 500
ROSTER_CHARS = 1000
PEOPLE_PLACE = 10
ARCHIVE_SECONDS = 5
"""For reading the lines that the index has found. `memory.recall_ms` limits only the wait for the index."""


@dataclass(frozen=True)
class Recalled:
    query: str = ""
    by_source: Mapping[type[RecallSource], Recollection] = field(default_factory=dict)
    people: Sequence[Person] = ()
    """Those who matter most to the turn come first."""
    hits: Sequence[Line] = ()
    topics: Mapping[Conversation, str] = field(default_factory=dict)
    rooms: frozenset[int] = frozenset()
    """Where all this comes from."""
    reached: bool = True
    has_far_groups: bool = False
    """Whether some of the audience's rooms were only searched."""

    @property
    def recollections(self) -> list[Recollection]:
        return list(self.by_source.values())

    @property
    def headings(self) -> tuple[str, ...]:
        """Those that no answer would have as a heading of its own."""
        return (*(heading for source in self.by_source for heading in source.headings), ARCHIVE)

    def sections(self, view: PromptView) -> list[PromptSection]:
        people: list[Row] = [(None, _format_person(each)) for each in self.people]
        placed = [(PEOPLE_PLACE, PromptSection(PEOPLE, people, own_chars=min(ROSTER_CHARS, view.chars // 4)))]
        placed += [(source.place, each) for source, some in self.by_source.items() for each in some.sections(view)]
        visible = {line.key for line in view.lines}
        hits = [line for line in self.hits if line.key not in visible]
        writer = PassageWriter(self.query, view.zone, view.link, self.topics, HIT_CHARS)
        return [
            *(section for _, section in sorted(placed, key=lambda each: each[0])),
            PromptSection(ARCHIVE, partial(writer.rows, _briefly(hits)), priority=-1),
            PromptSection("", [] if self.reached else [(None, NOT_REACHED)], own_chars=sys.maxsize),
            PromptSection("", [(None, FAR_GROUPS)] if self.has_far_groups else [], own_chars=sys.maxsize),
        ]


@dataclass(frozen=True)
class Recall:
    sources: Sequence[RecallSource]
    roster: Roster
    searcher: Searcher
    jobs: MemoryJobs
    settings: MemorySettings

    async def gather(
        self,
        audience: asyncio.Future[Audience],
        room: int,
        persona: str,
        asker: Speaker,
        text: str,
        in_view: Awaitable[frozenset[Key]],
    ) -> Recalled:
        """What the table holds comes in any case. What the index holds comes if it answers in time.

        `audience` and `in_view` are still being read, and each is waited for only by the step that needs it.
        """
        wanted = {each.kind: each.count for each in self.sources if each.count}
        query = Query(text, asker, limit=HITS, items=wanted, passages=True, windows=WINDOWS, strict=True)

        async def named() -> set[int | None]:
            return {each.id for each in merged(chain(*(await rosters).values())) if each.is_named_in(text)}

        async def meant() -> set[int | None]:
            return {*await naming, ParsedQuery.of(query).asker}

        finding = asyncio.create_task(self._find(audience, query, in_view))
        near = asyncio.create_task(self._near(audience, room, asker, finding))
        rosters = asyncio.create_task(by_room(near, partial(self.roster.of_room, limit=ROSTER_ENTRIES)))
        naming, meaning = asyncio.create_task(named()), asyncio.create_task(meant())
        request = RecallRequest(text, room, persona, asker, audience, near, finding, meaning)
        recalling = {type(each): asyncio.create_task(each.recall(request)) for each in self.sources}
        try:
            by_source = {source: await task for source, task in recalling.items()}
            found, about = await finding, {*await naming, *(p for each in by_source.values() for p in each.people)}
        finally:
            await cancel_all([finding, near, rosters, naming, meaning, *recalling.values()])
        known = _people_to_introduce(rosters.result(), room, asker, about)
        rooms = {line.conversation.room for line in found.lines} | {place for place, some in known.items() if some}
        return Recalled(
            text,
            by_source,
            sorted(merged(chain(*known.values())), key=lambda each: (each.id != asker.id, each.id not in about)),
            found.lines,
            found.topics,
            frozenset(rooms.union(*(each.rooms for each in by_source.values()))),
            reached=found.whole,
            has_far_groups=near.result() != audience.result(),
        )

    async def _near(
        self, audience: Awaitable[Audience], room: int, asker: Speaker, found: Awaitable[Found]
    ) -> Audience:
        """This room and at most `NEAR_GROUPS` others: those of the best hits, and those where the asker spoke last."""
        readers = await audience
        if len(others := readers.rooms - {room}) <= NEAR_GROUPS:
            return readers
        spoken_in = await asyncio.to_thread(self.roster.rooms_by_last_seen, asker.id, others) if asker.id else []
        hits = await found
        keys = zip_longest([line.key for line in hits.lines], *(map(Key.of, some) for some in hits.items.values()))
        with_hits = dict.fromkeys(place for key in chain(*keys) if key and (place := room_of(key)) in others)
        ranked = dict.fromkeys([*list(with_hits)[: NEAR_GROUPS // 2], *spoken_in, *with_hits, *sorted(others)])
        return Audience(readers.rooms & {room, *list(ranked)[:NEAR_GROUPS]})

    async def _find(self, audience: Awaitable[Audience], query: Query, in_view: Awaitable[frozenset[Key]]) -> Found:
        if is_small_talk(query.text):
            return Found()
        budget = self.settings.recall_ms / 1000
        seconds = budget * self.searcher.patience()
        deadline = Deadline.after(seconds)
        try:
            meaning = await self.searcher.meaning(query, deadline)
            # The turn waits for the audience anyway, so that takes none of the search's time.
            used, readers = seconds - deadline.remaining, await audience
            left = budget * self.searcher.patience(readers.rooms) - used
            ranking = await self.searcher.rank(readers, query, meaning, Deadline.after(left))
            query = replace(query, skip=await in_view)
            return await self.searcher.fetch(ranking, query, Deadline.after(ARCHIVE_SECONDS))
        except NotReached as failure:
            with suppress(StorageError):
                await asyncio.to_thread(self.jobs.repair, failure.damaged)
            logger.warning("the archive was not reached in time")
            return Found(whole=False)


def _briefly(hits: Sequence[Line]) -> list[Line]:
    """Cut the answers of Sol's that only stand near what was found: those not among the best, nor to one of them."""
    best = {line.key for line in hits[:BEST_HITS]}
    return with_answers_cut(hits, best | {line.key for line in hits if line.reply_key in best})


def _people_to_introduce(
    rosters: Mapping[int, Sequence[Person]], room: int, asker: Speaker, about: Set[int | None]
) -> dict[int, list[Person]]:
    """This room's whole roster, and from other rooms only those whom the turn is about."""
    known = {
        place: [each for each in roster if place == room or (each.id in about and each.id != asker.id)]
        for place, roster in rosters.items()
    }
    # When reading ahead, a newcomer's entry may not be stored yet.
    known.setdefault(room, []).extend([Person(asker.id, asker.name)] if asker.id and not asker.is_bot else [])
    return known


def _format_person(person: Person) -> str:
    nicknames = f"also called {' or '.join(person.nicknames)}" if person.nicknames else ""
    left = "has left the group" if person.left else ""
    return "- " + ", ".join(filter(None, [person.speaker.label, person.handle, nicknames, person.zone, left]))
