"""Reviews a room's open work: finds whose nudge is due, has the talk since read first, and says when to look again."""

import asyncio
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass

from sol.aws.table import Key
from sol.config.follow_up import FollowUpSettings
from sol.conversation.access import Access
from sol.conversation.directory import DirectoryEntry
from sol.domain.audience import Audience
from sol.domain.clock import DAY, MINUTE, Clock
from sol.features.follow_up.colleagues import Colleagues
from sol.features.follow_up.nudges import NudgeDue
from sol.features.follow_up.timing import earliest_due, ready_at
from sol.features.team.jobs import LearnJob, ReviewJob
from sol.features.team.learning import Learner
from sol.features.team.records import TeamRecord, TeamRecords
from sol.jobs.agenda import Agenda
from sol.jobs.queue import MemoryJobs
from sol.jobs.worker import JobAttempt

AGAIN_SECONDS = 10 * MINUTE
"""After a nudge has been queued, the next review finds out whether it went."""
LONGEST_WAIT = DAY
"""While anything may yet be asked about. Meanwhile a zone, an absence or a membership may have changed."""


def start_first_reviews(entries: Iterable[DirectoryEntry], jobs: MemoryJobs, on_the_agenda: Set[Key]) -> None:
    """Queue a review of each room that has never had one, as after an upgrade. The timer calls this."""
    for room in {entry.conversation.room for entry in entries if entry.active_at}:
        if (job := ReviewJob(room=room)).key not in on_the_agenda:
            jobs.add_once(room, job, 0, lane=job.lane)


@dataclass(frozen=True)
class Reviewer:
    records: TeamRecords
    colleagues: Colleagues
    access: Access
    settings: FollowUpSettings
    clock: Clock

    async def next_nudges(self, room: int) -> dict[int, float]:
        """When to look again for each owner who has anything left to be asked about. That is now, if a nudge is due."""
        owned: dict[int, list[TeamRecord]] = {}
        for record in await asyncio.to_thread(
            self.records.due_since, Audience.within(room), earliest_due(self.clock())
        ):
            if record.owner and record.owner.id:
                owned.setdefault(record.owner.id, []).append(record)
        times = {person: await self._next_nudge(person, room, theirs) for person, theirs in owned.items()}
        return {person: at for person, at in times.items() if at is not None}

    async def _next_nudge(self, person: int, room: int, theirs: Sequence[TeamRecord]) -> float | None:
        now, choices = self.clock(), self.colleagues.choices(person)
        work = self.colleagues.working_time(person, choices)
        if not (times := [*filter(None, (ready_at(each, choices.history, work, now) for each in theirs))]):
            return None
        if not (self.settings.nudges and choices.nudges) or (room > 0 and room != person):
            return now + LONGEST_WAIT
        if (at := work.next(max(now, min(times), work.start_of(work.day_of(choices.nudged_at), 1)))) > now:
            return at
        if not await (self.access.may_dm(person) if room > 0 else self.access.belongs(person, room)):
            return now + LONGEST_WAIT
        return (await self.colleagues.with_absences(person, work)).next(now)


async def review(job: ReviewJob, attempt: JobAttempt, reviewer: Reviewer, learner: Learner, agenda: Agenda) -> bool:
    """It runs in the lane in which the room's talk is read, so no two jobs read the same lines."""
    clock, revision, read_at = reviewer.clock, agenda.revision(job), 0.0
    times = await reviewer.next_nudges(job.room)
    if any(at <= clock() for at in times.values()):
        read_at = clock()
        if not await learner.learn(LearnJob(room=job.room, now=True), attempt.deadline):
            attempt.note_progress()
            return False
        revision, times = agenda.revision(job), await reviewer.next_nudges(job.room)
    now = clock()
    for person in (each for each, at in times.items() if read_at and at <= now):
        dm = reviewer.colleagues.dm(person)
        reviewer.colleagues.deliver(dm, dm.persona, NudgeDue(read_at), f"nudge{abs(job.room)}", int(now))
    again = (now + AGAIN_SECONDS if at <= now else min(at, now + LONGEST_WAIT) for at in times.values())
    agenda.set_unless_changed(job, min(again, default=None), revision)
    return True
