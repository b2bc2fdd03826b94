"""/backfill and its job. Slack's client is imported late, so that a deployment without Slack is spared that."""

from sol.aws.table import ArchiveTable
from sol.channels.router import ChannelRouter
from sol.channels.slack.ids import NAME
from sol.channels.wire import Unusable
from sol.commands.call import CommandCall
from sol.conversation.access import Access
from sol.domain.errors import Defer, OperatorError, Undeliverable
from sol.features.slack_history.job import BackfillJob, Backfills
from sol.jobs.queue import MemoryJobs
from sol.jobs.worker import JobAttempt
from sol.wiring.feature import Feature

PAGE_SECONDS = 90
"""With less time left than this, the next page waits for a new invocation."""


async def backfill(call: CommandCall, access: Access, backfills: Backfills) -> str:
    """Read what was said in this channel before Sol joined (admins)"""
    if call.channel != NAME or call.conversation.private:
        return "that works only in a Slack channel. for other history, an operator can run `sol import`."
    if not (call.person and access.is_admin(call.person)):
        return "only an admin can have me read this channel's past."
    if call.argument:
        return "/backfill takes nothing after it. it reads all of this channel's past."
    backfills.start(
        BackfillJob(room=call.conversation.room, admin=call.person, asked_at=call.received, ticket=call.later)
    )
    return "i'm reading this channel's past into my archive, and will say here when that is done."


async def run_backfill(
    job: BackfillJob,
    attempt: JobAttempt,
    access: Access,
    backfills: Backfills,
    channels: ChannelRouter,
    archive: ArchiveTable,
    jobs: MemoryJobs,
) -> None:
    from sol.features.slack_history.reading import PageReader

    if (wait := job.not_before - access.clock()) > 0:
        raise Defer(wait, "Slack's rate limit")
    reader = PageReader(channels, access.aliases, archive, jobs)
    while not job.is_done:
        if not access.lists(job.room):
            return backfills.fail(job, "i no longer work in this channel")
        if not access.is_admin(job.admin):
            return backfills.fail(job, "whoever asked for it is no longer an admin")
        try:
            job = await reader.read_next(job)
        except Defer as limit:
            return backfills.hand_on(job, access.clock() + limit.seconds)
        except (OperatorError, Undeliverable) as error:
            return backfills.fail(job, str(error))
        except Unusable as error:
            return backfills.fail(job, f"Slack sent a message with {error}")
        attempt.note_progress(job)
        if attempt.deadline.remaining < PAGE_SECONDS and not job.is_done:
            return backfills.hand_on(job)
    return backfills.finish(job)


def report_failure(job: BackfillJob, backfills: Backfills) -> None:
    backfills.fail(job, "Slack or my own storage kept failing")


FEATURE = Feature(
    commands={"backfill": backfill},
    only_on=NAME,
    jobs={BackfillJob: run_backfill},
    failed_jobs={BackfillJob: report_failure},
)
