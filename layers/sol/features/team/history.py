"""Reads a stretch of history, for `read_history` and /catchup."""

from collections.abc import Sequence
from datetime import date, datetime, tzinfo
from itertools import islice
from typing import NamedTuple

from sol.aws import keys
from sol.aws.table import Key
from sol.conversation.directory import Directory
from sol.conversation.history import History, Period
from sol.conversation.transcript import Line, Transcript
from sol.conversation.wording import Link, excerpt, format_time
from sol.domain.audience import Audience
from sol.domain.ids import Conversation
from sol.features.team.digests import Digests
from sol.features.team.overview import LINE_CHARS, MAX_LINES, HistoryView, overview
from sol.features.team.records import TeamRecords

_TRACED = 500
LINES_AROUND = 25
"""On each side of a message."""


class Excerpt(NamedTuple):
    text: str
    lines: tuple[Key, ...] = ()
    """Those that it shows."""


class HistoryReader:
    """Its callers pass only conversations that the audience may see."""

    def __init__(
        self,
        transcript: Transcript,
        directory: Directory,
        digests: Digests,
        records: TeamRecords,
        link: Link,
        zone: tzinfo,
    ) -> None:
        self._transcript = transcript
        self._directory = directory
        self._history = History(transcript, directory)
        self._digests = digests
        self._records = records
        self._link = link
        self._zone = zone

    def page(self, conversations: Sequence[Conversation], period: Period, number: int, chars: int) -> Excerpt:
        """One page of a period's lines, oldest first, under a line that gives the total."""
        lines = list(islice(self._history.oldest_first(conversations, period), MAX_LINES + 1))
        if not lines:
            return Excerpt("no messages in that time")
        view = self._view(conversations)
        pages = view.pages(lines[:MAX_LINES], chars)
        total = f"{len(lines):,} messages"
        if len(lines) > MAX_LINES:
            total = f"over {MAX_LINES:,} messages; these pages end at {format_time(lines[-1].sent_at, self._zone)}"
        if number > len(pages):
            return Excerpt(f"{total}, so the last page is {len(pages)}")
        more = " Ask for the next `page`, or for `digests`." if number < len(pages) else ""
        shown = pages[number - 1]
        text = "\n".join([f"{total}. Page {number} of {len(pages)} has {len(shown)}.{more}", *view.rows(shown)])
        return Excerpt(text, tuple(line.key for line in shown))

    def around(self, conversations: Sequence[Conversation], second: int, chars: int) -> Excerpt:
        """The lines before and after a moment."""
        before = list(islice(self._history.newest_first(conversations, Period(until=second)), LINES_AROUND))
        after = list(islice(self._history.oldest_first(conversations, Period(since=second)), LINES_AROUND + 1))
        return self._centred(conversations, before, after, chars)

    def around_line(self, line: Line, chars: int) -> Excerpt:
        conversation = line.conversation
        before = self._transcript.newest_first(conversation, upto=line.seq - 1, page=LINES_AROUND)
        after = self._transcript.oldest_first(conversation, after=line.seq - 1, page=LINES_AROUND + 1)
        return self._centred(
            [conversation], list(islice(before, LINES_AROUND)), list(islice(after, LINES_AROUND + 1)), chars
        )

    def overview(
        self, conversations: Sequence[Conversation], period: Period, chars: int, *, whole_rooms: bool
    ) -> Excerpt | None:
        """A period in about `chars`, or None if nothing was said in it. Digests cover rooms, so a topic has none."""
        lines = list(islice(self._history.newest_first(conversations, period), MAX_LINES))[::-1]
        if not lines:
            return None
        audience = Audience(frozenset(each.room for each in conversations))
        first = datetime.fromtimestamp(period.since, self._zone).date() if period.since else date.min
        last = datetime.fromtimestamp(period.until - 1, self._zone).date() if period.until else date.max
        digests = self._digests.between(audience, first, last) if whole_rooms else []
        topics = {(each.room, each.topic) for each in conversations}
        records = [
            record
            for record in self._records.current(audience, period.since or 0)
            if record.at >= (period.since or 0)
            and (period.until is None or record.at < period.until)
            and (record.room, record.address.topic) in topics
        ]
        total = f"{len(lines):,} messages."
        if len(lines) == MAX_LINES:
            total = f"Over {MAX_LINES:,} messages. Before {format_time(lines[0].sent_at, self._zone)}, only digests."
        text = overview(lines, digests, records, self._view(conversations), chars)
        shown = [line.key for line in lines if f": {excerpt(line.text, '', LINE_CHARS)}" in text]
        made = [*(each.key for each in records[:_TRACED]), *(keys.digest(e.room, e.day) for e in digests[-_TRACED:])]
        return Excerpt(f"{total}\n\n{text}", (*made, *shown[-_TRACED:]))

    def _centred(
        self, conversations: Sequence[Conversation], before: Sequence[Line], after: Sequence[Line], chars: int
    ) -> Excerpt:
        """`before` is newest first. Each side keeps its nearest lines within half of `chars`."""
        view = self._view(conversations)
        earlier, later = (view.pages([e for e in side if not e.withheld], chars // 2)[0] for side in (before, after))
        shown = [*reversed(earlier), *later]
        return Excerpt("\n".join(view.rows(shown)) or "no messages in that time", tuple(line.key for line in shown))

    def _view(self, conversations: Sequence[Conversation]) -> HistoryView:
        return HistoryView(self._zone, self._link, self._directory.topic_names(conversations))
