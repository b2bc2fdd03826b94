"""Lets the remarks of people who are talking to each other wait a moment, so that the judge reads them in one call.

A job does the waiting, so a call on Sol is never held up behind it. Only the lines' numbers are stored meanwhile.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from sol.conversation.group_state import GroupState, GroupStates
from sol.domain.clock import Clock
from sol.domain.errors import Defer
from sol.domain.events import Event
from sol.domain.ids import Account, Conversation
from sol.inbox.inbox import Inbox, InboxRef, entry_id
from sol.jobs.queue import Job, MemoryJobs
from sol.jobs.worker import JobAttempt


class BurstJob(Job):
    """Wait until `due`, and then have the lines that wait in a conversation judged."""

    must_be_queued = True

    kind: Literal["burst"] = "burst"
    conversation: str
    persona: str
    account: int
    due: float


@dataclass(frozen=True)
class BurstEnded(Event):
    """These lines have waited long enough for the judge."""

    persona: str
    lines: tuple[int, ...]
    kind: Literal["burst"] = "burst"


@dataclass(frozen=True)
class Bursts:
    groups: GroupStates
    jobs: MemoryJobs
    clock: Clock

    def keep(self, place: Conversation, me: Account, state: GroupState, lines: Collection[int], seconds: float) -> None:
        """Make these the lines that wait, for at most `seconds`. Only a conversation's own turns may call this."""
        due, now = state.waiting_until, self.clock()
        if lines and due <= now + 1:  # The job may have run already, by a clock that is a little ahead.
            job = BurstJob(conversation=place.key, persona=me.persona, account=me.id, due=(due := now + seconds))
            self.jobs.add(place.room, job)
        self.groups.set_waiting(place, sorted(set(lines)), due)


async def end_burst(job: BurstJob, attempt: JobAttempt, groups: GroupStates, inbox: Inbox, clock: Clock) -> None:
    if (left := job.due - clock()) > 0:
        raise Defer(left, "more may be said")
    place = Conversation.from_key(job.conversation)
    if lines := groups.get(place).waiting:
        ref = InboxRef(place, entry_id(f"{job.account}.burst", int(job.due * 1000)))
        inbox.accept(ref, BurstEnded(job.persona, lines))
