"""Runs the memory jobs, a lane at a time, with the handlers that the features declare."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Annotated

from sol.aws.errors import StorageError
from sol.aws.queue import Queue
from sol.aws.table import Item, Key, Table, WorkTable
from sol.aws.telemetry import CORRELATION, count, describe, following, logger
from sol.conversation.erasures import Erasures
from sol.domain.clock import HOUR, Clock, Deadline
from sol.domain.errors import Defer, OutOfDate, Unreachable
from sol.jobs.backlog import Backlog
from sol.jobs.erasure_watch import watching_erasures
from sol.jobs.queue import (
    IndexJob,
    Job,
    MemoryJobs,
    enqueue_job,
)
from sol.models.errors import NoAnswer
from sol.search.engine import EngineFailed, IndexDamaged
from sol.wiring.container import Container
from sol.wiring.feature import Features

RETRY_SECONDS = (2, 10, 30, 120, 600)
MAX_ATTEMPTS = len(RETRY_SECONDS) + 1
PATIENCE = 2 * HOUR
"""How long a job waits out an outage before its attempts count. It may have erased words to remove."""
SPARE_SECONDS = 20


JobHandler = Callable[..., Awaitable[bool | None]]
"""Takes the job, its `JobAttempt`, and then what it needs, by type. It returns False if it must be run again.

To be run again only after a while, it raises Defer.
"""


@dataclass(frozen=True)
class JobAttempt:
    key: Key
    deadline: Deadline
    behind: Sequence[Item]
    """The next jobs of its lane, as they are stored."""
    work: Table
    also_done: list[Key] = field(default_factory=list)
    """The keys of later jobs that this attempt has finished too. The worker deletes them."""

    def note_progress(self, rest: Job | None = None) -> None:
        """Reset the count of attempts, since this one got further. `rest` replaces the stored job."""
        fields: Item = {"chore": rest.model_dump_json()} if rest else {}
        self.work.update(self.key, fields | {"attempts": None, "failing_since": None})


def kind_of_job(item: Item) -> str:
    return str(json.loads(item["chore"])["kind"])


@dataclass(frozen=True)
class MemoryWorker:
    work: WorkTable
    dead_letters: Annotated[Queue, "memory-dead"]
    features: Features
    container: Container
    jobs: MemoryJobs
    erasures: Erasures
    backlog: Backlog
    clock: Clock

    async def process(self, key: Key, deadline: Deadline, *, redelivered: bool) -> float | None:
        """Work through a lane up to and including this job. None when it is over, else the seconds to wait.

        An attempt is counted before it starts, so that one which crashes counts too. A queue message's first delivery
        is spared that write, and counted only if it raises.
        """
        deadline = Deadline(deadline.at - SPARE_SECONDS)
        while (lane := self._waiting(key)) and lane[0]["sk"] <= key.sk:
            if self.backlog.holds(lane[0]):
                break
            first, terms = Key.of(lane[0]), self.backlog.terms
            counted = redelivered or "attempts" in lane[0]
            attempts = self.work.update(first, add={"attempts": 1})["attempts"] if counted else 1
            if attempts > MAX_ATTEMPTS and attempts > self._last_attempt(lane[0]):
                with following(lane[0].get(CORRELATION)):
                    self._give_up(lane[0])
                continue
            with following(lane[0].get(CORRELATION)):
                try:
                    with watching_erasures(self.erasures):
                        done = await self._run(lane, deadline)
                except OutOfDate:
                    self.work.update(first, {"attempts": None})
                    return 0
                except Defer as wait:
                    self.work.update(first, {"attempts": None})
                    return wait.seconds
                except Exception as error:  # noqa: BLE001 - whatever it was, it is retried and then dead-lettered
                    if isinstance(error, NoAnswer) and error.reason == "budget":
                        self.backlog.park(first, terms)
                        break
                    if isinstance(error, IndexDamaged):
                        self.jobs.repair(error.rooms)
                    logger.warning("memory job failed", lane=key.pk, attempt=attempts, error=describe(error))
                    if _is_outage(error) and (pause := self._outage_pause(first)):
                        return pause
                    if attempts >= MAX_ATTEMPTS:
                        self.work.update(first, {"attempts": self._last_attempt(lane[0])})
                        return 0
                    if not counted:
                        self.work.update(first, {"attempts": attempts})
                    return RETRY_SECONDS[attempts - 1]
            if not done:
                return 0
            self.work.write_many(deletes=done)
            for item in lane[: len(done)]:
                with following(item.get(CORRELATION)):
                    logger.info("memory job done", lane=key.pk)
            if key in done:
                break
        return None

    def _outage_pause(self, job: Key) -> float | None:
        """The seconds to wait, which grow with the outage, or None once attempts count again.

        The outage is timed from the job's first failure since it last got further, however long it had been queued.
        """
        now = self.clock()
        waited = now - self.work.update(job, defaults={"failing_since": now})["failing_since"]
        if waited >= PATIENCE:
            return None
        self.work.update(job, {"attempts": None})
        return min(RETRY_SECONDS[-1], max(RETRY_SECONDS[0], waited / 2))

    def _waiting(self, key: Key) -> list[Item]:
        return list(islice((item for item in self.work.query(key.pk, page=50) if not item.get("failed")), 50))

    def _read(self, item: Item) -> Job:
        classes = {each.model_fields["kind"].default: each for each in self.features.jobs}
        return classes[kind_of_job(item)].model_validate_json(item["chore"])

    def _read_if_known(self, item: Item) -> Job | None:
        try:
            return self._read(item)
        except (KeyError, ValueError):  # Most likely a newer Sol stored it. It must not hold up its lane.
            return None

    def _last_attempt(self, item: Item) -> int:
        job = self._read_if_known(item)
        return MAX_ATTEMPTS + (job.spare_crashes if job else 0)

    async def _run(self, lane: list[Item], deadline: Deadline) -> list[Key]:
        """Run the first job. Returns the keys of those that are done."""
        job, attempt = self._read(lane[0]), JobAttempt(Key.of(lane[0]), deadline, lane[1:], self.work)
        finished = await self.container.call(self.features.jobs[type(job)], job, attempt)
        return [] if finished is False else [attempt.key, *attempt.also_done]

    def _give_up(self, item: Item) -> None:
        enqueue_job(self.dead_letters, Key.of(item))
        job = self._read_if_known(item)
        if job and (instead_of_keeping := self.features.failed_jobs.get(type(job))):
            self.container.call(instead_of_keeping, job)
            self.work.delete(Key.of(item))
        else:
            self.work.update(Key.of(item), {"failed": True, "attempts": None, "failing_since": None})
        count("FailedChores")
        advice = "; run `sol reindex` once the cause is mended" if isinstance(job, IndexJob) else ""
        logger.error(f"gave up on a memory job{advice}", lane=item["pk"], kind=kind_of_job(item))


def _is_outage(error: Exception) -> bool:
    return isinstance(error, EngineFailed | Unreachable) or (isinstance(error, StorageError) and error.is_throttling)
