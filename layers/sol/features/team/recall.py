"""Recalls the team's record: what bears on the question as it stands now, and the decisions in force."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, tzinfo
from functools import partial
from itertools import chain, zip_longest

from sol.aws import kinds
from sol.domain.audience import Audience
from sol.domain.clock import Clock
from sol.features.team.records import TeamRecord, TeamRecords, bearing_on, in_force
from sol.features.team.wording import describe_record, format_record
from sol.memory.packing import PromptSection, Row
from sol.memory.quotes import Shown
from sol.memory.source import PromptView, RecallRequest, RecallSource, Recollection, by_room

RECORDS = "From the team's record, as it stands now:"
RULES = "Rules and decisions in force:"
ENDED = " (This has ended.)"

NEWEST_RECORDS = 100
"""So many of each room's records are compared with the question directly. The index finds older ones."""
SHOWN_RECORDS = 12
DECISION_CHARS = 4000


@dataclass(frozen=True)
class RecordSource(RecallSource):
    kind = kinds.RECORD
    headings = (RECORDS, RULES)
    place = 30
    count = 8

    records: TeamRecords
    zone: tzinfo
    clock: Clock

    async def recall(self, request: RecallRequest) -> Recollection:
        found = await by_room(request.near, partial(self.records.newest, limit=NEWEST_RECORDS))
        newest = list(chain(*found.values()))
        matching = bearing_on(newest, request.text, await request.people)
        indexed = map(TeamRecord.of, (await request.found).items.get(self.kind, ()))
        relevant = list({each.key: each for each in chain(*zip_longest(indexed, matching)) if each}.values())
        records = await asyncio.to_thread(self._current, relevant)
        replaced = await asyncio.to_thread(self.records.predecessors, records)
        # These are shown whatever the question, since a freeze shares no word with "can I ship?".
        rules = in_force(newest, request.room, self._today())

        def sections(view: PromptView) -> list[PromptSection]:
            rows: list[Row] = [
                (
                    each.key,
                    format_record(each, view.zone, view.link, replaced.get(next(iter(each.replaces), each.key)))
                    + (ENDED if each.has_ended(self._today()) else ""),
                )
                for each in records
            ]
            others: list[Row] = [(e.key, f"- {describe_record(e, view.zone)}") for e in rules if e not in records]
            return [
                PromptSection(RECORDS, rows, share=0.4),
                PromptSection(RULES, others, own_chars=min(DECISION_CHARS, view.chars // 2)),
            ]

        shown = [Shown.of_memory(e.key, e.text, e.sources, e.people) for e in (*replaced.values(), *records, *rules)]
        owners = [each.owner.id for each in records if each.owner]
        return Recollection(sections, shown, {each.room for each in (*records, *rules)}, people=owners)

    async def rules(self, room: int) -> Sequence[str]:
        newest = await asyncio.to_thread(self.records.newest, Audience.within(room), room, NEWEST_RECORDS)
        return [each.text for each in in_force(newest, room, self._today()) if each.is_a_rule]

    async def for_judge(self, room: int, talk: str) -> Mapping[str, Sequence[str]]:
        records = await asyncio.to_thread(self.without_index, room, talk)
        return {"The team's record": [describe_record(record, self.zone) for record in records]}

    def without_index(self, room: int, talk: str) -> list[TeamRecord]:
        """Those of a room's newest records that bear on the talk or are in force."""
        newest = self.records.newest(Audience.within(room), room, limit=3 * NEWEST_RECORDS)
        holding = (each for each in self._current(bearing_on(newest, talk, ())) if not each.has_ended(self._today()))
        return list(dict.fromkeys([*holding, *in_force(newest, room, self._today())]))

    def _today(self) -> date:
        return datetime.fromtimestamp(self.clock(), self.zone).date()

    def _current(self, relevant: Sequence[TeamRecord]) -> list[TeamRecord]:
        return self.records.up_to_date(relevant[: 2 * SHOWN_RECORDS])[:SHOWN_RECORDS]
