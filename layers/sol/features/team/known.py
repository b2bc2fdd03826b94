"""Chooses the records that the model is shown with a batch of lines, so that it can say which of them are replaced."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from sol.aws import kinds
from sol.aws.table import Key
from sol.conversation.transcript import Line
from sol.conversation.wording import in_pieces, own_words
from sol.domain.audience import Audience
from sol.domain.clock import Deadline
from sol.features.team.records import WORK, TeamRecord, TeamRecords
from sol.search.query import NotReached, Query
from sol.search.searcher import Meaning, Searcher
from sol.search.terms import content_terms

KNOWN_RECORDS = 80
NEWEST = 200
"""A room with no more records than this is read whole. In a larger one, the index finds older ones by their words."""
QUERY_CHARS = 1000
SEARCH_SECONDS = 30
_QUARTER = KNOWN_RECORDS // 4


@dataclass(frozen=True)
class KnownRecords:
    records: TeamRecords
    searcher: Searcher

    async def for_lines(self, lines: Sequence[Line], deadline: Deadline) -> list[TeamRecord]:
        room = lines[0].conversation.room
        audience = Audience.within(room)
        found = list(islice(self.records.history(audience, room, NEWEST), NEWEST))
        if len(found) == NEWEST:
            if found[-1].seq > lines[0].seq:  # An old line is being read, and the index may not have what led up to it.
                found += self.records.before(audience, room, lines[-1].seq, NEWEST)
            found += self._open(audience, lines)
            found += await self._sharing_words(audience, lines, deadline.within(SEARCH_SECONDS))
        current = self.records.up_to_date(found)
        return _worth_comparing(sorted(current, key=lambda each: (each.at, each.key.sk), reverse=True), lines)

    def _open(self, audience: Audience, lines: Sequence[Line]) -> list[TeamRecord]:
        """The latest owners, and each speaker's open work, however old. "Done!" shares no word with its promise."""
        speakers = {line.speaker.id for line in lines if line.speaker.is_person}
        found = self.records.open(audience, "owner", limit=_QUARTER, last=True)
        for person, kind in ((person, kind) for person in speakers for kind in WORK):
            found += self.records.open(audience, kind, of=person, limit=_QUARTER, last=True)
        return found

    async def _sharing_words(self, audience: Audience, lines: Sequence[Line], deadline: Deadline) -> list[TeamRecord]:
        """All of the room's records, if the index does not answer."""
        pieces = in_pieces(" ".join(own_words(line.text) for line in lines), QUERY_CHARS)
        wanted, hits = {kinds.RECORD: max(5, KNOWN_RECORDS // max(1, len(pieces)))}, set[Key]()
        with suppress(NotReached):
            for piece in pieces:
                ranking = await self.searcher.rank(audience, Query(piece, limit=0, items=wanted), Meaning(), deadline)
                if not ranking.whole:
                    break
                hits.update(ranking.memories.get(kinds.RECORD.prefix, ()))
            else:
                return list(self.records.get_many(hits).values())
        return self.records.current(audience)


def _worth_comparing(records: Sequence[TeamRecord], lines: Sequence[Line]) -> list[TeamRecord]:
    """The records that the lines may replace. A handover may share no word with its record, so owners come early."""
    terms = content_terms(" ".join(own_words(line.text) for line in lines))
    speakers = {line.speaker for line in lines}
    chosen = [
        *records[:_QUARTER],
        *[each for each in records if each.kind == "owner"][:_QUARTER],
        *sorted((each for each in records if each.is_to_do), key=lambda each: each.owner not in speakers)[:_QUARTER],
        *sorted(records, key=lambda each: -len(terms & content_terms(each.text))),
    ]
    return list({each.key: each for each in chosen}.values())[:KNOWN_RECORDS]
