"""The first stage: adds a turn's messages to the transcript."""

import asyncio
import re
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from sol.aws import keys
from sol.aws.table import Key
from sol.aws.threads import in_background
from sol.config.settings import SpeechSettings
from sol.conversation.directory import Directory, DirectoryEntry
from sol.conversation.erasures import Erasures
from sol.conversation.listener import TranscriptListener
from sol.conversation.roster import Roster
from sol.conversation.transcript import PER_SECOND, Line, Transcript, next_seq
from sol.conversation.wording import is_question
from sol.domain.clock import DAY, HOUR, Clock
from sol.domain.ids import Account, Conversation
from sol.domain.messages import IncomingMessage, MessageRef, Speaker
from sol.inbox.batch import InboxEntry
from sol.inbox.once import OnceMarkers
from sol.inbox.steps import ASIDE, Step
from sol.jobs.queue import REVISE_LANE, ExtractJob, MemoryJobs, ReviseJob
from sol.memory.quotes import Quote, Quotes, trace
from sol.memory.waiting import WaitingExchanges
from sol.memory.words import hashes_of, words_of
from sol.turn.addressing import calls_by_edit, how_addressed, was_addressed
from sol.turn.types import (
    Approval,
    ArchivedMessage,
    Instruction,
    NewMessages,
    Overheard,
    Reply,
    Trigger,
    Turn,
    TurnInput,
)

_TICK_BOX = re.compile(r"\[[x ]\] ")


@dataclass(frozen=True)
class Archiver:
    transcript: Transcript
    directory: Directory
    roster: Roster
    jobs: MemoryJobs
    waiting: WaitingExchanges
    quotes: Quotes
    once: OnceMarkers
    erasures: Erasures
    listeners: Sequence[TranscriptListener]
    speech: SpeechSettings
    clock: Clock

    @asynccontextmanager
    async def archive(self, turn: Turn, trigger: Trigger) -> AsyncIterator[TurnInput]:
        """Store the trigger's messages. When the block ends, they are queued for indexing and announced."""
        entries = turn.claim.entries
        turn_input = await self.input_for(turn, trigger)
        try:
            yield turn_input
        finally:
            if turn_input.messages and not isinstance(trigger, Overheard):
                # `archive_answer` has looked for erasures before it queued a line.
                if not turn.indexed.issuperset(line.key for line in turn_input.lines):
                    turn.indexed.difference_update(self._take_back_erased(turn_input, entries))
                self._index(turn, turn_input.lines)
                for each in turn_input.messages:
                    self._announce(each.message, each.line)

    async def input_for(self, turn: Turn, trigger: Trigger) -> TurnInput:
        match trigger:
            case NewMessages():
                return TurnInput(await asyncio.to_thread(self._store, turn, trigger.messages, await turn.accounts()))
            case Approval():
                # The approval becomes a line like any other, so that later turns know of it.
                text = f"[approved: {trigger.call.name}]"
                message = replace(trigger.message, text=text, command=None, quote=None, attachment=None)
                return TurnInput(await asyncio.to_thread(self._store, turn, [message], None))
            case Overheard():
                return TurnInput(trigger.messages)
            case Instruction():
                return TurnInput(
                    instruction=await asyncio.to_thread(self._instruction_line, turn.conversation, trigger)
                )

    def archive_answer(
        self, turn: Turn, about: TurnInput, me: Account, reply: Reply, refs: Sequence[MessageRef]
    ) -> Line | None:
        """Add a sent answer to the transcript. Returns None if someone whom it answers has been erased meanwhile."""
        # An answer in a thread replies to that thread's first message, whatever its asker has added since.
        opening = (each.line for each in about.messages if each.line.message_id == each.message.reply_topic > 0)
        question, conversation = next(opening, about.last), turn.conversation
        line = Line(
            conversation,
            Speaker(me.name, me.id, is_bot=True),
            int(self.clock()),
            reply.text,
            question.chat_id,
            refs[0].message_id,
            me.persona,
            reply_to=None if about.instruction else question.seq,
            place=question.place,
            actions=tuple(reply.actions),
            after_outside_text=reply.after_outside_text,
            askers=about.people,
        )
        line = turn.tail.append(line, refs, after=question.seq)
        # An erasure that began since the send may have passed this conversation before the line was there.
        if turn.permit.erased_meanwhile():
            self.transcript.erase([line.key])
            self._index(turn, [line])  # An earlier attempt may have had it indexed.
            return None
        self.quotes.save(line.key, reply.quotes, turn.claim.received)
        self._index(turn, [*(each.line for each in about.messages), line])
        if about.messages and not turn.origin.is_outsider:
            # The job decides for a message with an attachment, since its stored line now holds more than ours.
            lines, is_as_stored = [*about.lines, line], not any(each.message.attachment for each in about.messages)
            if not (is_as_stored and self.waiting.add(lines)):
                self.jobs.add(conversation.room, ExtractJob(lines=[each.key for each in lines]))
        return line

    def quotes_in(self, text: str, sources: Sequence[Key]) -> list[Quote]:
        """Which words of a text that no model has just written came from these lines."""
        return trace(words_of(text), self.quotes.shown(sources), ())

    def _index(self, turn: Turn, lines: Sequence[Line]) -> None:
        """Queue the lines that are not queued yet, so that a question and its answer share one job."""
        self.jobs.index(turn.conversation.room, [line.key for line in lines if line.key not in turn.indexed])
        turn.indexed.update(line.key for line in lines)

    def _announce(self, message: IncomingMessage, line: Line) -> None:
        for each in self.listeners:
            each.stored(message, line)

    def _store(
        self, turn: Turn, messages: Sequence[IncomingMessage], accounts: Sequence[Account] | None
    ) -> list[ArchivedMessage]:
        """Without `accounts`, the messages are stored as they are, and none is taken for a repeat."""
        conversation = turn.conversation
        archived: dict[int, ArchivedMessage] = {}
        with (
            in_background(lambda: self._mark_active(turn, messages)) as entry,
            in_background(lambda: self._line(conversation, messages[0])) as first_line,
        ):
            recent = turn.tail.lines()
        newcomers = _missing_from_roster(messages, recent)
        for message in messages:
            if message.edited_at:
                if not (edited := self._apply_edit(turn, message, accounts or (), recent)):
                    continue
                self._announce(message, edited)
                if self._edit_adds_a_call(turn, message, edited, accounts or ()):
                    archived[edited.seq] = ArchivedMessage(replace(message, edited_at=None), edited)
                elif edited.seq in archived:
                    archived[edited.seq] = replace(archived[edited.seq], line=edited)
                continue
            # Only the first line can be prepared early, since each later one may reply to the one before it.
            line = first_line.result() if message is messages[0] else self._line(conversation, message)
            if accounts and self._is_repeat(message, line, recent, archived, accounts):
                continue
            line = turn.tail.append(line, [message.ref])
            archived[line.seq] = ArchivedMessage(message, line, [each for each in recent if each.seq < line.seq])
            recent = turn.tail.lines()
        for message in newcomers:
            self.roster.note_speaker(conversation.room, message.speaker, message.handle, message.sent_at)
        if active := entry.result():
            for listener in self.listeners:
                listener.counted(active, len(messages))
        return sorted(archived.values(), key=lambda each: each.line.seq)

    def _mark_active(self, turn: Turn, messages: Sequence[IncomingMessage]) -> DirectoryEntry | None:
        conversation = turn.conversation
        if turn.origin.is_outsider:  # It is only listed, since records, digests and resets are paid for by the team.
            self.directory.register(conversation, "")
            return None
        first, last = min(each.edited_at or each.sent_at for each in messages), messages[-1]
        is_thread = turn.channel.topics_are_messages and bool(conversation.topic)
        entry = self.directory.mark_active(
            conversation,
            last.chat_title,
            self.clock(),
            messages=len(messages),
            after=first * PER_SECOND,
            is_thread=is_thread,
        )
        if not entry.topic_name:
            self.directory.name_topic(conversation, max(each.topic_name for each in messages))
        return entry

    def _is_repeat(
        self,
        message: IncomingMessage,
        line: Line,
        recent: Sequence[Line],
        batch: Collection[int],
        accounts: Sequence[Account],
    ) -> bool:
        """Whether the speaker has only sent the same words again, while the first ones were still unanswered."""
        seconds = self.speech.of(line.conversation.room, message.chat_id).repeat_seconds
        if message.attachment or message.hop or not (original := _same_words(line, recent, seconds)):
            return False
        answers = [each for each in recent if each.persona and each.seq > original.seq]
        if answers:
            was_waiting = _sent_before(message, answers[-1])
        else:
            # A question whose turn has ended without an answer was stopped or has failed, and may be asked again.
            was_waiting = original.seq in batch or not any(how_addressed(message, each) for each in accounts)
        # In a retry, the "original" may be this very message.
        return was_waiting and not self.transcript.find(line.conversation, message.ref)

    def _apply_edit(
        self, turn: Turn, message: IncomingMessage, accounts: Sequence[Account], recent: Sequence[Line]
    ) -> Line | None:
        """Store the new wording, and have what was drawn from the old one redone. Returns the line as it is now."""
        conversation, edited_at = turn.conversation, message.edited_at or 0
        seq = self.transcript.find(conversation, message.ref)
        if not (seq and (found := self.transcript.get_many([keys.line(conversation, seq)]))):
            return None
        [before] = found
        if before.speaker.id != message.speaker.id:
            return None
        step = Step(f"{ASIDE}gone.{seq}.{edited_at}", list[str])
        # After a failure, the new words may be stored while the jobs below are not. The step shows that where the
        # count of attempts may not, since an attempt that has stored a step is not counted.
        is_retry = step in turn.steps or turn.claim.attempts > 1
        unfinished = is_retry and before.edited_at == edited_at
        if before.own_text == message.content and not unfinished:
            return before
        earlier = [line for line in recent if line.seq < seq]
        called = [each.persona for each in accounts if was_addressed(before.own_text, message, each, earlier)]
        # A retry would no longer have the old words.
        if step not in turn.steps:
            turn.steps.put(step, sorted(hashes_of(before.own_text) - hashes_of(message.content)))
        edited = self.transcript.edit(before, message.content, edited_at, called)
        if edited and _changes_words(message, None if unfinished else before.own_text):
            self.jobs.index(conversation.room, [edited.key])
            # Revise at once, and again behind any extraction that is still reading the old words.
            for lane in (REVISE_LANE, "reflect"):
                self.jobs.add(conversation.room, ReviseJob(line=edited.key, gone=turn.steps.get(step) or []), lane=lane)
        return edited

    def _edit_adds_a_call(self, turn: Turn, message: IncomingMessage, line: Line, accounts: Sequence[Account]) -> bool:
        """Whether an edit calls on its receiver for the first time."""
        me = next((each for each in accounts if each.persona == message.persona), None)
        if not (me and calls_by_edit(message, me)) or line.called is None or me.persona in line.called:
            return False
        # The marker is the edit's own, since the edit may be left for a later turn than this one.
        own = replace(turn.claim.ref, entry=next(each.id for each in turn.claim.entries if each.event == message))
        return self.once.is_first(f"edit#{turn.conversation.key}#{line.seq}#{me.persona}", own, DAY)

    def _take_back_erased(self, turn_input: TurnInput, entries: Sequence[InboxEntry]) -> list[Key]:
        """Delete the lines of anyone who has asked for erasure since, in case that passed before they were stored.

        Returns their keys.
        """
        erased = self.erasures.recent()
        received = {each.event.ref: each.moment for each in entries if isinstance(each.event, IncomingMessage)}
        late = [e.line for e in turn_input.messages if erased.asked_by(TurnInput([e]).people, received[e.message.ref])]
        self.transcript.erase(line.key for line in late)
        for line in late:
            if line.speaker.id:
                self.roster.remove(line.conversation.room, line.speaker.id)
        return [line.key for line in late]

    def _line(self, conversation: Conversation, message: IncomingMessage) -> Line:
        return Line(
            conversation,
            message.speaker,
            message.sent_at,
            message.content,
            message.chat_id,
            message.ref.message_id,
            reply_to=self.transcript.find(conversation, message.quote.ref) if message.quote else None,
            forwarded_from=message.forwarded_from,
            place=message.chat_title,
            askers=message.askers,
        )

    def _instruction_line(self, conversation: Conversation, instruction: Instruction) -> Line:
        # The answer may be the first thing ever said here, and erasure finds lines through the directory.
        self.directory.register(conversation, "")
        now = int(self.clock())
        return Line(
            conversation,
            instruction.author,
            now,
            instruction.text,
            instruction.chat_id,
            seq=next_seq(self.transcript.last_seq(conversation), now),
            place=instruction.chat_title or ("" if conversation.private else self.directory.title(conversation.room)),
            askers=(instruction.concerns,) if instruction.concerns else (),
        )


def _missing_from_roster(messages: Sequence[IncomingMessage], recent: Sequence[Line]) -> list[IncomingMessage]:
    """The last message of each person, except of those who spoke under the same name in the last hour."""
    latest = {each.speaker: each for each in messages if each.speaker.is_person and not each.edited_at}
    return [
        message
        for speaker, message in latest.items()
        # An imported line has told the roster no handle, and a line as new as this batch may be a retry's own.
        if not any(
            line.speaker == speaker and line.is_live and 0 <= message.sent_at - line.sent_at < HOUR
            for line in recent
            if line.sent_at < messages[0].sent_at
        )
    ]


def _changes_words(edit: IncomingMessage, old_text: str | None) -> bool:
    """False if a live location has moved, a poll has new votes, or a box was ticked.

    `old_text` is None if an earlier attempt has already replaced it.
    """
    if edit.attachment and edit.attachment.kind in ("location", "poll"):
        return False
    return old_text is None or _TICK_BOX.sub("", old_text) != _TICK_BOX.sub("", edit.content)


def _same_words(line: Line, newest_first: Sequence[Line], seconds: int) -> Line | None:
    """The speaker's identical line of a moment ago, unless a question has come since that this one could answer."""
    for earlier in newest_first:
        if (earlier.speaker.id, earlier.text, earlier.reply_to) == (line.speaker.id, line.text, line.reply_to):
            return earlier if line.speaker.id and seconds and 0 <= line.sent_at - earlier.sent_at <= seconds else None
        if is_question(earlier.text):
            break
    return None


def _sent_before(message: IncomingMessage, answer: Line) -> bool:
    """Times are in whole seconds. Within one, the message ids tell the order, if one account has seen both."""
    comparable = not message.ref.fingerprint or answer.persona == message.persona
    if message.sent_at == answer.sent_at and comparable:
        return message.ref.message_id < answer.message_id
    return message.sent_at < answer.sent_at
