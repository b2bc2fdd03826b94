"""Keeps the index of authors caught up in the background, so that an erasure has little to read first.

After an upgrade, this is the migration that builds the index.
"""

from collections.abc import Iterable
from typing import Literal

from sol.conversation.authors import Authors
from sol.conversation.directory import Directory, DirectoryEntry
from sol.domain.clock import DAY, Clock
from sol.domain.ids import Conversation
from sol.jobs.queue import Job, MemoryJobs, SweepJob
from sol.jobs.worker import JobAttempt

PAGE_SECONDS = 60
"""With less time left than this, the next page of lines waits for a new invocation."""


class AuthorsJob(Job):
    """Catch up the index of authors for one conversation."""

    kind: Literal["authors"] = "authors"
    conversation: str


def start_author_checks(entries: Iterable[DirectoryEntry], jobs: MemoryJobs, now: float) -> None:
    """Queue a job for each group's conversation that has never had one, and then one a day while it is active."""
    for entry in (each for each in entries if not each.conversation.private):
        conversation, checked_at = entry.conversation, entry.authors_checked_at
        if not checked_at or (entry.active_at > checked_at and now - checked_at >= DAY):
            job = AuthorsJob(conversation=conversation.key)
            jobs.add_once(conversation.room, job, now // DAY * DAY, name=str(conversation.topic))


async def check_authors(
    job: AuthorsJob, attempt: JobAttempt, authors: Authors, directory: Directory, jobs: MemoryJobs, clock: Clock
) -> bool:
    conversation, began = Conversation.from_key(job.conversation), clock()
    for _ in authors.catch_up(conversation):
        attempt.note_progress()
        if attempt.deadline.remaining < PAGE_SECONDS:
            return False
    if authors.mark(conversation).unswept:
        jobs.add(conversation.room, SweepJob(room=conversation.room))
        authors.note_swept(conversation)
    directory.mark_authors_checked(conversation, began)
    return True
