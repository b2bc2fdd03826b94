"""Removes everything that a person said, and everything that was drawn from it.

`sol.aws.kinds` says what happens to each kind of stored item. Turns and tasks that are running learn of it through
their permit. The index is updated by jobs in the erasure's own lane, and the notice waits behind those.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby, islice
from typing import Literal

from sol.aws import keys, kinds
from sol.aws.files import Files
from sol.aws.kinds import DrawnFrom, Erasure
from sol.aws.table import ArchiveTable, Key, Tables, WorkTable, batched
from sol.conversation.authors import AuthorEntry, Authors
from sol.conversation.directory import Directory
from sol.conversation.erasures import Erasures
from sol.conversation.tombstones import Tombstones
from sol.conversation.transcript import Line, Transcript
from sol.domain.clock import Deadline
from sol.domain.ids import Conversation
from sol.inbox.deferred import DeferredReply
from sol.inbox.erasure import erase_from_inbox
from sol.inbox.inbox import Inbox
from sol.jobs.queue import (
    CRASHES_OF_A_RETRACTION,
    ERASE_LANE,
    WHOLE_LANE,
    FollowJob,
    Job,
    MemoryJobs,
    SweepJob,
    enqueue_job,
)
from sol.jobs.worker import JobAttempt, kind_of_job
from sol.memory.quotes import used_by_others
from sol.memory.words import hashes_of
from sol.privacy.retraction import Retraction
from sol.privacy.retractor import Retractor, Said

PAGE = 1000
AT_A_TIME = 10
"""Conversations or jobs between two notes of progress. Where each thread is one, a room has thousands."""
COMPARED_WITH = 500
"""So many lines on each side of the last of a page's lines are searched for words that others have used too."""
PAGE_SECONDS = 120
"""With less time left than this, the next page of lines waits for a new invocation."""
DONE_NOTICE = (
    "erased: your messages, my answers to them, and the notes, facts, records and summaries drawn from them. "
    "so are your documents, skills, schedules and linked accounts. "
    "backups made before now still hold them; on AWS the automatic ones last 35 days."
)
INDEX_NOTICE = (
    "your words are out of the archive, and no search shows them, but the search index could not be rewritten. "
    "an admin should run `sol redrive`."
)
_AFTER_ALL_CONVERSATIONS = "~"
"""Sorts after every conversation's key. In a job, it starts the place that the last phase has reached."""


class EraseJob(Job):
    """Erase a person."""

    must_be_queued = True
    spare_crashes = CRASHES_OF_A_RETRACTION

    kind: Literal["erase"] = "erase"
    person: int
    ticket: DeferredReply
    asked_at: float
    conversation: str = ""
    after: str = ""
    """Where to go on: a conversation's key, and the last line of it that is done."""


class ErasedJob(Job):
    """Tell a person that their erasure is done, once nothing else is left in its lane."""

    must_be_queued = True

    kind: Literal["erased"] = "erased"
    ticket: DeferredReply


@dataclass(frozen=True)
class _Run:
    """One invocation's work on an erasure."""

    job: EraseJob
    deadline: Deadline
    save_rest: Callable[[EraseJob | None], None]
    retractor: Retractor
    conversations: Sequence[Conversation]

    @property
    def person(self) -> int:
        return self.job.person

    @property
    def is_out_of_time(self) -> bool:
        return self.deadline.remaining < PAGE_SECONDS

    def may_have_lines_in(self, conversation: Conversation) -> bool:
        """In someone else's private room, only an imported personal chat can hold their lines."""
        return not conversation.private or self.person in (conversation.room, conversation.topic)

    def note_progress(self, conversation: str, after: str = "") -> None:
        if (conversation, after) > (self.job.conversation, self.job.after):
            self.save_rest(self.job.model_copy(update={"conversation": conversation, "after": after}))


@dataclass(frozen=True)
class Eraser:
    tables: Tables
    archive: ArchiveTable
    work: WorkTable
    files: Files
    directory: Directory
    transcript: Transcript
    authors: Authors
    erasures: Erasures
    jobs: MemoryJobs
    retractor: Retractor

    def erase(self, job: EraseJob, deadline: Deadline, save_rest: Callable[[EraseJob | None], None]) -> bool:
        """Returns False if time ran out.

        `save_rest` is called whenever it has got further: with the job for what is left, or None if that is the same.
        """
        self._shut_out(job)
        everywhere = [each.conversation for each in self.directory.entries()]
        run = _Run(
            job,
            deadline,
            save_rest,
            replace(self.retractor, erasing=job.person, on_progress=partial(save_rest, None)),
            everywhere,
        )
        if not (self._erase_rooms(run) and self._follow_echoes(run)):
            return False
        self._erase_stragglers(run)
        self._end_unfinished_work(run)
        self.jobs.add(job.person, ErasedJob(ticket=job.ticket), lane=ERASE_LANE)
        return True

    # The phases, in order.

    def _shut_out(self, job: EraseJob) -> None:
        """Stop what still runs in their name, and keep imports from bringing their words back."""
        self.erasures.note_start(job.person, job.asked_at)
        if not job.conversation:
            Tombstones(self.archive).note_person(job.person, job.asked_at)
            self._erase_owned(job.person)  # A timer without its item removes itself.

    def _erase_rooms(self, run: _Run) -> bool:
        """Erase their lines, and what was drawn from those, a room at a time. Returns False if time ran out."""
        job = run.job
        theirs = filter(run.may_have_lines_in, run.conversations)
        for room, conversations in groupby(theirs, key=lambda conversation: conversation.room):
            if (past_its_lines := f"{room}:{_AFTER_ALL_CONVERSATIONS}") < job.conversation:
                continue
            erased: set[Key] = set()
            if left := [each for each in conversations if each.key >= job.conversation]:
                run.note_progress(f"{room}:")
                erase_lines = self._erase_private_lines if room > 0 else self._erase_group_lines
                if not erase_lines(run, left, erased):
                    return False
                run.note_progress(past_its_lines)
            resumed_here = job.conversation.startswith(f"{room}:")
            if self._erase_in_room(run, room, erased) or erased or resumed_here:
                self.erasures.note_room(room)  # All work that has read it is now out of date.
        return True

    def _follow_echoes(self, run: _Run) -> bool:
        """Run the stored `FollowJob`s, which reach texts that repeat Sol's answers. Returns False if time ran out."""
        run.note_progress(_AFTER_ALL_CONVERSATIONS)
        while True:
            lane = self.work.query(keys.lane_partition(ERASE_LANE, run.person))
            waiting = (item for item in lane if kind_of_job(item) == "follow")
            alike: dict[tuple[int, bool], dict[Key, FollowJob]] = {}
            for item in waiting:
                job = FollowJob.model_validate_json(item["chore"])
                alike.setdefault((job.room, job.removed), {})[Key.of(item)] = job
            if not alike:
                return True
            for some in (dict(each) for jobs in alike.values() for each in batched(jobs.items(), AT_A_TIME)):
                run.retractor.follow(list(some.values()))
                self.work.write_many(deletes=some)
                run.save_rest(None)
                if run.is_out_of_time:
                    return False

    def _erase_stragglers(self, run: _Run) -> None:
        """Erase their nicknames in others' DMs, and what was stored meanwhile for them or from their words."""
        if run.job.conversation > _AFTER_ALL_CONVERSATIONS:
            return
        for room in {each.room for each in run.conversations if each.private}:
            start = keys.nickname(room, run.person, "")
            self.archive.write_many(deletes=[Key.of(item) for item in self.archive.query(start.pk, prefix=start.sk)])
        self._erase_owned(run.person)
        run.retractor.retract(Retraction(run.person, frozenset(), True, run.person), only=[kinds.UNDO])
        self.erasures.note_room(run.person)
        began = self.erasures.recent().began(run.person)
        for step in run.retractor.steps:
            step.drop_made_during(run.retractor, began)

    def _end_unfinished_work(self, run: _Run) -> None:
        """End the turns and tasks that may have recalled their words, anywhere, and have the index swept."""
        job = run.job
        left = (each for each in run.conversations if _AFTER_ALL_CONVERSATIONS + each.key >= job.conversation)
        last = {each.room: each for each in run.conversations}
        for some in batched(left, AT_A_TIME):
            run.note_progress(_AFTER_ALL_CONVERSATIONS + some[0].key)
            erased = self.erasures.recent()
            for room in (each.room for each in some if each == last[each.room]):  # Once, however many threads it has.
                if erased.touched([room], job.asked_at):
                    theirs = (each for each in run.conversations if each.room == room and run.may_have_lines_in(each))
                    lines = any(each.private or self.authors.mark(each).unswept for each in theirs)
                    self.jobs.add(job.person, SweepJob(room=room, lines=lines), lane=ERASE_LANE)
            for conversation in some:
                erase_from_inbox(self.work, conversation, job.person, erased)
                for step in run.retractor.steps:
                    step.erase_work(conversation, job.person, erased)

    # Their parts.

    def _erase_owned(self, person: int) -> None:
        for kind in kinds.erased(Erasure.BY_OWNER):
            table = self.tables[kind.table]
            table.write_many(deletes=[Key.of(item) for item in table.query(kind.partition(person))])

    def _erase_private_lines(self, run: _Run, conversations: Sequence[Conversation], erased: set[Key]) -> bool:
        """Read a private room's conversations whole, and add the keys of what goes to `erased`."""
        job, person = run.job, run.person
        for conversation in conversations:
            erase_from_inbox(self.work, conversation, person, self.erasures.recent())
            after = int(job.after or 0) if conversation.key == job.conversation else 0
            for page in batched(self.transcript.oldest_first(conversation, after=after, page=PAGE), PAGE):
                for line in page:
                    answers_them = line.persona and line.reply_key in erased  # Imported answers name no askers.
                    if answers_them or person in (conversation.room, *line.people):
                        erased.add(line.key)
                if found := [line for line in page if line.key in erased]:
                    self._erase_lines(run, found, page)
                if run.is_out_of_time:
                    run.note_progress(conversation.key, page[-1].key.sk)
                    return False
        return True

    def _erase_group_lines(self, run: _Run, conversations: Sequence[Conversation], erased: set[Key]) -> bool:
        """Find their lines in the index of authors, and add the keys to `erased`. What is left there is still to do."""
        for some in batched(conversations, AT_A_TIME):
            run.note_progress(some[0].key)
            recent = self.erasures.recent()
            for conversation in some:
                erase_from_inbox(self.work, conversation, run.person, recent)
                for _ in self.authors.catch_up(conversation):
                    run.save_rest(None)
                    if run.is_out_of_time:
                        return False
            if run.is_out_of_time and some[0] != conversations[0]:
                return False
        room = conversations[0].room
        for entries in batched(self.authors.entries(run.person, room, page=PAGE), PAGE):
            if self._erase_entries(run, room, entries, erased) and run.is_out_of_time:
                return False
        return True

    def _erase_entries(self, run: _Run, room: int, entries: Sequence[AuthorEntry], erased: set[Key]) -> bool:
        """Erase the lines that these entries name, and then the entries. Returns whether there were any lines."""
        stored = {line.key: line for line in self.transcript.get_many(each.line for each in entries)}
        theirs = [each for each in entries if each.line in stored and each.is_about(stored[each.line])]
        gone = [each for each in entries if each.line not in stored]
        by_conversation = groupby(sorted(each.line for each in theirs), key=lambda key: key.pk)
        for some in batched(([stored[key] for key in own] for _, own in by_conversation), AT_A_TIME):
            nearby = chain.from_iterable(self._lines_around(lines[-1]) for lines in some)
            self._erase_lines(run, sorted(chain(*some), key=lambda line: line.seq), nearby)
        erased.update(each.line for each in (*theirs, *gone))
        run.retractor.index(room, [each.line for each in gone])  # A crash may have left them in the search index.
        # An entry without a line or a tombstone stays, since an import may be about to write that line.
        deleted = self.archive.get_many(keys.tombstone(each.line) for each in gone)
        self.authors.remove(each for each in entries if each.line in stored or keys.tombstone(each.line) in deleted)
        return bool(theirs)

    def _lines_around(self, line: Line) -> Iterator[Line]:
        before = self.transcript.newest_first(line.conversation, upto=line.seq, page=COMPARED_WITH)
        after = self.transcript.oldest_first(line.conversation, after=line.seq, page=COMPARED_WITH)
        return chain(islice(before, COMPARED_WITH), islice(after, COMPARED_WITH))

    def _erase_lines(self, run: _Run, found: Sequence[Line], nearby: Iterable[Line]) -> None:
        """Delete these lines of one room. Words that others have used `nearby` are not followed."""
        person, room, doomed = run.person, found[0].conversation.room, [line.key for line in found]
        own, answers = ([line for line in found if bool(line.persona) is by_sol] for by_sol in (False, True))
        gone = frozenset[str]()
        if room != person and own:
            common = used_by_others(nearby, person)
            said = [(line.sent_at, hashes_of(line.text) - common) for line in own]
            self._take_words(run, room, said)
            run.retractor.follow_summaries(room, gone := gone.union(*(each for _, each in said)), own[0].seq)
        tombstones = Tombstones(self.archive)
        # The channel dates its messages, and its clock may be ahead of Sol's.
        tombstones.note_person(person, max(line.sent_at for line in found))
        if room != person:
            tombstones.note_items(self.transcript.with_references(line.key for line in answers), removed=True)
        run.retractor.drop_news(room, [line.text for line in answers])
        # The summary is dropped before, in case of a crash, and again after, in case one was being written.
        retraction = Retraction(room, frozenset(doomed), removed=True, person=person)
        run.retractor.drop_summaries(retraction)
        run.retractor.index(room, doomed)
        self.transcript.erase(doomed)
        run.save_rest(None)
        run.retractor.drop_summaries(retraction)
        if gone:  # An answer may have read a summary or a digest in the meantime.
            run.retractor.retract(retraction, only=[kinds.DIGEST])
            run.retractor.follow_summaries(room, gone, own[0].seq)

    def _erase_in_room(self, run: _Run, room: int, lines: set[Key]) -> bool:
        """Remove what names the person or was drawn from the erased `lines`. Returns whether there was anything."""
        person = run.person
        given = (kinds.drawn(DrawnFrom.A_PROMPT | DrawnFrom.AN_ATTACHMENT)) if room != person else ()
        stored = (self.archive.query(kind.partition(room)) for kind in given if kind.erasure is Erasure.BY_PEOPLE)
        own = [item for some in stored for item in some if person in item["people"] and not item.get("sources")]
        if said := [
            (item.get("at", 0), hashes_of(item["text"])) for item in own if "text" in item and "added" not in item
        ]:
            self._take_words(run, room, said)
        documents = self.archive.query(kinds.DOCUMENT.partition(room))
        posted = [Key.of(item) for item in documents if person in item["people"]]
        found = run.retractor.retract(Retraction(room, frozenset([*lines, *posted]), removed=True, person=person))
        self.files.delete_all(keys.documents_folder(room, None if room == person else person))
        return any([*(step.erase_in_room(room, person) for step in run.retractor.steps), found])

    def _take_words(self, run: _Run, room: int, said: Said) -> None:
        self.erasures.note_room(room)  # Work that ends from now on keeps nothing.
        for step in run.retractor.steps:
            step.take_words(run.retractor, room, said, for_good=True)


async def erase_person(job: EraseJob, attempt: JobAttempt, eraser: Eraser) -> bool:
    return eraser.erase(job, attempt.deadline, attempt.note_progress)


async def report_erasure(job: ErasedJob, attempt: JobAttempt, jobs: MemoryJobs, inbox: Inbox) -> None:
    """Jobs sort by the clock, so one that should have come before the notice may be behind it."""
    lane = attempt.key.pk
    others = [item for item in attempt.work.query(lane) if kind_of_job(item) in ("index", "sweep", "follow")]
    if waiting := [item["sk"] for item in others if not item.get("failed")]:
        jobs.add_after(Key(lane, max(waiting)), job)
    else:
        job.ticket.send(inbox, INDEX_NOTICE if others else DONE_NOTICE)


def report_failed_erasure(job: EraseJob, inbox: Inbox, jobs: MemoryJobs) -> None:
    """Tell the person that their erasure failed. It is never replayed, since that would take newer messages too."""
    # The jobs that it has stored without a queue message must still run.
    enqueue_job(jobs.queue, Key(keys.lane_partition(ERASE_LANE, job.person), WHOLE_LANE))
    job.ticket.send(inbox, "the erasure failed part way, so some of it is still there. run /erase again.")
