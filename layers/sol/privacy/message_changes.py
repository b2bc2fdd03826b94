"""Follows up one message that was edited or deleted."""

from collections.abc import Callable, Set
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Literal

from pydantic import Field

from sol.aws import keys, kinds
from sol.aws.table import ArchiveTable, Key, WorkTable
from sol.conversation.tombstones import Tombstones
from sol.conversation.transcript import PER_SECOND, Line, Transcript
from sol.domain.clock import HOUR
from sol.domain.ids import Conversation
from sol.domain.messages import MessageRef
from sol.inbox.deferred import DeferredReply
from sol.inbox.erasure import erase_from_ended_turns, erase_from_steps
from sol.inbox.inbox import Inbox
from sol.jobs.queue import CRASHES_OF_A_RETRACTION, REVISE_LANE, FollowJob, Job, ReviseJob, is_erasure
from sol.jobs.worker import JobAttempt
from sol.memory.quotes import used_by_others
from sol.memory.words import hashes_of, holds_any
from sol.privacy.retraction import Retraction
from sol.privacy.retractor import Retractor

ANSWERED_WITHIN = 200
"""So many lines after a message are searched for the answers to it."""
COMPARED_WITH = 1000
"""So many lines before a message are searched for words that others had used already."""
FORGOTTEN = "forgotten: that message, my answers to it, and what was drawn from them. the chat's own copy stays."


class DeleteJob(Job):
    """Remove a message that was deleted from its chat, and what was drawn from it."""

    spare_crashes = CRASHES_OF_A_RETRACTION

    kind: Literal["delete"] = "delete"
    conversation: str
    message_id: int = 0
    line: Key | None = None
    """In place of the id, if /forget has named it."""
    ticket: DeferredReply | None = None
    lines: list[Key] = Field([])
    """Once they have been looked up: its line and Sol's answers to it, and the documents that came only with it."""
    documents: list[Key] = Field([])
    gone: list[str] = Field([])
    """The hashes of the words that nobody else had used, noted just before its line is deleted."""


@dataclass(frozen=True)
class MessageChanges:
    archive: ArchiveTable
    work: WorkTable
    transcript: Transcript
    retractor: Retractor
    inbox: Inbox

    def revise(self, job: ReviseJob, *, only_extracted: bool) -> None:
        """Redo what was drawn from an edited line. With `only_extracted`, just its facts and episodes."""
        room = keys.room_of(job.line)
        retraction = Retraction(room, frozenset([job.line]), removed=False)
        if job.only_quotes or only_extracted:
            self.retractor.retract(retraction, [*([] if job.only_quotes else [kinds.FACT, kinds.EPISODE]), kinds.QUOTE])
            return
        Tombstones(self.archive).note_items([job.line], removed=False)
        self.retractor.retract(retraction)
        if gone := frozenset(job.gone):
            said_at = int(job.line.sk) // PER_SECOND
            for step in self.retractor.steps:
                step.drop_work(room, gone, said_at)
                step.take_words(self.retractor, room, [(said_at, gone)], for_good=False)
            self.retractor.follow_summaries(room, gone, int(job.line.sk))
            self._end_failed_turns(job.line, gone)

    def find(self, job: DeleteJob) -> DeleteJob:
        """The job with its lines and documents. Store it before `delete`, since a retry could no longer find them."""
        if not (line := self._line_of(job)):
            return job
        later = islice(self.transcript.oldest_first(line.conversation, after=line.seq), ANSWERED_WITHIN)
        lines = [line, *(each for each in later if each.persona and each.reply_to == line.seq)]
        documents = self.archive.query(kinds.DOCUMENT.partition(line.conversation.room))
        posted = [Key.of(item) for item in documents if item["sources"] == [list(line.key)]]
        return job.model_copy(update={"lines": [each.key for each in lines], "documents": posted})

    def delete(self, job: DeleteJob, save_rest: Callable[[DeleteJob], None]) -> None:
        """Remove the message, Sol's answers to it, and what was drawn from them."""
        if job.lines:
            room = keys.room_of(job.lines[0])
            if lines := self.transcript.get_many(job.lines):
                for step in self.retractor.steps:
                    step.deleting_line(self.retractor, min(lines, key=lambda line: line.seq))
                gone = self._take_from_untraced(room, lines, job.documents)
                save_rest(job := job.model_copy(update={"gone": sorted({*job.gone, *gone})}))
                self.retractor.drop_news(room, [line.text for line in lines if line.persona])
                Tombstones(self.archive).note_items(self.transcript.with_references(job.lines), removed=True)
                self.transcript.erase(job.lines)
            self.retractor.index(room, job.lines)
            Tombstones(self.archive).note_items(job.documents, removed=True)
            for step in self.retractor.steps:
                step.line_deleted(job.lines[0])
            self.retractor.retract(Retraction(room, frozenset([*job.lines, *job.documents]), removed=True))
            self.retractor.follow_summaries(room, frozenset(job.gone), int(job.lines[0].sk))
        elif job.message_id:  # Sol never had it, but an older export may.
            reference = keys.ref_by_id(Conversation.from_key(job.conversation), MessageRef("", job.message_id))
            Tombstones(self.archive).note_items([reference], removed=True)
        if job.ticket:
            job.ticket.send(self.inbox, FORGOTTEN)

    def _line_of(self, job: DeleteJob) -> Line | None:
        if job.line:
            return next(iter(self.transcript.get_many([job.line])), None)
        return self.transcript.with_message_id(Conversation.from_key(job.conversation), job.message_id)

    def _take_from_untraced(self, room: int, lines: list[Line], documents: list[Key]) -> Set[str]:
        """Follow a message's words into research, which names no lines. Returns the hashes of those that go."""
        first = min(lines, key=lambda line: line.seq)
        self._end_failed_turns(first.key, words := hashes_of(first.text))
        before = self.transcript.newest_first(first.conversation, upto=first.seq - 1)
        common = used_by_others(islice(before, COMPARED_WITH), first.speaker.id)
        passages = (self.archive.query(kinds.PASSAGE.partition(room), prefix=f"{each.sk}#") for each in documents)
        texts = [(first.sent_at, first.text), *((item["at"], item["text"]) for some in passages for item in some)]
        said = [(at, hashes_of(text) - common) for at, text in texts]
        for step in self.retractor.steps:
            step.drop_work(room, words, first.seq // PER_SECOND)
            step.take_words(self.retractor, room, said, for_good=True)
        return said[0][1]

    def _end_failed_turns(self, line: Key, hashes: Set[str]) -> None:
        """End the failed turns that hold these words of a line."""
        own, said_at = keys.conversation_of(line), int(line.sk) // PER_SECOND
        erase_from_ended_turns(self.work, own, holds := partial(holds_any, hashes=hashes))
        # A turn elsewhere may have recalled or searched the line, unless that is private to someone else.
        for entry in self.retractor.directory.current(own.room if own.private else None):
            if entry.conversation != own and entry.active_at >= said_at - HOUR:
                erase_from_steps(self.work, entry.conversation, holds)


async def follow_edit(job: ReviseJob, attempt: JobAttempt, changes: MessageChanges) -> None:
    changes.revise(job, only_extracted=keys.lane_of_job(attempt.key) != REVISE_LANE)


async def follow_deletion(job: DeleteJob, attempt: JobAttempt, changes: MessageChanges) -> None:
    if not job.lines and (job := changes.find(job)).lines:
        attempt.note_progress(job)
    changes.delete(job, attempt.note_progress)


async def follow_words(job: FollowJob, attempt: JobAttempt, retractor: Retractor) -> None:
    person = keys.room_of_job(attempt.key) if is_erasure(attempt.key) else None
    replace(retractor, erasing=person, on_progress=attempt.note_progress).follow([job])
