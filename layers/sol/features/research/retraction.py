"""Takes retracted words out of research, which may have read anything in its rooms and names no lines."""

from collections.abc import Set
from dataclasses import dataclass

from sol.aws import keys, kinds
from sol.aws.table import ArchiveTable, Key
from sol.conversation.directory import Directory
from sol.conversation.erasures import RecentErasures
from sol.conversation.tombstones import Tombstones
from sol.domain.clock import HOUR
from sol.domain.ids import Conversation
from sol.features.research.findings import Finding
from sol.features.research.store import TaskStore
from sol.memory.words import REMOVED, hashes_of, holds_any
from sol.privacy.retraction import Retraction
from sol.privacy.retractor import RetractionStep, Retractor, Said

_IN_EVERY_FINDING = hashes_of("Findings of a research agent, who was asked. Found.")
_LARGELY = 1 / 4


@dataclass(frozen=True)
class ResearchSweep(RetractionStep):
    archive: ArchiveTable
    directory: Directory
    tasks: TaskStore

    def _findings(self) -> list[Finding]:
        rooms = {entry.conversation.room for entry in self.directory.entries()}
        return [Finding.of(item) for each in rooms for item in self.archive.query(kinds.FINDING.partition(each))]

    def _findings_on(self, room: int) -> list[Finding]:
        """The findings, in any room, of agents that could read this one. Only its own can read a private room."""
        if room > 0:
            return list(map(Finding.of, self.archive.query(kinds.FINDING.partition(room))))
        return [finding for finding in self._findings() if room in finding.rooms]

    def take_words(self, by: Retractor, room: int, said: Said, *, for_good: bool) -> None:
        """Take words out of the findings that were made after them.

        If they are gone `for_good`, a finding that largely consists of them is removed, since the rest would retell
        them.
        """
        targets: dict[Key, Set[str]] = {}
        for finding in self._findings_on(room):
            earlier = (hashes for at, hashes in said if at <= finding.at)
            held = hashes_of(finding.text) - _IN_EVERY_FINDING
            if not (gone := frozenset[str]().union(*(held & hashes for hashes in earlier))):
                if REMOVED in finding.text:  # An earlier attempt may have died before its index and quotes followed.
                    targets[finding.key] = gone
                continue
            found = hashes_of(finding.text.partition("\nFound: ")[2])
            if for_good and len(gone & found) >= _LARGELY * len(found):
                self._remove(finding, by)
            else:
                targets[finding.key] = gone
        by.take_out(targets, for_good=False)

    def drop_work(self, room: int, hashes: Set[str], said_at: float) -> None:
        """End the unfinished tasks that have read these words. Their askers are told."""
        entries = self.directory.current(room if room > 0 else None)
        places = (each for each in entries if each.conversation.room == room or not 0 < each.active_at < said_at - HOUR)
        for task in (task for entry in places for task in self.tasks.of(entry.conversation)):
            if room in (task.place.room, *task.rooms) and any(holds_any(e, hashes) for e in self.tasks.texts(task)):
                self.tasks.cancel(task, "cancelled" if task.ending == "cancelled" else "out of date")

    def drop_made_during(self, by: Retractor, began: float) -> None:
        """Remove the findings that read a room before it was clear. It repeats, since others may have read those."""
        while True:
            findings, erased = self._findings(), by.erasures.recent()
            if not (doomed := [e for e in findings if e.read_at >= began and erased.touched(e.rooms, e.read_at)]):
                return
            for finding in doomed:
                by.erasures.note_room(room := keys.room_of(finding.key))  # Before too, in case of a crash.
                self._remove(finding, by)
                by.erasures.note_room(room)

    def erase_work(self, conversation: Conversation, person: int, erased: RecentErasures) -> None:
        for task in self.tasks.of(conversation):
            if task.asker.id == person and erased.asked_by([person], task.start):
                self.tasks.cancel(task)
            elif erased.touched([task.place.room, *task.rooms], task.read_at):
                self.tasks.cancel(task, "cancelled" if task.ending == "cancelled" else "out of date")

    def _remove(self, finding: Finding, by: Retractor) -> None:
        room = keys.room_of(finding.key)
        Tombstones(self.archive).note_items([finding.key], removed=True)
        by.retract(Retraction(room, frozenset([finding.key]), removed=True), only=[kinds.QUOTE])
        by.index(room, [finding.key])
        self.archive.delete(finding.key)
        by.index(room, [finding.key])
