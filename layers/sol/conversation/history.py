"""Reads several conversations as one sequence of lines in time order."""

import heapq
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo

from sol.conversation.directory import Directory
from sol.conversation.transcript import LAST, PER_SECOND, Line, Transcript
from sol.conversation.wording import Link
from sol.domain.audience import Audience
from sol.domain.ids import Conversation

_PAGE = 500
_MESSAGE = re.compile(r"(?P<link>https?://\S+/)?[#p]?(?P<id>[0-9]{1,18})(?:\?\S*)?")


@dataclass(frozen=True)
class Period:
    """In epoch seconds. `until` is exclusive, and None leaves that end open."""

    since: int | None = None
    until: int | None = None

    @classmethod
    def of_day(cls, day: date, zone: tzinfo | None) -> "Period":
        return cls(midnight(day, zone), midnight(day + timedelta(days=1), zone))

    @property
    def after(self) -> int:
        """The period's lines are numbered above this."""
        return self.since * PER_SECOND - 1 if self.since else 0

    @property
    def upto(self) -> int:
        return LAST if self.until is None else self.until * PER_SECOND - 1


ALWAYS = Period()


def midnight(day: date, zone: tzinfo | None) -> int:
    return int(datetime.combine(day, time(), zone).timestamp())


def day_of(line: Line, zone: tzinfo | None) -> date:
    """The day under which a line is stored. For a message that arrived late, that is later than the day it was sent."""
    return datetime.fromtimestamp(line.seq // PER_SECOND, zone).date()


@dataclass(frozen=True)
class History:
    transcript: Transcript
    directory: Directory

    def conversations(self, audience: Audience, period: Period = ALWAYS) -> list[Conversation]:
        """The audience's conversations that may have a line in the period."""
        rooms = (self.directory.entries(room, after=period.after, upto=period.upto) for room in sorted(audience.rooms))
        return [entry.conversation for entries in rooms for entry in entries]

    def oldest_first(self, conversations: Iterable[Conversation], period: Period) -> Iterator[Line]:
        read = self.transcript.oldest_first
        each = [read(conversation, after=period.after, upto=period.upto, page=_PAGE) for conversation in conversations]
        return (line for line in heapq.merge(*each, key=_position) if not line.withheld)

    def newest_first(self, conversations: Iterable[Conversation], period: Period) -> Iterator[Line]:
        read = self.transcript.newest_first
        each = [read(conversation, after=period.after, upto=period.upto, page=_PAGE) for conversation in conversations]
        return (line for line in heapq.merge(*each, key=_position, reverse=True) if not line.withheld)


def message_named(text: str) -> re.Match[str] | None:
    """A message's link or id, with the groups `link` and `id`."""
    return _MESSAGE.fullmatch(text.strip("<>()`'\". "))


def find_line(
    message: re.Match[str], conversations: Iterable[Conversation], transcript: Transcript, link: Link
) -> Line | None:
    """The line that `message_named` names, if it is in one of these conversations' chats."""
    for chat in dict.fromkeys(Conversation(each.room, 0, each.persona) for each in conversations):
        line = transcript.with_message_id(chat, int(message["id"]))
        if line and link(line.address).startswith(message["link"] or ""):
            return line
    return None


def _position(line: Line) -> tuple[int, int]:
    """Each topic numbers its own lines, so within one second only the message ids tell the order across topics."""
    return line.seq // PER_SECOND, line.message_id
