"""Writes a staged backup into a stack's tables and its Scheduler."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal
from zoneinfo import ZoneInfo

from boto3.dynamodb.conditions import Attr

from sol.aws import kinds
from sol.aws.files import Files
from sol.aws.keys import record_lookup_state, restore_receipt, room_of
from sol.aws.runtime import Runtime
from sol.aws.table import ConditionFailed, Item, Key, batched
from sol.config.published import read_webhook_config
from sol.conversation.aliases import Aliases
from sol.conversation.authors import Authors
from sol.conversation.tombstones import Tombstones
from sol.conversation.transcript import Line
from sol.deploy.setup import publish_settings, target_for
from sol.domain.errors import OperatorError
from sol.features.documents.library import PassagesJob
from sol.features.schedules.autopilot import reconcile
from sol.features.schedules.store import Schedules
from sol.features.team.jobs import ReviewJob
from sol.jobs.agenda import Agenda
from sol.jobs.queue import MemoryJobs
from sol.wiring.container import Container
from sol_cli.backups.contents import archive_items, is_schedule
from sol_cli.backups.files import TABLE as FILES
from sol_cli.backups.files import restore_files
from sol_cli.backups.retracted import leave_out_retracted
from sol_cli.backups.staging import Comparison, Staged
from sol_cli.console import counted
from sol_cli.operating.rollout import published_config

Mode = Literal["merge", "replace"]

_BATCH = 500
_BULK = tuple(
    kind.prefix for kind in (kinds.LINE, kinds.MESSAGE_REF, kinds.FACT, kinds.EPISODE, kinds.AUDIT, kinds.PASSAGE)
)
"""Most of a backup. A running Sol writes nothing else under these kinds' keys, so they need no condition."""


@dataclass(frozen=True)
class Outcome:
    added: int = 0
    kept: int = 0
    """Items that differ from the backup's, and stay as they were."""
    replaced: int = 0
    deleted: int = 0
    overdue: int = 0
    """One-off schedules whose time has passed."""
    erased: Sequence[Key] = ()
    """Items that were left out, because their words have been erased, deleted or edited here."""


class Restorer:
    def __init__(self, runtime: Runtime, backup: Staged) -> None:
        self._runtime = runtime
        self._backup = backup
        self._work, self._archive = runtime.table("work"), runtime.table("archive")
        self._receipt = restore_receipt(backup.info.sha256)

    def restore(self, mode: Mode | None, advance: Callable[[int], None]) -> Outcome | None:
        """Restore the backup.

        Returns None, and writes nothing, if it was restored here before.
        """
        if mode == "replace" and not self._backup.counts.items:
            raise OperatorError("Nothing was written: this backup is empty, so --replace would only delete.")
        counts = self._backup.compare(archive_items(self._runtime))
        missing, different, extra = counts[Comparison.MISSING], counts[Comparison.DIFFERENT], counts[Comparison.EXTRA]
        has_data = bool(counts[Comparison.SAME] or different or extra)
        if mode == "merge" and has_data and any(self._backup.keys(kinds.NATIVE_ID.partition(""), Comparison.OTHER_ID)):
            raise OperatorError(
                "Nothing was written: the backup has other numbers for the same people outside Telegram, so a merge "
                "would split each of them in two. --replace makes the data equal to the backup."
            )
        if not mode and has_data:
            state = (self._work.get(self._receipt) or {}).get("state")
            if state == "done":
                return None
            if state != "adding" and (missing or different or extra):
                raise OperatorError(_refusal(missing, different, extra))
        replacing = mode == "replace"
        written = [Comparison.MISSING, Comparison.DIFFERENT] if replacing else [Comparison.MISSING]
        zone = ZoneInfo(published_config(self._runtime).settings.timezone)
        erased = leave_out_retracted(self._backup, Tombstones(self._archive), written, zone)
        missing, different = (self._backup.comparisons()[each] for each in (Comparison.MISSING, Comparison.DIFFERENT))
        self._work.put(self._receipt, {"state": "replacing" if replacing else "adding"})
        restore_files(Files(self._runtime), self._backup.items(FILES), only_these=replacing)
        if replacing or not has_data:
            self._overwrite(self._backup.items("archive", Comparison.OTHER_ID))
        if replacing:
            for keys in batched(self._backup.keys(comparison=Comparison.EXTRA), _BATCH):
                self._archive.write_many(deletes=keys)
            self._overwrite(self._backup.items("archive", Comparison.DIFFERENT))
        for items in batched(self._backup.items("archive"), _BATCH):
            self._add("archive", (item for item in items if not item["pk"].startswith(_BULK)))
            self._overwrite(item for item in items if item["pk"].startswith(_BULK))
            advance(len(items))
        # Work items are only added, never overwritten, so that today's spend at the target still counts.
        now = self._runtime.clock()
        self._add("work", (item for item in self._backup.items("work") if item.get("expires", now) >= now))
        # The lookup of records is in no backup. Without this item, a room's is made anew when it is next used.
        with_records = set(map(room_of, self._backup.keys(kinds.RECORD.partition(""))))
        self._archive.write_many(deletes=map(record_lookup_state, with_records))
        self._renumber_config()
        overdue = self._set_timers()
        self._choose_versions()
        for room in with_records if has_data else ():
            Agenda(self._archive).set(ReviewJob(room=room), 0)
        self._work.put(self._receipt, {"state": "done"})
        if replacing:
            return Outcome(missing, replaced=different, deleted=extra, overdue=overdue, erased=erased)
        return Outcome(missing, kept=different, overdue=overdue, erased=erased)

    def _renumber_config(self) -> None:
        """The published config holds the numbers for a channel's own ids, which are now the backup's."""
        target = target_for(self._runtime, published_config(self._runtime))
        if target.numbered is not target.config:
            publish_settings(target, read_webhook_config(self._work).secrets)
            reconcile(target.numbered, target.stores.get(Schedules), target.stores.get(Aliases))

    def _choose_versions(self) -> None:
        """After a merge, the backup's version of a document may not be the newest."""
        jobs = Container(self._runtime).get(MemoryJobs)
        for room in set(map(room_of, self._backup.keys(kinds.DOCUMENT.partition("")))):
            jobs.add(room, PassagesJob(room=room))

    def _add(self, name: str, items: Iterable[Item]) -> None:
        table = self._runtime.table(name)
        for item in items:
            with suppress(ConditionFailed):
                table.put(Key.of(item), item, when=Attr("pk").not_exists())

    def _overwrite(self, items: Iterable[Item]) -> None:
        for batch in batched(items, _BATCH):
            Authors(self._archive).expect([Line.of(item) for item in batch if kinds.LINE.holds(Key.of(item))])
            self._archive.write_many({Key.of(item): item for item in batch})

    def _set_timers(self) -> int:
        """Set or clear each restored schedule's timer, and return how many are overdue.

        It goes by what the archive holds now, so it is right in every mode and after an interruption.
        """
        schedules, now = Container(self._runtime).get(Schedules), self._runtime.clock()
        restored = [key.sk for key in self._backup.keys(kinds.SCHEDULE.partition("")) if is_schedule(*key)]
        return sum(each.at is not None and each.at < now for each in filter(None, map(schedules.match_timer, restored)))


def _refusal(missing: int, different: int, extra: int) -> str:
    return (
        f"Nothing was written, since there is other data here: {counted(extra, 'item')} that the backup lacks, "
        f"{different:,} different from the backup's, and {missing:,} of the backup's missing.\n"
        "--merge adds what is missing and changes nothing else. --replace makes the data equal to the backup."
    )
