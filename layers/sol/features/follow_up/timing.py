"""When someone is at work, and when they are to be asked about a commitment or a question. Pure."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from sol.conversation.history import midnight
from sol.features.team.records import TeamRecord
from sol.memory.store import short_id

MOST_NUDGES = 2
REPEAT_AFTER_DAYS = 3
GIVE_UP_DAYS = 30
"""What fell due longer ago than this is no longer asked about."""


@dataclass(frozen=True)
class WorkingTime:
    zone: tzinfo
    hours: tuple[int, int]
    weekdays: Collection[int]
    away: Sequence[tuple[date, date]] = ()
    """The first and last day of each absence."""

    def day_of(self, at: float) -> date:
        return datetime.fromtimestamp(at, self.zone).date()

    def start_of(self, day: date, days_later: int = 0) -> float:
        return midnight(day + timedelta(days=days_later), self.zone)

    def is_away_on(self, day: date) -> bool:
        return any(first <= day <= last for first, last in self.away)

    def is_like(self, other: "WorkingTime", at: float) -> bool:
        """Whether both have the same hours on the same clock at this time."""
        mine, theirs = (datetime.fromtimestamp(at, each.zone).utcoffset() for each in (self, other))
        return (self.hours, mine) == (other.hours, theirs)

    def next(self, at: float) -> float:
        """The first moment at work from `at` on."""
        day = self.day_of(at)
        while day.weekday() not in self.weekdays or self.is_away_on(day) or at >= self._hour(day, self.hours[1]):
            day = max([day, *(last for first, last in self.away if first <= day <= last)]) + timedelta(days=1)
        return max(at, self._hour(day, self.hours[0]))

    def a_working_day_after(self, at: float) -> float:
        start = datetime.fromtimestamp(self.next(at), self.zone)
        day = self.day_of(self.next(self.start_of(start.date(), 1)))
        return datetime.combine(day, start.time(), self.zone).timestamp()

    def previous_day(self, at: float) -> date:
        """The last working day before that of `at`."""
        earlier = (self.day_of(at) - timedelta(days=n) for n in range(1, 8))
        return next(day for day in earlier if day.weekday() in self.weekdays)

    def _hour(self, day: date, hour: int) -> float:
        return (datetime.combine(day, time(), self.zone) + timedelta(hours=hour)).timestamp()


@dataclass(frozen=True)
class Asked:
    """One nudge about one record."""

    at: int
    due: str
    """The record's day then, or ""."""
    in_group: bool = False


NudgeHistory = Mapping[str, Sequence[Asked]]
"""By the records' ids."""


def asked_about(record: TeamRecord, history: NudgeHistory) -> list[Asked]:
    """A correction is a new record, so the earlier ones of its chain count too."""
    return [each for key in (record.key, *record.replaces) for each in history.get(short_id(key), ())]


def earliest_due(now: float) -> date:
    """Nothing that was due or asked before this day is still asked about, in any zone and with any working week."""
    return datetime.fromtimestamp(now, UTC).date() - timedelta(days=GIVE_UP_DAYS + 21)


def ready_at(record: TeamRecord, history: NudgeHistory, work: WorkingTime, now: float) -> float | None:
    """From when on its owner may be asked about a record, at work or not. None if they are not to be."""
    if not record.is_to_do or not (record.due or record.kind == "question"):
        return None
    due_at = work.start_of(record.due) if record.due else work.a_working_day_after(record.at)
    # What was overdue when old history was imported has most likely been dealt with, in talk that Sol never saw.
    if work.day_of(due_at) < work.day_of(now) - timedelta(days=GIVE_UP_DAYS) or (
        record.is_imported and not 0 < record.noted_at < due_at
    ):
        return None
    asked = asked_about(record, history)
    if not any(each.due == str(record.due or "") for each in asked):
        return max(due_at, work.start_of(work.day_of(record.at), 1))  # Never on the day on which it was said.
    last = work.day_of(max(each.at for each in asked))
    return work.start_of(last, REPEAT_AFTER_DAYS) if len(asked) < MOST_NUDGES else None
