"""Finds what belongs to a thread but is stored outside it, where a topic is a thread under a message."""

from dataclasses import dataclass
from itertools import islice

from sol.aws import keys
from sol.conversation.transcript import Line, Transcript
from sol.domain.ids import Conversation
from sol.domain.messages import MessageRef

ANSWERED_WITHIN = 100
"""So many lines after a thread's first message are searched for Sol's answers to it."""


@dataclass(frozen=True)
class Threads:
    transcript: Transcript

    def opening(self, thread: Conversation, lead_up: int = 0) -> list[Line]:
        """A thread's first message, after `lead_up` lines before it, with its further files and Sol's answers to it.

        Those answers may be shown in the thread, but they are stored with their question.
        """
        if not (first := self.transcript.with_message_id(thread, thread.topic)):
            return []
        lines, home = {first.seq: first}, first.conversation
        for line in islice(self.transcript.oldest_first(home, after=first.seq, page=ANSWERED_WITHIN), ANSWERED_WITHIN):
            is_same_message = (line.speaker, line.sent_at) == (first.speaker, first.sent_at)
            if is_same_message or (line.persona and line.reply_to in lines):
                lines[line.seq] = line
        before = islice(self.transcript.newest_first(home, upto=first.seq - 1, page=lead_up), lead_up)
        return [*reversed(list(before)), *lines.values()]

    def quoted(self, conversation: Conversation, ref: MessageRef) -> Line | None:
        """The line that a message in this conversation replies to. In a thread, that may be one of its opening."""
        if seq := self.transcript.find(conversation, ref):
            return next(iter(self.transcript.get_many([keys.line(conversation, seq)])), None)
        is_outside = conversation.topic and not ref.fingerprint
        return self.transcript.with_message_id(conversation, ref.message_id) if is_outside else None
