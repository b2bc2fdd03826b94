"""Slow work that is kept off the reply path. As in the inbox, a table item holds the job and the queue a pointer."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel

from sol.aws import keys, kinds
from sol.aws.errors import StorageError
from sol.aws.queue import Queue
from sol.aws.table import Item, Key, WorkTable, batched
from sol.aws.telemetry import correlation, count, describe, logger
from sol.domain.clock import HOUR, Clock
from sol.inbox.inbox import KEEP_UNFINISHED

KEYS_PER_JOB = 200
ERASE_LANE = "erase"
REVISE_LANE = "revise"
WHOLE_LANE = "~"
"""Sorts after every job of a lane."""
CRASHES_OF_A_RETRACTION = 12
"""The spare crashes of a job that takes words back. It is long, and to give up is to leave the words."""


class Job(BaseModel):
    """It is stored as JSON, and must hold ids alone: erasure does not look into it."""

    kind: str
    """A subclass gives this a default, which is the name that it is stored under, and its lane unless one is given."""
    must_be_queued: ClassVar[bool] = False
    """Whether `add` raises if the queue refuses it. Otherwise it waits for the next job of its lane."""
    spare_crashes: ClassVar[int] = 0
    """How many more attempts than usual it gets, as long as each of those dies with its process and raises nothing."""


class IndexJob(Job):
    """Make the index match these archive items, present or gone."""

    kind: Literal["index"] = "index"
    keys: list[Key]


class ExtractJob(Job):
    """Draw an episode and facts from a turn: people's lines, and last the answer."""

    kind: Literal["reflect"] = "reflect"
    lines: list[Key]


class ReviseJob(Job):
    """Redo what was drawn from a line that has been edited."""

    spare_crashes = CRASHES_OF_A_RETRACTION

    kind: Literal["revise"] = "revise"
    line: Key
    gone: list[str] = []
    """The hashes of the words that the edit took out."""
    only_quotes: bool = False
    """Set if the line, or another item, changed while an answer that quotes it was being written."""


class FollowJob(Job):
    """Follow words that were taken out of what Sol had written, into whatever was drawn from that."""

    spare_crashes = CRASHES_OF_A_RETRACTION

    kind: Literal["follow"] = "follow"
    room: int
    changed: list[Key]
    removed: bool
    hashes: list[str]


class RepairJob(Job):
    """Drop the damaged part of a room's index, and index again what was in it."""

    kind: Literal["repair"] = "repair"
    room: int


class SweepJob(Job):
    """Drop from a room's index whatever the archive no longer holds. It follows an erasure."""

    kind: Literal["sweep"] = "sweep"
    room: int
    lines: bool = True
    """False if the index of authors has named every line that the erasure concerns, and only memories are left."""


def enqueue_job(queue: Queue, key: Key) -> None:
    queue.send(kinds.MEMORY_JOB.name_in(key), {"pk": key.pk, "sk": key.sk})


def is_erasure(key: Key) -> bool:
    return kinds.MEMORY_JOB.holds(key) and keys.lane_of_job(key) == ERASE_LANE


def takes_words_back(key: Key) -> bool:
    """Whether this is the job of an erasure, an edit or a deletion."""
    return kinds.MEMORY_JOB.holds(key) and keys.lane_of_job(key) in (ERASE_LANE, REVISE_LANE, "delete")


@dataclass(frozen=True)
class MemoryJobs:
    work: WorkTable
    queue: Annotated[Queue, "memory"]
    clock: Clock

    def index(self, room: int, changed: Iterable[Key], *, lane: str = "index") -> None:
        for batch in batched(changed, KEYS_PER_JOB):
            self.add(room, IndexJob(keys=batch), lane=lane)

    def add(self, room: int, job: Job, *, lane: str = "") -> None:
        key = self.store(room, job, lane=lane)
        try:
            enqueue_job(self.queue, key)
        except StorageError as error:
            if job.must_be_queued:
                raise
            # That must not cost a reply. The lane's next job takes this one along.
            count("Errors")
            logger.error("memory job stored but not queued", lane=key.pk, error=describe(error))

    def store(self, room: int, job: Job, *, lane: str = "") -> Key:
        """Store a job without a queue message, for its lane's next job to take along."""
        # A room's jobs of one lane run in order. Indexing has its own, so that it never waits for a model.
        key = keys.memory_job(lane or job.kind, room, self.clock(), uuid.uuid4().hex[:8])
        self.work.put(key, self._fields(job))
        return key

    def add_after(self, last: Key, job: Job) -> None:
        """Queue a job right behind another in its lane."""
        self.work.put(key := Key(last.pk, f"{last.sk}+"), self._fields(job))
        enqueue_job(self.queue, key)

    def add_once(self, room: int, job: Job, cause_at: float, *, lane: str = "", name: str = "timer") -> None:
        """Queue a job, and store it unless it is still waiting. A timer can call this in every run."""
        key = keys.memory_job(lane or job.kind, room, cause_at, name)
        self.work.update(key, defaults=self._fields(job))
        enqueue_job(self.queue, key)

    def repair(self, rooms: Iterable[int]) -> None:
        """All who meet the same damage within an hour share one job."""
        for room in rooms:
            self.add_once(room, RepairJob(room=room), self.clock() // HOUR * HOUR)

    def _fields(self, job: Job) -> Item:
        return {"chore": job.model_dump_json(), "expires": int(self.clock() + KEEP_UNFINISHED), **correlation()}
