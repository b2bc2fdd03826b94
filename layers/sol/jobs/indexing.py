"""The handlers of the jobs that keep the search index in step with the archive."""

from collections.abc import Sequence
from itertools import groupby

from sol.aws import keys
from sol.aws.table import Key
from sol.aws.telemetry import count, logger
from sol.jobs.queue import KEYS_PER_JOB, IndexJob, MemoryJobs, RepairJob, SweepJob, is_erasure
from sol.jobs.worker import JobAttempt, kind_of_job
from sol.models.errors import NoAnswer
from sol.search.indexer import Indexer, IndexListener

INDEX_SECONDS = 60
EMBED_LANE = "embed"
ERASED_AT_ONCE = 5000
"""An erasure's keys are spread over the whole index, so each write rewrites much of it. They share as few as fit."""
ERASE_SECONDS = 180


async def index_changes(
    job: IndexJob, attempt: JobAttempt, indexer: Indexer, jobs: MemoryJobs, listeners: Sequence[IndexListener]
) -> None:
    """The index jobs right behind this one share its write."""
    changed, most = list(job.keys), KEYS_PER_JOB
    # After a failed attempt it takes less, in case that one ran out of time or memory.
    if is_erasure(attempt.key) and "attempts" not in (attempt.work.get(attempt.key) or {}):
        most = ERASED_AT_ONCE
    for item in attempt.behind:
        if len(changed) >= most or kind_of_job(item) != job.kind:
            break
        changed += IndexJob.model_validate_json(item["chore"]).keys
        attempt.also_done.append(Key.of(item))
    await _sync(list(dict.fromkeys(changed)), attempt, indexer, jobs, listeners)


async def repair_index(job: RepairJob, attempt: JobAttempt, indexer: Indexer, jobs: MemoryJobs) -> None:
    count("Errors")
    missing = indexer.repair(job.room)
    logger.error("the index was damaged, and is being rebuilt", room=job.room, documents=len(missing))
    jobs.index(job.room, missing, lane="rebuild")


async def sweep_index(job: SweepJob, attempt: JobAttempt, indexer: Indexer, jobs: MemoryJobs) -> None:
    deadline = attempt.deadline.within(attempt.deadline.remaining / 2)
    if stale := await indexer.orphans(job.room, deadline, lines=job.lines):
        await _sync(stale, attempt, indexer, jobs)


async def _sync(
    changed: list[Key], attempt: JobAttempt, indexer: Indexer, jobs: MemoryJobs, listeners: Sequence[IndexListener] = ()
) -> None:
    if keys.lane_of_job(attempt.key) == EMBED_LANE:
        return await indexer.sync(changed, attempt.deadline, listeners)
    seconds = ERASE_SECONDS if is_erasure(attempt.key) else INDEX_SECONDS
    try:
        await indexer.sync(changed, attempt.deadline.within(seconds), listeners)
    except NoAnswer:
        # The keywords are in. Waiting here for the vectors would keep newer messages out of the index.
        for room, group in groupby(changed, key=keys.room_of):
            jobs.index(room, group, lane=EMBED_LANE)
