"""Keeps what people did to a record when the words that it rested on change.

Such a record is blanked, and not deleted: it loses its words, and keeps its place in its chain and an outline. Its
remaining lines are read again. A record that is found there fills the blank that it resembles, and that one's
corrections take the new words. A blank that nothing fills is deleted.
"""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from sol.aws import kinds
from sol.aws.kinds import StoredKind
from sol.aws.table import Item, Key, batched
from sol.conversation.transcript import Line, Transcript
from sol.features.team.jobs import LEARN_LANE, DigestJob, RelearnJob
from sol.features.team.records import TeamRecord, TeamRecords
from sol.jobs.queue import KEYS_PER_JOB, MemoryJobs
from sol.memory.words import hashes_of, words_of
from sol.privacy.retraction import Retraction
from sol.privacy.retractor import KindHandler, RetractionStep, Retractor

_LEAST_LIKENESS = 0.25
_OUTLINE_VALUES = 1021
"""Few enough that an outline tells nothing of the words."""


def outline_of(record: TeamRecord) -> frozenset[int]:
    """A number for the start of each word, which most corrections of a typo leave as it is."""
    if record.outline is not None:
        return record.outline
    return frozenset(zlib.crc32(word[:4].encode(errors="replace")) % _OUTLINE_VALUES for word in words_of(record.text))


def likeness_of(one: TeamRecord, other: TeamRecord) -> float:
    """The share of their words that both have."""
    ours, theirs = outline_of(one), outline_of(other)
    return len(ours & theirs) / max(1, len(ours | theirs))


def earlier_readings(found: Sequence[TeamRecord], stored: Sequence[TeamRecord]) -> dict[int, TeamRecord]:
    """For each record that was found again, by its place in `found`: the stored one that it is another reading of."""
    pairs = []
    for place, new in enumerate(found):
        for old in stored:
            shares_a_line = old.seq == new.seq or (old.outline is not None and set(old.sources) & set(new.sources))
            likeness = likeness_of(new, old)
            if old.kind == new.kind and shares_a_line and not old.corrected and likeness >= _LEAST_LIKENESS:
                pairs.append((old.seq == new.seq, likeness, place, old))
    matched: dict[int, TeamRecord] = {}
    for *_, place, old in sorted(pairs, key=lambda pair: pair[:2], reverse=True):
        if place not in matched and old not in matched.values():
            matched[place] = old
    return matched


def refill(records: TeamRecords, blank: TeamRecord, found: TeamRecord) -> TeamRecord:
    """Give a blank the words of its new reading. A due day that the edit has changed wins over a correction."""
    if found.due and found.due != blank.due:
        for later in records.get_many(blank.replaced_by).values():
            if later.amends:
                records.rewrite(replace(later, due=found.due))
    kept = {"replaces": blank.replaces, "signatures": blank.signatures, "removed": blank.removed}
    records.rewrite(filled := replace(found, key=blank.key, **kept))  # type: ignore[arg-type]
    return filled


@dataclass(frozen=True)
class RecordRepair:
    records: TeamRecords
    transcript: Transcript
    jobs: MemoryJobs

    def blank(self, retraction: Retraction, items: Sequence[Item]) -> None:
        """Take the words out of these records now, and queue the reading of what is left of their lines."""
        if retraction.room == retraction.person:
            return self.records.remove(map(Key.of, items))
        blanks = [_blanked(TeamRecord.of(item), retraction) for item in items]
        for blank in blanks:
            self.records.rewrite(blank)
        for chain in _chains(self._carry_over(blanks)):
            wanted = {key for each in chain if not each.corrected for key in each.sources}
            if lines := sorted(line.key for line in self.transcript.get_many(wanted)):
                job = RelearnJob(room=retraction.room, lines=lines, blanks=[each.key for each in chain])
                self.jobs.add(retraction.room, job, lane=LEARN_LANE)
                for each in chain:  # Only now, since a retry finds them by the person.
                    if retraction.person in each.people:
                        self._forget_person(each.key, retraction.person)
            else:
                self.records.remove(each.key for each in chain)
        return None

    def settle(self, blanks: Sequence[Key]) -> None:
        """Call once their lines have been read again."""
        still_blank = [each for each in self.records.get_many(blanks).values() if each.outline is not None]
        self.records.remove(each.key for each in self._carry_over(still_blank))

    def _forget_person(self, key: Key, person: int | None) -> None:
        for record in self.records.get_many([key]).values():
            self.records.rewrite(replace(record, people=record.people - {person}))

    def _carry_over(self, blanks: Sequence[TeamRecord]) -> list[TeamRecord]:
        """Give each amendment the words of its predecessor, if that has any. Returns those that are still blank."""
        known = self.records.get_many({key for each in blanks if each.amends for key in each.replaces})
        left = []
        for blank in sorted(blanks, key=lambda each: len(each.replaces)):
            before = _predecessor(blank, known)
            if not (blank.amends and before and before.outline is None):
                left.append(blank)
                continue
            own = {"key": blank.key, "at": blank.at, "status": blank.status, "due": blank.due, "corrected": True}
            own |= {"replaces": blank.replaces, "signatures": blank.signatures, "removed": blank.removed}
            if blank.owner:
                own |= {"owner": blank.owner, "people": before.people | {*filter(None, [blank.owner.id])}}
            known[blank.key] = replace(before, **own)  # type: ignore[arg-type]
            self.records.rewrite(known[blank.key])
        return left


def _blanked(record: TeamRecord, retraction: Retraction) -> TeamRecord:
    # A promise that was reported as done stays done, unless that very report is edited or deleted.
    report_stands = bool(retraction.person) or not any(record.seq in seqs for seqs in retraction.seqs.values())
    amends = bool(record.replaces) and (record.corrected or (record.status != "open" and report_stands))
    keeps_owner = amends and record.corrected and record.owner and record.owner.id != retraction.person
    return replace(
        record,
        text="",
        owner=record.owner if keeps_owner else None,
        asker=None,
        outline=outline_of(record),
        amends=amends,
    )


def _predecessor(record: TeamRecord, known: Mapping[Key, TeamRecord]) -> TeamRecord | None:
    return next((known[key] for key in record.replaces if key in known), None)


def _chains(records: Sequence[TeamRecord]) -> list[list[TeamRecord]]:
    """The records in groups for one job each. A record and those that replaced it stay together."""
    chains: dict[Key, list[TeamRecord]] = {}
    root_of: dict[Key, Key] = {}
    for record in sorted(records, key=lambda each: (len(each.replaces), each.key)):
        root_of[record.key] = next((root_of[key] for key in record.replaces if key in root_of), record.key)
        chains.setdefault(root_of[record.key], []).append(record)
    ordered = (chains[root] for root in sorted(chains))
    return [[each for chain in some for each in chain] for some in batched(ordered, KEYS_PER_JOB // 10)]


@dataclass(frozen=True)
class TeamRetraction(RetractionStep):
    repair: RecordRepair
    records: TeamRecords

    @property
    def handlers(self) -> Mapping[StoredKind, KindHandler]:
        return {kinds.RECORD: self._blank_records, kinds.DIGEST: _redo_digests}

    def candidates(self, kind: StoredKind, retraction: Retraction) -> Iterable[Item] | None:
        if kind is not kinds.RECORD or retraction.person:
            return None
        return self.records.archive.get_many(
            each.key for each in self.records.drawn_from(retraction.room, retraction.changed)
        ).values()

    def deleting_items(self, by: Retractor, doomed: Sequence[Key]) -> None:
        self.records.revive_predecessors(self.records.get_many(filter(kinds.RECORD.holds, doomed)).values())

    def erase_in_room(self, room: int, person: int) -> bool:
        return self.records.remove_signatures(room, person)

    def deleting_line(self, by: Retractor, line: Line) -> None:
        """Remove the records that it had Sol add, in whatever words, and the corrections that kept those words."""
        linked = self.records.added_by(line.conversation.room, line.address) if line.message_id else []
        added = {each.text for each in linked if not each.corrected}
        by.take_out({each.key: hashes_of(each.text) for each in linked if each.text in added}, for_good=True)

    def _blank_records(self, by: Retractor, retraction: Retraction, items: list[Item]) -> None:
        found = list(map(Key.of, items))
        by.index(retraction.room, found)
        self.repair.blank(retraction, items)
        if not by.erasing:
            by.index(retraction.room, found)


def _redo_digests(by: Retractor, retraction: Retraction, items: list[Item]) -> None:
    for item in items if retraction.room != retraction.person else ():
        by.jobs.add(retraction.room, DigestJob(room=retraction.room, day=date.fromisoformat(item["sk"])))
    by.remove(retraction, items)
