"""When records and digests are made from live talk, and when records are drawn again.

Records are drawn in batches: after enough lines, when talk pauses, and before a summary. A day's digest is written
when the day is over. All of it runs behind the memory queue, one job at a time for each room.
"""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from itertools import islice

from sol.aws import keys
from sol.aws.table import WorkTable
from sol.conversation.directory import Directory, DirectoryEntry
from sol.conversation.history import Period, day_of, midnight
from sol.conversation.listener import TranscriptListener
from sol.conversation.transcript import Line, Transcript
from sol.domain.clock import DAY, HOUR, MINUTE, Clock, Deadline
from sol.features.team.digests import DigestWriter
from sol.features.team.extractor import MAX_BATCH_LINES, RecordExtractor
from sol.features.team.jobs import DigestJob, LearnJob, RelearnJob
from sol.features.team.owners import LateOwners
from sol.features.team.prompt import can_be_a_source
from sol.features.team.records import TeamRecords
from sol.features.team.repair import RecordRepair
from sol.jobs.queue import MemoryJobs
from sol.jobs.worker import JobAttempt

BATCH_LINES = 30
"""This many lines start a batch without a pause. Each such number of lines also earns a room one more call that day."""
FREE_CALLS = 4
"""The calls that a room gets in a day, however little is said."""
PAUSE_SECONDS = 10 * MINUTE
LONG_PAUSE_SECONDS = 2 * HOUR
"""After this, lines are read even if the room has had its calls."""
CALL_SECONDS = 100
"""With less time left than this, the next batch waits for a new invocation."""


def is_due(*, waiting: int, quiet_seconds: float, calls_today: int, lines_today: int) -> bool:
    """Whether to spend a model call on the `waiting` lines now."""
    if quiet_seconds >= LONG_PAUSE_SECONDS:
        return True
    earned = max(FREE_CALLS, (lines_today + waiting) // BATCH_LINES)
    return calls_today < earned and (waiting >= BATCH_LINES or quiet_seconds >= PAUSE_SECONDS)


def start_learning(entries: Iterable[DirectoryEntry], jobs: MemoryJobs, zone: tzinfo, now: float) -> None:
    """Queue a job for each room whose talk has paused, or whose day has ended. The timer calls this."""
    today = midnight(datetime.fromtimestamp(now, zone).date(), zone)
    due = {
        entry.conversation.room: entry.active_at
        for entry in entries
        if (_is_unlearned(entry) and now - entry.active_at >= PAUSE_SECONDS) or _is_undigested(entry, today)
    }
    for room, active_at in due.items():
        jobs.add_once(room, LearnJob(room=room), active_at)


def read_later(jobs: MemoryJobs, room: int, lines: Sequence[Line]) -> None:
    """Queue lines that got no usable reply. Their job is retried and then dead-lettered, while later talk goes on."""
    if lines:
        jobs.add(room, RelearnJob(room=room, lines=[line.key for line in lines]))


@dataclass(frozen=True)
class LearningTrigger(TranscriptListener):
    jobs: MemoryJobs

    def counted(self, entry: DirectoryEntry, messages: int) -> None:
        if entry.heard // BATCH_LINES > (entry.heard - messages) // BATCH_LINES:
            self.jobs.add(room := entry.conversation.room, LearnJob(room=room))

    def summarising(self, room: int) -> None:
        """What leaves the prompt must be in the team's record by the next turn."""
        self.jobs.add(room, LearnJob(room=room, now=True))


@dataclass(frozen=True)
class Learner:
    work: WorkTable
    directory: Directory
    transcript: Transcript
    records: TeamRecords
    repair: RecordRepair
    extractor: RecordExtractor
    owners: LateOwners
    jobs: MemoryJobs
    zone: tzinfo
    clock: Clock

    async def learn(self, job: LearnJob, deadline: Deadline) -> bool:
        """Draw records from a room's new lines, if that is due. Returns False if time ran out."""
        now = self.clock()
        today = datetime.fromtimestamp(now, self.zone).date()
        self._start_digests(job.room, today)
        counters = keys.learning_calls(job.room, today)
        while True:
            entries = list(filter(_is_unlearned, self.directory.current(job.room)))
            waiting = list(islice(self._unlearned_lines(entries), MAX_BATCH_LINES + 1))
            if not (batch := self.extractor.first_batch(waiting)):
                break
            spent, sources = self.work.get(counters) or {}, sum(map(can_be_a_source, batch))
            due = is_due(
                waiting=sources,
                quiet_seconds=now - min(entry.active_at for entry in entries),
                calls_today=spent.get("calls", 0),
                lines_today=spent.get("lines", 0),
            )
            if not (job.now or due or len(waiting) > len(batch)):
                return True
            self.owners.match(job.room)
            stored, unread = await self.extractor.extract_in_parts(batch, deadline)
            self.jobs.index(job.room, stored)
            read_later(self.jobs, job.room, unread)
            for conversation, seq in {line.conversation: line.seq for line in batch}.items():
                self.directory.mark_learned(conversation, seq=seq)
            used = {"calls": 1 if sources else 0, "lines": sources}
            self.work.update(counters, {"expires": int(now + 2 * DAY)}, add=used)
            if deadline.remaining < CALL_SECONDS:
                return False
        for entry in entries:
            # A conversation is marked as active just before its lines are stored, so the last minute is not settled.
            self.directory.mark_learned(entry.conversation, at=min(entry.active_at, now - MINUTE))
        return True

    async def relearn(self, job: RelearnJob, deadline: Deadline) -> None:
        self.records.remove(job.stale)
        lines = sorted(self.transcript.get_many(job.lines), key=lambda line: line.seq)
        while batch := self.extractor.first_batch(lines):
            self.jobs.index(job.room, await self.extractor.extract(batch, deadline, again=True))
            lines = lines[len(batch) :]
        self.repair.settle(job.blanks)
        self.jobs.index(job.room, [*job.stale, *job.blanks])

    def _unlearned_lines(self, entries: Sequence[DirectoryEntry]) -> Iterator[Line]:
        each = [self.transcript.oldest_first(entry.conversation, after=entry.learned) for entry in entries]
        return heapq.merge(*each, key=lambda line: line.seq)

    def _start_digests(self, room: int, today: date) -> None:
        until = midnight(today, self.zone)
        entries = [entry for entry in self.directory.current(room) if _is_undigested(entry, until)]
        for day in sorted({day for entry in entries for day in self._days_with_lines(entry, today)}):
            self.jobs.add(room, DigestJob(room=room, day=day))
        for entry in entries:
            self.directory.mark_digested(entry.conversation, until)

    def _days_with_lines(self, entry: DirectoryEntry, today: date) -> Iterator[date]:
        day = datetime.fromtimestamp(entry.digested_at, self.zone).date()
        while day < today:
            period = Period(midnight(day, self.zone), midnight(today, self.zone))
            lines = self.transcript.oldest_first(entry.conversation, after=period.after, upto=period.upto, page=1)
            if not (first := next(lines, None)):
                return
            yield day_of(first, self.zone)
            day = day_of(first, self.zone) + timedelta(days=1)


async def learn(job: LearnJob, attempt: JobAttempt, learner: Learner) -> bool:
    if not (finished := await learner.learn(job, attempt.deadline)):
        attempt.note_progress()
    return finished


async def relearn(job: RelearnJob, attempt: JobAttempt, learner: Learner) -> None:
    await learner.relearn(job, attempt.deadline)


async def write_digest(job: DigestJob, attempt: JobAttempt, writer: DigestWriter) -> None:
    await writer.write(job.room, job.day, attempt.deadline)


def _is_unlearned(entry: DirectoryEntry) -> bool:
    return entry.learn_from is not None and entry.active_at > entry.learned_at


def _is_undigested(entry: DirectoryEntry, today: float) -> bool:
    return entry.learn_from is not None and entry.digested_at < min(entry.active_at, today)
