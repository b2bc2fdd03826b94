"""`sol import --learn`: draws records and digests from the history that Sol did not hear live.

It goes a day at a time, oldest first, and stores its progress after each model call, so that it can resume.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, tzinfo

from sol.aws import keys
from sol.aws.table import Table
from sol.budget.account import MICROS
from sol.conversation.directory import Directory, DirectoryEntry
from sol.conversation.erasures import Erasures
from sol.conversation.history import History, Period, day_of
from sol.conversation.transcript import Line
from sol.domain.audience import Audience
from sol.domain.clock import MINUTE, Deadline
from sol.domain.errors import OperatorError, OutOfDate
from sol.domain.ids import Conversation
from sol.features.team.digests import PIECE_TOKENS, DigestWriter
from sol.features.team.extractor import RecordExtractor, line_tokens
from sol.features.team.learning import read_later
from sol.features.team.prompt import can_be_a_source
from sol.jobs.erasure_watch import watching_erasures
from sol.jobs.queue import MemoryJobs
from sol.models.catalog import Catalog
from sol.models.prices import Use, cost
from sol.search.indexer import Indexer
from sol.wiring.container import Container
from sol_cli import bill

CALL_SECONDS = 10 * MINUTE
TOKENS_AROUND_LINES = 2500
"""An estimate for each call: its instructions, and the known records or the digest so far."""
REPLY_TOKENS = 400


@dataclass(frozen=True)
class DayOfWork:
    room: int
    day: date
    conversations: Sequence[Conversation]
    """Those with lines on that day. A Slack channel has thousands of others, one for each thread."""
    lines: int
    """Those that records are still to be drawn from."""
    calls: int
    tokens: int


class HistoryLearner:
    def __init__(self, sol: Container, archive: Table, zone: tzinfo, now: float) -> None:
        self._entries: dict[Conversation, DirectoryEntry] = {}
        self.unread = 0
        """How many lines got no usable reply, and were queued to be read again."""
        self._sol = sol
        self._archive = archive
        self._zone = zone
        self._today = datetime.fromtimestamp(now, zone).date()

    def plan(self, rooms: Sequence[int]) -> list[DayOfWork]:
        """The days that are not done yet. It calls no model."""
        if all(model.limits.tiny for model in self._sol.get(Catalog).chain("memory")):
            raise OperatorError("the messages are stored, but --learn needs a larger model; set models.memory")
        return [work for room in rooms for work in self._days(room) if work.calls]

    def estimate(self, plan: Sequence[DayOfWork]) -> str:
        model, calls = self._sol.get(Catalog).chain("memory")[0], sum(work.calls for work in plan)
        # Some prices rise with a request's size, so one average call is priced.
        amount = calls * cost(
            model, Use(sum(work.tokens for work in plan) // calls + TOKENS_AROUND_LINES, REPLY_TOKENS)
        )
        price = bill.dollars(amount / MICROS)
        days, lines = len({work.day for work in plan}), sum(work.lines for work in plan)
        return (
            f"Learning from {lines:,} messages on {days:,} days takes {calls:,} calls to {model.name}: about {price}."
        )

    async def learn(self, work: DayOfWork, advance: Callable[[int], None]) -> None:
        """Raises NoAnswer. What was done before that stays done."""
        while True:
            with suppress(OutOfDate), watching_erasures(self._sol.get(Erasures)):
                await self._learn(work)
                return advance(work.calls)

    async def _learn(self, work: DayOfWork) -> None:
        sol, progress = self._sol, keys.learned_history(work.room, work.day)
        lines, done = self._unheard(
            work.room, work.day, sol.get(DigestWriter).lines_of(work.room, work.day, work.conversations)
        )
        while batch := sol.get(RecordExtractor).first_batch(lines[done:]):
            stored, unread = await sol.get(RecordExtractor).extract_in_parts(batch, Deadline.after(CALL_SECONDS))
            read_later(sol.get(MemoryJobs), work.room, unread)
            self.unread += len(unread)
            await sol.get(Indexer).sync(stored, Deadline.after(CALL_SECONDS))
            done += len(batch)
            self._archive.put(progress, {"lines": len(lines), "done": done})
        if work.day < self._today:
            await sol.get(DigestWriter).write(work.room, work.day, Deadline.after(CALL_SECONDS), work.conversations)

    def _days(self, room: int) -> Iterator[DayOfWork]:
        sol = self._sol
        active: dict[date, list[Conversation]] = defaultdict(list)
        for conversation in sol.get(History).conversations(Audience.within(room)):
            for day in {day_of(line, self._zone) for line in sol.get(History).oldest_first([conversation], Period())}:
                active[day].append(conversation)
        self._entries |= {entry.conversation: entry for entry in sol.get(Directory).entries(room)}
        for day, conversations in sorted(active.items()):
            everything = sol.get(DigestWriter).lines_of(room, day, conversations)
            lines, done = self._unheard(room, day, everything)
            left, calls, tokens = len(lines) - done, 0, 0
            while batch := sol.get(RecordExtractor).first_batch(lines[done:]):
                done += len(batch)
                if any(map(can_be_a_source, batch)):
                    calls, tokens = calls + 1, tokens + sum(map(line_tokens, batch))
            if day < self._today and not sol.get(DigestWriter).is_up_to_date(room, day, everything):
                size = sum(map(line_tokens, everything))
                calls, tokens = calls + math.ceil(size / PIECE_TOKENS), tokens + size
            yield DayOfWork(room, day, conversations, left, calls, tokens)

    def _unheard(self, room: int, day: date, lines: Sequence[Line]) -> tuple[list[Line], int]:
        """A day's lines that live learning leaves out, and how many of them are done. A day that grew starts again."""

        def is_unheard(line: Line) -> bool:
            entry = self._entries[line.conversation]
            return entry.learn_from is None or line.seq <= (entry.learn_from if line.is_live else entry.learned)

        unheard, progress = list(filter(is_unheard, lines)), self._archive.get(keys.learned_history(room, day)) or {}
        return unheard, progress["done"] if progress.get("lines") == len(unheard) else 0
