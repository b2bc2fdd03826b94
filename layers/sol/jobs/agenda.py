"""Jobs that are due at a later time. The timer queues them, so nothing runs while they wait."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

from boto3.dynamodb.conditions import Attr

from sol.aws import keys, kinds
from sol.aws.table import ArchiveTable, ConditionFailed, Item, Key
from sol.domain.clock import HOUR
from sol.jobs.queue import Job, MemoryJobs

RETRY_SECONDS = 6 * HOUR
"""An entry that is still due after this long gets a new job, since the first may have been given up."""


class AgendaJob(Job):
    """It is queued at each run of the timer until its handler moves or clears its entry."""

    room: int
    name: str = ""
    """Tells apart a room's jobs of one kind."""
    lane: ClassVar[str] = ""

    @property
    def key(self) -> Key:
        return keys.agenda_entry(self.kind, self.room, self.name)


@dataclass(frozen=True)
class Agenda:
    archive: ArchiveTable

    def set(self, job: AgendaJob, at: float | None) -> None:
        """Make a job due at a time. With None it keeps its entry, and is not due until it is set again."""
        self.archive.update(job.key, _fields(job, at), add={"revision": 1})

    def amend(self, job: AgendaJob, fields: Item, at: float) -> Item:
        """Set fields of a job's entry, and return it. An entry that is new is due at `at`."""
        defaults = {name: value for name, value in _fields(job, at).items() if name not in fields}
        return self.archive.update(job.key, fields, defaults=defaults, add={"revision": 1})

    def revision(self, job: AgendaJob) -> int:
        return int((self.archive.get(job.key) or {}).get("revision", 0))

    def set_unless_changed(self, job: AgendaJob, at: float | None, revision: int) -> None:
        """As `set`, unless someone has set it since `revision` was read."""
        unchanged = Attr("revision").eq(revision) if revision else Attr("pk").not_exists()
        with suppress(ConditionFailed):
            self.archive.update(job.key, _fields(job, at), add={"revision": 1}, when=unchanged)

    def clear(self, job: AgendaJob) -> None:
        self.archive.delete(job.key)

    def clear_unless_changed(self, job: AgendaJob, revision: int) -> None:
        with suppress(ConditionFailed):
            self.archive.delete(job.key, when=Attr("revision").eq(revision))

    def jobs(self, kind: type[AgendaJob]) -> Iterator[AgendaJob]:
        """All jobs of one kind that have an entry."""
        start = keys.agenda_entry(kind.model_fields["kind"].default)
        return (kind.model_validate_json(item["job"]) for item in self.archive.query(start.pk, prefix=start.sk))

    def start_due(self, jobs: MemoryJobs, now: float) -> frozenset[Key]:
        """Queue the jobs that are due. Returns the keys of all entries."""
        entries = list(self.archive.query(kinds.AGENDA.partition(), page=1000))
        for item in (each for each in entries if each.get("at", now + 1) <= now):
            job, since = AgendaJob.model_validate_json(item["job"]), int(now) - int(now - item["at"]) % RETRY_SECONDS
            jobs.add_once(job.room, job, since, lane=item["lane"], name=job.kind + job.name)
        return frozenset(map(Key.of, entries))


def _fields(job: AgendaJob, at: float | None) -> Item:
    return {"job": job.model_dump_json(), "lane": job.lane or job.kind, "at": None if at is None else int(at)}
