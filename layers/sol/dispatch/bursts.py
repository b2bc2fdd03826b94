"""Starts a turn for the overheard lines that have waited for the judge."""

from dataclasses import dataclass

from sol.aws import keys
from sol.conversation.access import Access
from sol.conversation.erasures import Erasures
from sol.conversation.transcript import Line, Transcript
from sol.dispatch.events import EventHandler
from sol.domain.clock import HOUR, Clock
from sol.domain.ids import Account
from sol.domain.messages import IncomingMessage, MessageRef, Quote
from sol.turn.bursts import BurstEnded
from sol.turn.pipeline import Pipeline, run_turn
from sol.turn.types import ArchivedMessage, Overheard, Turn

TOO_LATE_SECONDS = HOUR
"""After an outage or a restore, Sol does not speak up about what was said longer ago than this."""


@dataclass(frozen=True)
class BurstHandler(EventHandler[BurstEnded]):
    access: Access
    transcript: Transcript
    erasures: Erasures
    pipeline: Pipeline
    clock: Clock

    async def run(self, turn: Turn, event: BurstEnded) -> None:
        """The lines are read as they are now: an edit counts, and what was deleted or is being erased does not."""
        if not self.access.lists(turn.conversation.room) or event.persona not in turn.personas:
            return
        me, erased = await turn.account(event.persona), self.erasures.recent()
        found = self.transcript.get_many(keys.line(turn.conversation, seq) for seq in event.lines)
        lines = [
            line
            for line in sorted(found, key=lambda line: line.seq)
            if line.sent_at > max(erased.asked_at(line.speaker.id or 0), self.clock() - TOO_LATE_SECONDS)
        ]
        quoted = {line.seq: line for line in self.transcript.replied_to(lines)}
        messages = [ArchivedMessage(_message(turn, me, e, quoted.get(e.reply_to or 0)), e) for e in lines]
        await run_turn(self.pipeline, turn, Overheard(event.persona, event.lines, messages))


def _message(turn: Turn, me: Account, line: Line, quoted: Line | None) -> IncomingMessage:
    """A line waits only if its message was plain text, so nothing of that is missing here."""
    opens_a_thread = turn.channel.topics_are_messages and not turn.conversation.topic
    return IncomingMessage(
        me.persona,
        line.chat_id,
        MessageRef(str(me.id), line.message_id),
        line.speaker,
        line.sent_at,
        line.text,
        line.place,
        quote=Quote(MessageRef(str(me.id), quoted.message_id), quoted.speaker, quoted.text) if quoted else None,
        reply_topic=line.message_id if opens_a_thread else 0,
    )
