"""Lanes of memory jobs that wait for budget. They have no queue message meanwhile, and the timer queues them again."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from boto3.dynamodb.conditions import Attr

from sol.aws import keys, kinds
from sol.aws.queue import Queue
from sol.aws.table import ConditionFailed, Item, Key, WorkTable
from sol.budget.ledger import Ledger
from sol.jobs.queue import WHOLE_LANE, enqueue_job


@dataclass(frozen=True)
class Backlog:
    work: WorkTable
    queue: Annotated[Queue, "memory"]
    ledger: Ledger

    @property
    def terms(self) -> str:
        return self.ledger.terms

    def park(self, job: Key, terms: str) -> None:
        """Set a job aside until the budget's `terms` change. This does not count as an attempt."""
        self.work.update(keys.BACKLOG, {job.pk: terms})
        self.work.update(job, {"parked": terms, "attempts": None})

    def holds(self, job: Item) -> bool:
        return job.get("parked") == self.terms

    def wake(self) -> None:
        for lane, terms in (self.work.get(keys.BACKLOG) or {}).items():
            if kinds.MEMORY_JOB.holds(Key(lane)) and terms != self.terms:
                enqueue_job(self.queue, Key(lane, WHOLE_LANE))
                with suppress(ConditionFailed):
                    self.work.update(keys.BACKLOG, {lane: None}, when=Attr(lane).eq(terms))
