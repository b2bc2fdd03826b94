"""Files away the threads that have gone quiet.

On some services every thread is a conversation, and a team starts thousands in a year. The timer and most other work
look only at the current ones, and a read of history only at those that reach into its period.
"""

from collections.abc import Iterable
from typing import Literal

from sol.conversation.directory import Directory, DirectoryEntry
from sol.conversation.transcript import Transcript
from sol.domain.clock import DAY, Clock
from sol.inbox.inbox import KEEP_UNFINISHED
from sol.jobs.queue import Job, MemoryJobs
from sol.jobs.worker import JobAttempt

FILED_AFTER = KEEP_UNFINISHED
"""From when a thread is seen to be quiet. By then none of its turns or tasks is stored any more."""
_SPARE_SECONDS = 30


class FileThreadsJob(Job):
    kind: Literal["file-threads"] = "file-threads"
    room: int


def start_filing(entries: Iterable[DirectoryEntry], jobs: MemoryJobs, now: float) -> None:
    """Queue a job for each room with a thread that is due. The timer calls this."""
    for room in {entry.conversation.room for entry in entries if _is_due(entry, now)}:
        jobs.add_once(room, FileThreadsJob(room=room), 0)


async def file_threads(
    job: FileThreadsJob, attempt: JobAttempt, directory: Directory, transcript: Transcript, clock: Clock
) -> None:
    """What there is no time for is left to the timer's next job."""
    for entry in directory.current(job.room):
        if attempt.deadline.remaining < _SPARE_SECONDS:
            return
        if not _is_due(entry, clock()):
            continue
        if entry.quiet_since:
            first = next(transcript.oldest_first(entry.conversation, page=1), None)
            directory.file(entry, first.seq if first else 0, transcript.last_seq(entry.conversation))
        else:
            directory.note_quiet(entry, clock())


def _is_due(entry: DirectoryEntry, now: float) -> bool:
    """Whether to note that a thread is quiet, or to file it. An import's lines leave no time of their own."""
    today = now // DAY * DAY  # So that a room gets one job a day.
    waited = entry.quiet_since + FILED_AFTER if entry.quiet_since else entry.active_at + DAY
    return entry.can_be_filed and waited <= today
