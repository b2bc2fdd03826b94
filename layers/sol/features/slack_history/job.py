"""A backfill's stored progress, and how it ends."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from sol.agent.audit import AuditEntry, AuditLog, AuditOutcome
from sol.inbox.deferred import DeferredReply
from sol.inbox.inbox import Inbox
from sol.jobs.queue import Job, MemoryJobs


class BackfillJob(Job):
    """Read a channel's pages from the newest to the oldest, and after each page its threads."""

    kind: Literal["slack-backfill"] = "slack-backfill"
    room: int
    admin: int
    asked_at: float
    ticket: DeferredReply
    cursor: str | None = ""
    """Slack's cursor for the channel's next page, or None after the last."""
    threads: list[str] = Field([])
    """The `ts` of each thread that the last page has left to read."""
    thread_cursor: str = ""
    """The cursor within the first of those."""
    added: int = 0
    known: int = 0
    erased: int = 0
    run: int = 0
    """Counts the jobs that have handed this work on."""
    not_before: float = 0

    @property
    def is_done(self) -> bool:
        return self.cursor is None and not self.threads


@dataclass(frozen=True)
class Backfills:
    jobs: MemoryJobs
    inbox: Inbox
    audit: AuditLog

    def start(self, job: BackfillJob) -> None:
        self._note(job, "started")
        self._queue(job)

    def hand_on(self, job: BackfillJob, not_before: float = 0) -> None:
        """Leave the rest to a new job, since a queue message that lives for hours sets off an alarm."""
        self._queue(job.model_copy(update={"run": job.run + 1, "not_before": not_before}))

    def finish(self, job: BackfillJob) -> None:
        erased = f", {job.erased:,} left out as erased" if job.erased else ""
        self._end(
            job, "done", f"i have read this channel's past: {job.added:,} added, {job.known:,} already there{erased}."
        )

    def fail(self, job: BackfillJob, cause: str) -> None:
        kept = f"the {job.added:,} messages added so far stay, and /backfill adds the rest"
        self._end(job, "failed", f"i stopped reading this channel's past: {cause}. {kept}.")

    def _queue(self, job: BackfillJob) -> None:
        # Its key is fixed, so a retry of whatever queues it starts no second chain of jobs.
        self.jobs.add_once(job.room, job, job.asked_at, name=f"{job.admin}.{job.run:07d}")

    def _end(self, job: BackfillJob, outcome: AuditOutcome, notice: str) -> None:
        self._note(job, outcome)
        job.ticket.send(self.inbox, notice)

    def _note(self, job: BackfillJob, outcome: AuditOutcome) -> None:
        persona, where = job.ticket.to.persona, job.ticket.conversation
        self.audit.write(AuditEntry(job.asked_at, "backfill", job.admin, persona, "backfill", where, outcome))
